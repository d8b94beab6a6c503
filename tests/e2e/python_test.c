/* The Python package, beyond the conformance suite: the programs in tests/python, with a daemon. */
#include "tests/support/fleet.h"

#include <check.h>
#include <stdlib.h>
#include <string.h>

static const char *const classes[] = {"Blocks", "Threads", "Tasks"};
static const char *const sources[] = {"wheel", "git"};

static struct outcome run_on(const struct host *host, const char *const *argv) {
    const char *const *env =
        WORDS(text("LOCKD_SOCKET=%s", host->socket), "PYTHONPATH=client/python", "PYTHONDONTWRITEBYTECODE=1");
    struct child *child = child_spawn(argv, &(struct child_options){.env = env});
    while (child_running(child)) /* on a loaded machine it may outlast PATIENCE */
        rig_sleep(10 * MSEC);
    struct outcome outcome = child_finish(child);
    if (outcome.status)
        rig_fail("%s %s ended with status %d:\n%s", argv[0], argv[1], outcome.status, outcome.err);
    return outcome;
}

static void expect_class_passes(const struct host *host, const char *name) {
    const char *python = getenv("PYTHON");
    const char *err = run_on(host, WORDS(python ? python : "python3", "tests/python/cases.py", name)).err;
    ck_assert_msg(strstr(err, "\nOK\n") && !strstr(err, "Ran 0") && !strstr(err, "Traceback"), "%.2000s",
                  err);
}

START_TEST(cases_pass) {
    expect_class_passes(host_start(fleet_redis()->url), classes[_i]);
}
END_TEST

START_TEST(cases_with_a_short_lease_pass) {
    expect_class_passes(host_start(fleet_redis()->url, "--lease", "3s"), "ShortLease");
}
END_TEST

START_TEST(cases_with_a_daemon_from_before_sessions_pass) {
    struct host *host = host_prepare(WORDS("--redis", redis_start()->url, "--lease", "3s"));
    host->argv = words_join(WORDS(program_path("lockd-format-1")), host->argv + 1);
    expect_class_passes(host_await_ready(host_boot(host)), "OldDaemon");
}
END_TEST

START_TEST(installed_package_runs_the_documented_example) {
    const char *const *argv = WORDS("tests/python/install.sh", sources[_i], scratch_folder("install"));
    ck_assert_ptr_nonnull(strstr(run_on(host_start(fleet_redis()->url), argv).out, "token "));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("python");
    TCase *tests = tcase_create("python");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_loop_test(tests, cases_pass, 0, sizeof classes / sizeof *classes);
    tcase_add_test(tests, cases_with_a_short_lease_pass);
    tcase_add_test(tests, cases_with_a_daemon_from_before_sessions_pass);
    tcase_add_loop_test(tests, installed_package_runs_the_documented_example, 0,
                        sizeof sources / sizeof *sources);
    suite_add_tcase(suite, tests);
    return suite;
}
