/* Whatever has befallen its journal, a daemon starts, grants locks, and lets nobody in beside a holder. */
#include "tests/e2e/job.h"

#include <check.h>
#include <stdio.h>
#include <unistd.h>

#define LEASE "--lease", "3s"

/* Each is a shell command on the file $f. $0 is the state_dir of another daemon, and $1 and $2 are copies of
 * this one's from before it had any lock, and from when an earlier job held the lock. */
static const char *const damages[] = {
    "rm $f",
    "truncate -s 0 $f",
    "truncate -s 100 $f",
    "truncate -s $(($(stat -c %s $f) / 2)) $f",
    "LC_ALL=C sed -i 's/x/y/g' $f",
    "dd if=/dev/zero of=$f bs=64 seek=4 count=4096 conv=notrunc status=none",
    "yes | head -c 4096 | dd of=$f conv=notrunc status=none",
    "cp $(ls $0/journal-* | head -n 1) $f",
    "cp $1/$f $f || rm $f",
    "cp $2/$f $f || rm $f",
};

static const char *state_copy(struct host *host) {
    const char *copy = scratch_folder("copy");
    host_signal(host, SIGSTOP);
    outcome_expect(child_run("sh", "-c", "cp \"$0\"/journal-* \"$1\"", host->state_dir, copy), 0, "");
    host_signal(host, SIGCONT);
    return copy;
}

/* The job may keep its lock or be stopped, but its tree is dead before a rival on either host starts. */
static void expect_one_holder(struct fleet *fleet, const struct stubborn *stubborn, struct child *witness) {
    host_boot(fleet->host_a);
    struct fleet mirrored = {.host_b = fleet->host_a};
    struct child *neighbour = witness_start(&mirrored, stubborn);
    struct talk *talk = talk_open(fleet->host_a->socket);
    talk_ask(talk, "LOCK new", "OK");
    talk_ask(talk, "LOCK new owner=other wait=3.5s", "BUSY");
    talk_close(talk);
    child_signal(stubborn->lockctl, SIGKILL);
    witness_expect_content(witness);
    witness_expect_content(neighbour);

    host_signal(fleet->host_a, SIGKILL);
    host_boot(fleet->host_a);
    outcome_expect(ctl_run(fleet->host_a, "run", "x", "true"), 0, "");
}

START_TEST(damaged_journal_yields_one_holder_at_most) {
    struct fleet fleet = fleet_start(LEASE);
    const char *before_any = state_copy(fleet.host_a);
    struct stubborn earlier = stubborn_start(fleet.host_a, NULL);
    const char *of_earlier = state_copy(fleet.host_a);
    child_signal(earlier.lockctl, SIGKILL);
    struct stubborn stubborn = stubborn_start(fleet.host_a, WORDS("--kill-after", "1h"));
    struct child *witness = witness_start(&fleet, &stubborn);

    host_signal(fleet.host_a, SIGKILL);
    const char *script = text("set -e; cd %s; ls journal-*; for f in journal-*; do %s; done",
                              fleet.host_a->state_dir, damages[_i]);
    ck_assert_int_eq(child_run("sh", "-c", script, fleet.host_b->state_dir, before_any, of_earlier).status,
                     0);
    expect_one_holder(&fleet, &stubborn, witness);
}
END_TEST

/* Root needs no user namespace, which a chroot or a container may forbid. */
#define NEW_MOUNT_NAMESPACE "unshare", geteuid() ? "--map-root-user" : "--mount", "--mount"

/* A small file system, which lasts as long as the process that has mounted it. */
static const char *disk_make(void) {
    const char *folder = scratch_folder("disk");
    struct child *mounter =
        child_start(NEW_MOUNT_NAMESPACE, "sh", "-c",
                    "mount -t tmpfs -o size=8m none \"$0\" && echo mounted && exec sleep 600", folder);
    output_await(mounter, "mounted");
    return text("/proc/%d/root%s", mounter->pid, folder);
}

static void disk_fill(const char *disk) {
    outcome_expect(child_run("dd", "if=/dev/zero", text("of=%s/filler", disk), "bs=4096"), 1, "No space");
}

enum { FULL_AT_THE_START, FULL_IN_SERVICE, FULL_AT_THE_RESTART, FILLINGS };

START_TEST(full_disk_yields_one_holder_at_most) {
    const char *disk = disk_make(), *url = fleet_redis()->url;
    struct fleet fleet = {.host_b = host_start(url, LEASE)};
    if (_i == FULL_AT_THE_START)
        disk_fill(disk);
    fleet.host_a = host_start(url, LEASE, "--state-dir", disk);
    if (_i == FULL_IN_SERVICE) {
        disk_fill(disk);
        struct talk *talk = talk_open(fleet.host_a->socket);
        for (int i = 0; i < 2000; i++)
            talk_ask(talk, text("LOCK %01000d", i), "OK");
    }
    struct stubborn stubborn = stubborn_start(fleet.host_a, WORDS("--kill-after", "1h"));
    struct child *witness = witness_start(&fleet, &stubborn);
    host_signal(fleet.host_a, SIGKILL);
    if (_i == FULL_AT_THE_RESTART)
        disk_fill(disk);
    expect_one_holder(&fleet, &stubborn, witness);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("journal_damage");
    TCase *tests = tcase_create("journal_damage");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_loop_test(tests, damaged_journal_yields_one_holder_at_most, 0,
                        sizeof damages / sizeof *damages);
    if (child_run(NEW_MOUNT_NAMESPACE, "true").status == 0)
        tcase_add_loop_test(tests, full_disk_yields_one_holder_at_most, 0, FILLINGS);
    else
        puts("skipped: the full disk, which needs a mount namespace");
    suite_add_tcase(suite, tests);
    return suite;
}
