/* Scripts that put themselves under a lock: `lockctl held`, and flock's habit of naming the lock "$0". */
#include "tests/e2e/job.h"

#include <check.h>
#include <stdlib.h>

/* Runs shell text with lockctl on the PATH. */
static struct child *shell_start(const struct host *host, const char *script) {
    const char *const *env = WORDS(text("LOCKD_SOCKET=%s", host->socket),
                                   text("PATH=%s:%s", getenv("LOCKD_BIN_DIR"), getenv("PATH")));
    return child_spawn(WORDS("sh", "-c", script), &(struct child_options){.env = env});
}

static struct outcome shell_run(const struct host *host, const char *script) {
    return child_finish(shell_start(host, script));
}

static const char *gate_wait(const char *name) {
    return text("until [ -e %s ]; do sleep 0.01; done", scratch_path(name));
}

START_TEST(held_is_true_only_under_a_run_with_that_name) {
    struct fleet fleet = fleet_start();
    outcome_expect(shell_run(fleet.host_a, "lockctl run x lockctl held x"), 0, "");
    outcome_expect(shell_run(fleet.host_a, "lockctl run x --and y -c 'lockctl held y && true'"), 0, "");
    outcome_expect(shell_run(fleet.host_a, "lockctl run x lockctl run y -c 'lockctl held x && true'"), 0, "");
    outcome_expect(shell_run(fleet.host_a, "lockctl run x lockctl held y"), 1, "");
    talk_ask(fleet.a, "LOCK x", "OK");
    outcome_expect(shell_run(fleet.host_a, "LOCKD_NAME=x lockctl held x"), 1, "");
    outcome_expect(shell_run(fleet.host_a, "lockctl held"), 64, "which lock");
}
END_TEST

START_TEST(script_called_by_a_job_uses_the_jobs_lock) {
    struct fleet fleet = fleet_start();
    struct outcome outcome =
        shell_run(fleet.host_a, "lockctl run x -c 'client/examples/worker.sh x 1; echo $LOCKD_TOKEN'");
    outcome_expect(outcome, 0, "");
    const char *token = text("%lld", strtoll(outcome.out + strlen("working with token "), NULL, 10));
    ck_assert_str_eq(outcome.out, text("working with token %s\ndone\n%s\n", token, token));
}
END_TEST

START_TEST(script_that_has_outlived_a_run_waits_for_the_lock) {
    struct fleet fleet = fleet_start();
    struct child *run = shell_start(
        fleet.host_a, text("lockctl run x -c '(%s; client/examples/worker.sh x 1) &'", gate_wait("script")));
    outcome_expect(child_finish(run), 0, "");
    talk_ask(fleet.b, "LOCK x", "OK");
    file_write(scratch_path("script"), "");
    waiter_await(fleet.host_a, "x");
    ck_assert_str_eq(child_out(run), "");
    talk_ask(fleet.b, "UNLOCK x", "OK");
    output_await(run, "done");
}
END_TEST

START_TEST(lock_outlasts_the_job_for_a_script_that_was_told_it_is_held) {
    struct fleet fleet = fleet_start();
    struct child *run =
        shell_start(fleet.host_a, text("exec lockctl run x -c '(lockctl held x && echo $$ held; %s) & %s'",
                                       gate_wait("script"), gate_wait("job")));
    output_await(run, "held");
    file_write(scratch_path("job"), "");
    WAIT_UNTIL(!process_alive((pid_t)strtol(child_out(run), NULL, 10)));
    talk_ask(fleet.b, "LOCK x wait=500ms", "BUSY");
    if (_i)
        child_signal(run, SIGTERM);
    else
        file_write(scratch_path("script"), "");
    outcome_expect(child_finish(run), 0, "");
    talk_ask(fleet.b, "TRY x", "OK");
}
END_TEST

START_TEST(path_with_many_spellings_is_refused_as_a_name) {
    static const char *const paths[] = {"./job.sh", "../bin/job.sh", "bin/job.sh", "/bin/./job.sh",
                                        "/bin//job.sh"};
    struct fleet fleet = fleet_start();
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++)
        outcome_expect(ctl_run(fleet.host_a, "run", "-n", paths[i], paths[i]), 64, "such as 'job.sh'");
    outcome_expect(ctl_run(fleet.host_a, "run", "x", "--and", "./job.sh", "true"), 64, "not a file");
    outcome_expect(ctl_run(fleet.host_a, "run", "/bin/true", "/bin/true"), 0, "");
    outcome_expect(ctl_run(fleet.host_a, "run", "true", "true"), 0, "");
    outcome_expect(ctl_run(fleet.host_a, "run", "reports/daily", "true"), 0, "");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("run_script");
    TCase *tests = tcase_create("run_script");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, held_is_true_only_under_a_run_with_that_name);
    tcase_add_test(tests, script_called_by_a_job_uses_the_jobs_lock);
    tcase_add_test(tests, script_that_has_outlived_a_run_waits_for_the_lock);
    tcase_add_loop_test(tests, lock_outlasts_the_job_for_a_script_that_was_told_it_is_held, 0, 2);
    tcase_add_test(tests, path_with_many_spellings_is_refused_as_a_name);
    suite_add_tcase(suite, tests);
    return suite;
}
