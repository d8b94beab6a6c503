/* How long `lockctl run` waits when Redis or the daemon is away. */
#include "tests/e2e/job.h"

#include <check.h>
#include <unistd.h>

/* Returns once the run has been turned away for the first time. */
static struct child *refused_start(const struct host *host, const char *const *arguments) {
    struct child *run = ctl_spawn(host, words_join(WORDS("run", "--verbose"), arguments));
    WAIT_UNTIL(strstr(child_err(run), "waiting: "));
    return run;
}

START_TEST(one_host_runs_a_job_that_fires_while_redis_is_down) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS("--lease", "5s"));
    redis_kill(fleet.redis);
    WAIT_UNTIL(!host_ready(fleet.host_a) && !host_ready(fleet.host_b));
    const char *const *job = WORDS("-n", "--min-hold", "1m", "x", "true");
    struct child *a = refused_start(fleet.host_a, job), *b = refused_start(fleet.host_b, job);
    redis_boot(fleet.redis);
    int first = child_finish(a).status, second = child_finish(b).status;
    ck_assert_msg(first + second == 1, "they exited with %d and %d", first, second);
}
END_TEST

START_TEST(nonblock_waits_for_redis_but_not_for_the_holder_it_then_finds) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK x", "OK");
    relay_refuse(fleet.relay);
    WAIT_UNTIL(!host_ready(fleet.host_a));
    struct child *run = refused_start(fleet.host_a, WORDS("-n", "x", "true"));
    relay_heal(fleet.relay);
    outcome_expect(child_finish(run), 1, "x is busy");
}
END_TEST

START_TEST(nonblock_gives_up_on_redis_that_stays_away) {
    struct fleet fleet = fleet_start("--lease", "2s");
    relay_refuse(fleet.relay);
    WAIT_UNTIL(!host_ready(fleet.host_a));
    outcome_expect(ctl_run(fleet.host_a, "run", "-n", "-E", "0", "x", "true"), 69, "Redis");
}
END_TEST

START_TEST(wait_covers_a_daemon_that_starts_late) {
    struct host *host = host_prepare(WORDS("--redis", fleet_redis()->url));
    struct child *patient = refused_start(host, WORDS("-w", "1m", "x", "true"));
    /* By the time that these have given up, the patient one is past their limit. */
    struct child *others[] = {refused_start(host, WORDS("-n", "x", "true")),
                              refused_start(host, WORDS("x", "true")),
                              refused_start(host, WORDS("-w", "0.2", "x", "true"))};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        outcome_expect(child_finish(others[i]), 69, "cannot reach");
    host_await_ready(host_boot(host));
    outcome_expect(child_finish(patient), 0, "got x");
}
END_TEST

START_TEST(other_forms_try_the_socket_again) {
    struct fleet fleet = fleet_start();
    const char *link = scratch_path("link");
    struct child *run = refused_start(fleet.host_a, _i ? WORDS("--socket", link, "-n", "x", "true")
                                                       : WORDS("--socket", link, "x", "true"));
    ck_assert_int_eq(symlink(fleet.host_a->socket, link), 0);
    outcome_expect(child_finish(run), 0, "got x");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("run_waiting");
    TCase *tests = tcase_create("run_waiting");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, one_host_runs_a_job_that_fires_while_redis_is_down);
    tcase_add_test(tests, nonblock_waits_for_redis_but_not_for_the_holder_it_then_finds);
    tcase_add_test(tests, nonblock_gives_up_on_redis_that_stays_away);
    tcase_add_test(tests, wait_covers_a_daemon_that_starts_late);
    tcase_add_loop_test(tests, other_forms_try_the_socket_again, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
