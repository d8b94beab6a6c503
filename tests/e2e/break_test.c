/* An operator can take a lock away, and only --now lets a second holder in beside the first. */
#include "tests/e2e/reports.h"

#include <string.h>
#include <unistd.h>

static const char *token_text(struct grant grant) {
    return text("%lld", (long long)grant.token);
}

START_TEST(broken_lock_stays_taken_until_its_holder_lets_go) {
    struct fleet fleet = fleet_start();
    struct host *operators = _i ? fleet.host_b : fleet.host_a;
    struct grant grant = grant_ask(fleet.a, "LOCK x note=stuck");
    fleet_enqueue(&fleet, fleet.b, "x", "");
    assert_contains(output_of(ctl_run(operators, "break", "x"), 0), "stuck\nTold whoever holds x to stop");
    talk_expect(fleet.a, text("* LOST x token=%s reason=broken", token_text(grant)));
    assert_contains(host_log(operators),
                    text("lockctl), uid %d, reached the holders of lock x\n", (int)getuid()));
    WAIT_UNTIL(strstr(ctl_run(fleet.host_b, "list").out, "stopping"));
    talk_expect_silence(fleet.b, 200 * MSEC);
    talk_ask(fleet.a, "UNLOCK x", "ERR lost");
    struct grant next = grant_parse(talk_expect(fleet.b, "OK"), 0);
    ck_assert_int_gt(next.token, grant.token);
    grant_expect_kept(fleet.b, "x", next);
}
END_TEST

/* The holder ignores the notice; or its daemon is frozen, and it gets none. */
START_TEST(broken_lock_is_free_once_its_promise_has_run_out) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS("--lease", "3s"));
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    WAIT_UNTIL(strstr(reply_fetch(fleet.host_b, "SHOW x"), "break_test"));
    if (_i)
        host_signal(fleet.host_a, SIGSTOP);
    reply_expect(fleet.host_b, "BREAK x", "ROW", "OK holders=1 free_ms=[1-9]*");
    talk_ask(fleet.b, "LOCK x", "OK");
    ck_assert_int_ge(rig_now(), grant.deadline);
    host_signal(fleet.host_a, SIGCONT);
    talk_expect(fleet.a, "* LOST x");
}
END_TEST

/* The holder ignores the notice, or its daemon is dead. The first break of the two came a second earlier. */
START_TEST(break_tells_when_the_lock_will_be_free) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS("--lease", "6s"));
    struct host *operators = _i % 2 ? fleet.host_a : fleet.host_b;
    talk_ask(fleet.a, "LOCK x", "OK");
    WAIT_UNTIL(strstr(reply_fetch(fleet.host_b, "SHOW x"), "break_test"));
    usec promised = grant_ask(fleet.a, "CHECK x").deadline - 5 * MSEC;
    if (_i == 2)
        host_signal(fleet.host_a, SIGKILL);
    reply_expect(operators, "BREAK x", "ROW", "OK");
    rig_sleep(SEC);
    usec asked = rig_now(),
         free_in = line_integer(strstr(reply_fetch(operators, "BREAK x"), "OK "), "free_ms") * MSEC;
    usec answered = rig_now();
    talk_ask(fleet.b, "LOCK x", "OK");
    /* A dead host's locks are free a little before its lease is over. */
    ck_assert_int_ge(rig_now(), asked + free_in - 300 * MSEC);
    ck_assert_int_ge(answered + free_in, promised);
}
END_TEST

START_TEST(break_now_frees_the_lock_even_from_a_frozen_host) {
    struct fleet fleet = fleet_start();
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    WAIT_UNTIL(strstr(reply_fetch(fleet.host_b, "SHOW x"), "break_test"));
    host_signal(fleet.host_a, SIGSTOP);
    assert_contains(output_of(ctl_run(fleet.host_b, "break", "--now", "x"), 0), "may still be at work");
    assert_contains(host_log(fleet.host_b), "break --now by user");
    reply_expect(fleet.host_b, "LIST", "OK holders=0");
    struct grant next = grant_ask(fleet.b, "TRY x");
    ck_assert_int_gt(next.token, grant.token);
    host_signal(fleet.host_a, SIGCONT);
    talk_expect(fleet.a, "* LOST x reason=broken");
    talk_ask(fleet.a, "UNLOCK x", "ERR lost");
    grant_expect_kept(fleet.b, "x", next);
}
END_TEST

START_TEST(stale_token_breaks_nothing) {
    struct fleet fleet = fleet_start();
    struct grant old = grant_ask(fleet.a, "LOCK x");
    talk_ask(fleet.a, "UNLOCK x", "OK");
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    struct outcome refused = ctl_run(fleet.host_b, "break", "--now", "--token", token_text(old), "x");
    ck_assert_str_eq(output_of(refused, 1), "");
    assert_contains(refused.err, "no holder of that lock has the token");
    output_of(ctl_run(fleet.host_b, "break", "free"), 1);
    ck_assert_ptr_null(strstr(host_log(fleet.host_b), "break"));
    grant_expect_kept(fleet.a, "x", grant);
    talk_ask(fleet.b, "TRY x", "BUSY");
}
END_TEST

START_TEST(token_picks_one_of_several_holders) {
    static const char *const kinds[] = {"mode=shared", "limit=3"};
    struct fleet fleet = fleet_start();
    struct talk *victim = talk_open(fleet.host_a->socket);
    const char *request = text("LOCK x %s", kinds[_i % 2]);
    struct grant first = grant_ask(fleet.a, request), second = grant_ask(victim, request);
    struct grant third = grant_ask(fleet.b, request);
    WAIT_UNTIL(strstr(reply_fetch(fleet.host_b, "SHOW x"), "OK holders=3"));
    reply_expect(fleet.host_b, text("BREAK x token=%s now=%d", token_text(second), _i / 2),
                 text("ROW host=%s token=%s", fleet.host_a->name, token_text(second)), "OK holders=1");
    talk_expect(victim, "* LOST x reason=broken");
    if (_i == 1)
        talk_ask(fleet.b, "TRY x limit=3 owner=next", "BUSY");
    if (_i == 3)
        talk_ask(fleet.b, "LOCK x limit=3 owner=next wait=10s", "OK");
    grant_expect_kept(fleet.a, "x", first);
    grant_expect_kept(fleet.b, "x", third);

    output_of(ctl_run(fleet.host_b, "break", "x"), 0);
    talk_expect(fleet.a, "* LOST x reason=broken");
    talk_expect(fleet.b, "* LOST x reason=broken");
}
END_TEST

START_TEST(break_ends_a_minimum_hold) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x keep=1h", "OK");
    if (_i) {
        talk_ask(fleet.a, "UNLOCK x", "OK");
        assert_contains(output_of(ctl_run(fleet.host_b, "break", "x"), 0), "Ended the minimum hold");
    } else {
        output_of(ctl_run(fleet.host_b, "break", "x"), 0);
        talk_expect(fleet.a, "* LOST x reason=broken");
        talk_ask(fleet.a, "UNLOCK x", "ERR lost");
    }
    talk_ask(fleet.b, "TRY x", "OK");
    talk_ask(fleet.b, "UNLOCK x", "OK");
    talk_ask(fleet.a, "TRY x", "OK");
}
END_TEST

START_TEST(break_stops_a_job_and_the_next_one_runs) {
    struct fleet fleet = fleet_start();
    struct child *job = ctl_start(fleet.host_a, "run", "x", "-c", "echo started; exec sleep 60");
    WAIT_UNTIL(*child_out(job));
    output_of(ctl_run(fleet.host_b, "break", "x"), 0);
    output_of(child_finish(job), 75);
    output_of(ctl_run(fleet.host_b, "run", "-w", "10", "x", "true"), 0);
}
END_TEST

START_TEST(break_is_logged_even_if_its_sender_has_gone) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK x", "OK");
    /* Only the order has arguments after the name. */
    relay_hold_from(fleet.relay, "$1\r\nx\r\n$", RELAY_REPLIES);
    talk_send(fleet.a, "BREAK x");
    WAIT_UNTIL(relay_matches(fleet.relay));
    talk_close(fleet.a);
    reply_expect(fleet.host_a, "PING", "OK");
    relay_heal(fleet.relay);
    talk_expect(fleet.b, "* LOST x reason=broken");
    WAIT_UNTIL(strstr(host_log(fleet.host_a), "reached the holders of lock x"));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("break");
    TCase *tests = tcase_create("break");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_loop_test(tests, broken_lock_stays_taken_until_its_holder_lets_go, 0, 2);
    tcase_add_loop_test(tests, broken_lock_is_free_once_its_promise_has_run_out, 0, 2);
    tcase_add_loop_test(tests, break_tells_when_the_lock_will_be_free, 0, 3);
    tcase_add_test(tests, break_now_frees_the_lock_even_from_a_frozen_host);
    tcase_add_test(tests, stale_token_breaks_nothing);
    tcase_add_loop_test(tests, token_picks_one_of_several_holders, 0, 4);
    tcase_add_loop_test(tests, break_ends_a_minimum_hold, 0, 2);
    tcase_add_test(tests, break_stops_a_job_and_the_next_one_runs);
    tcase_add_test(tests, break_is_logged_even_if_its_sender_has_gone);
    suite_add_tcase(suite, tests);
    return suite;
}
