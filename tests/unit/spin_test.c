/* Spinning happens only where it pays, and never against a CPU quota. */
#include "daemon/base/memory.h"
#include "tests/support/rig.h"
#include "util/cpu_limit.h"
#include "util/spin.h"

#include <check.h>
#include <sched.h>
#include <string.h>
#include <sys/stat.h>

enum { WAITS = 20000 };

static void put(const char *name, const char *content) {
    char *path = scratch_path(name);
    for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    file_write(path, content);
}

static bool has_one_core(void) {
    cpu_set_t cores;
    ck_assert_int_eq(sched_getaffinity(0, sizeof cores, &cores), 0);
    return CPU_COUNT(&cores) == 1;
}

static const struct {
    const char *groups, *file, *content;
    bool limited;
} cgroups[] = {
    {"0::/system.slice/lockd.service\n", "system.slice/lockd.service/cpu.max", "max 100000\n", false},
    {"0::/system.slice/lockd.service\n", "system.slice/lockd.service/cpu.max", "20000 100000\n", true},
    {"0::/system.slice/lockd.service\n", "system.slice/cpu.max", "150000 100000\n", true},
    {"0::/system.slice/lockd.service\n", "user.slice/cpu.max", "20000 100000\n", false},
    {"0::/\n", "cpu.max", "50000 100000\n", true},
    {"5:cpuset:/a\n4:cpu,cpuacct:/a\n", "cpu/a/cpu.cfs_quota_us", "-1\n", false},
    {"4:cpu,cpuacct:/docker/a\n0::/\n", "cpu/cpu.cfs_quota_us", "50000\n", true},
};

START_TEST(quota_is_found_on_the_group_or_above_it) {
    put("root/proc/self/cgroup", cgroups[_i].groups);
    put(text("root/sys/fs/cgroup/%s", cgroups[_i].file), cgroups[_i].content);
    ck_assert_int_eq(cpu_is_limited(scratch_path("root")), cgroups[_i].limited || has_one_core());
}
END_TEST

START_TEST(process_that_cannot_tell_assumes_a_quota) {
    ck_assert(cpu_is_limited(scratch_path("nothing")));
}
END_TEST

/* In how many of the waits it spins, if one spin in `period` finds nothing. */
static int spins_count(int period) {
    struct spin spin = {0};
    int spins = 0;
    for (int i = 0; i < WAITS; i++)
        if (spin_begin(&spin))
            spin_end(&spin, ++spins % period != 0);
    return spins;
}

START_TEST(spinning_goes_on_only_while_it_mostly_finds_something) {
    ck_assert_int_lt(spins_count(1), WAITS / 100);
    ck_assert_int_lt(spins_count(2), WAITS / 100);
    ck_assert_int_eq(spins_count(100) > WAITS * 9 / 10, !cpu_is_limited(""));
}
END_TEST

START_TEST(process_on_one_core_never_spins) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)sched_getcpu(), &one);
    ck_assert_int_eq(sched_setaffinity(0, sizeof one, &one), 0);
    ck_assert_int_eq(spins_count(100), 0);
}
END_TEST

Suite *test_suite(void) {
    TCase *tests = tcase_create("spin");
    tcase_add_loop_test(tests, quota_is_found_on_the_group_or_above_it, 0, COUNT_OF(cgroups));
    tcase_add_test(tests, process_that_cannot_tell_assumes_a_quota);
    tcase_add_test(tests, spinning_goes_on_only_while_it_mostly_finds_something);
    tcase_add_test(tests, process_on_one_core_never_spins);
    Suite *suite = suite_create("spin");
    suite_add_tcase(suite, tests);
    return suite;
}
