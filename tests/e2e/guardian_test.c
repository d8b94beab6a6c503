/* Whatever befalls lockctl, its guardian or the daemon, the job's whole tree is dead before the next starts.
 */
#include "tests/e2e/job.h"

#include <check.h>
#include <stdlib.h>

/* Short, as most tests wait it out; but its last sixth must allow for a busy machine. */
#define LEASE "--lease", "3s"

static void daemon_cut_off(const struct fleet *fleet) {
    relay_hold(fleet->relay, RELAY_BOTH);
}

static void daemon_freeze(const struct fleet *fleet) {
    host_signal(fleet->host_a, SIGSTOP);
}

static void daemon_kill(const struct fleet *fleet) {
    host_signal(fleet->host_a, SIGKILL);
}

static void daemon_stop(const struct fleet *fleet) {
    host_stop(fleet->host_a);
}

static void lock_break(const struct fleet *fleet) {
    talk_send(fleet->b, "BREAK x");
    talk_skip_to(fleet->b, "OK");
}

static const struct {
    void (*cause)(const struct fleet *fleet);
    const char *reason;
} losses[] = {
    {daemon_cut_off, "unreachable"}, {daemon_freeze, "unreachable"}, {daemon_kill, "unreachable"},
    {daemon_stop, "unreachable"},    {lock_break, "broken"},
};

START_TEST(tree_is_dead_before_a_lost_lock_passes_on) {
    struct fleet fleet = fleet_start(LEASE);
    struct stubborn stubborn = stubborn_start(fleet.host_a, WORDS("--kill-after", "1h"));
    struct child *witness = witness_start(&fleet, &stubborn);
    losses[_i].cause(&fleet);
    witness_expect_content(witness);
    outcome_expect(child_finish(stubborn.lockctl), 75, losses[_i].reason);
}
END_TEST

START_TEST(survivor_of_the_two_ends_the_tree_before_the_lock_is_free) {
    struct fleet fleet = fleet_start();
    struct stubborn stubborn = stubborn_start(fleet.host_a, NULL);
    struct child *witness = witness_start(&fleet, &stubborn);
    pid_t victims[] = {stubborn.lockctl->pid, -stubborn.lockctl->pid, stubborn.guardian};
    kill(victims[_i], SIGKILL);
    witness_expect_content(witness);
    ck_assert_int_eq(child_finish(stubborn.lockctl).status,
                     victims[_i] == stubborn.guardian ? 75 : 128 + SIGKILL);
}
END_TEST

START_TEST(lock_stays_taken_while_the_survivor_is_stopped) {
    struct fleet fleet = fleet_start();
    struct stubborn stubborn = stubborn_start(fleet.host_a, NULL);
    child_signal(stubborn.lockctl, SIGSTOP);
    kill(stubborn.guardian, SIGKILL);
    WAIT_UNTIL(!process_alive(stubborn.guardian));
    talk_ask(fleet.b, "LOCK x wait=200ms", "BUSY");
    struct child *witness = witness_start(&fleet, &stubborn);
    child_signal(stubborn.lockctl, SIGCONT);
    witness_expect_content(witness);
}
END_TEST

START_TEST(deadline_is_kept_though_either_or_both_are_stopped) {
    struct fleet fleet = fleet_start(LEASE);
    struct stubborn stubborn = stubborn_start(fleet.host_a, NULL);
    struct child *witness = witness_start(&fleet, &stubborn);
    if (_i & 1)
        child_signal(stubborn.lockctl, SIGSTOP);
    if (_i & 2)
        kill(stubborn.guardian, SIGSTOP);
    daemon_freeze(&fleet);
    witness_expect_content(witness);
    child_signal(stubborn.lockctl, SIGCONT);
    outcome_expect(child_finish(stubborn.lockctl), 75, "is lost");
}
END_TEST

START_TEST(job_dies_when_both_are_killed_at_once) {
    struct fleet fleet = fleet_start();
    struct child *run = ctl_start(fleet.host_a, "run", "x", "sh", "-c", "echo $PPID $$; exec sleep 60");
    output_await(run, "\n");
    char *rest;
    pid_t guardian = (pid_t)strtol(child_out(run), &rest, 10), job = (pid_t)strtol(rest, NULL, 10);
    child_signal(run, SIGSTOP);
    kill(guardian, SIGKILL);
    child_signal(run, SIGKILL);
    WAIT_UNTIL(!process_alive(job));
}
END_TEST

START_TEST(job_keeps_its_lock_for_longer_than_the_lease_with_lockctl_stopped) {
    struct fleet fleet = fleet_start(LEASE);
    struct stubborn stubborn = stubborn_start(fleet.host_a, NULL);
    child_signal(stubborn.lockctl, SIGSTOP);
    talk_ask(fleet.b, "LOCK x wait=3.5s", "BUSY");
    ck_assert(process_alive(stubborn.job));
    child_signal(stubborn.lockctl, SIGKILL);
    WAIT_UNTIL(!stubborn_alive(&stubborn));
}
END_TEST

START_TEST(max_hold_stops_the_job_and_then_frees_the_lock) {
    struct fleet fleet = fleet_start();
    usec start = rig_now();
    struct stubborn stubborn =
        stubborn_start(fleet.host_a, WORDS("--max-hold", "1s", "--kill-after", "300ms"));
    talk_ask(fleet.b, "LOCK x", "OK");
    ck_assert(!stubborn_alive(&stubborn));
    ck_assert_int_ge(rig_now() - start, 1300 * MSEC);
    outcome_expect(child_finish(stubborn.lockctl), 75, "--max-hold");
}
END_TEST

START_TEST(every_process_hears_term_first_and_may_tidy_up) {
    static const char script[] =
        "sh -c 'trap \"sleep 0.1 && echo tidied; exit\" TERM; sleep 60 & echo ready; wait' & wait";
    struct fleet fleet = fleet_start();
    struct child *run = ctl_start(fleet.host_a, "run", "x", "-c", script);
    output_await(run, "ready");
    lock_break(&fleet);
    outcome_expect(child_finish(run), 75, "broken");
    ck_assert_str_eq(child_out(run), "ready\ntidied\n");
}
END_TEST

START_TEST(job_that_dies_of_a_signal_takes_its_tree_along) {
    struct fleet fleet = fleet_start();
    struct stubborn stubborn = stubborn_start(fleet.host_a, WORDS("--kill-after", "100ms"));
    struct child *witness = witness_start(&fleet, &stubborn);
    child_signal(stubborn.lockctl, SIGUSR1);
    witness_expect_content(witness);
    outcome_expect(child_finish(stubborn.lockctl), 128 + SIGUSR1, "");
}
END_TEST

START_TEST(job_that_keeps_changing_its_pid_is_caught) {
    static const char hop[] = "trap '' TERM; echo $1; [ $1 -gt 20000 ] || sh -c \"$0\" \"$0\" $(($1 + 1)) &";
    struct fleet fleet = fleet_start();
    struct child *run = ctl_start(fleet.host_a, "run", "--max-hold", "300ms", "--kill-after", "0", "x", "sh",
                                  "-c", "sh -c \"$0\" \"$0\" 0; sleep 60", hop);
    outcome_expect(child_finish(run), 75, "--max-hold");
    const char *hops = child_out(run);
    ck_assert(!strstr(hops, "20000"));
    rig_sleep(100 * MSEC);
    ck_assert_str_eq(child_out(run), hops);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("guardian");
    TCase *tests = tcase_create("guardian");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_loop_test(tests, tree_is_dead_before_a_lost_lock_passes_on, 0, sizeof losses / sizeof *losses);
    tcase_add_loop_test(tests, survivor_of_the_two_ends_the_tree_before_the_lock_is_free, 0, 3);
    tcase_add_test(tests, lock_stays_taken_while_the_survivor_is_stopped);
    tcase_add_loop_test(tests, deadline_is_kept_though_either_or_both_are_stopped, 1, 4);
    tcase_add_test(tests, job_dies_when_both_are_killed_at_once);
    tcase_add_test(tests, job_keeps_its_lock_for_longer_than_the_lease_with_lockctl_stopped);
    tcase_add_test(tests, max_hold_stops_the_job_and_then_frees_the_lock);
    tcase_add_test(tests, every_process_hears_term_first_and_may_tidy_up);
    tcase_add_test(tests, job_that_dies_of_a_signal_takes_its_tree_along);
    tcase_add_test(tests, job_that_keeps_changing_its_pid_is_caught);
    suite_add_tcase(suite, tests);
    return suite;
}
