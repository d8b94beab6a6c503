/* Requests whose outcome is unknown, a Redis that is away, and a daemon that is told to stop.
 * The lease is the default, which outlasts each wait here: expiry cannot stand in for a release. */
#include "tests/support/fleet.h"

#include <check.h>

START_TEST(grant_for_a_client_that_left_is_given_back) {
    struct fleet fleet = fleet_start();
    relay_hold_from(fleet.relay, lock_operation("x"), _i ? RELAY_REQUESTS : RELAY_REPLIES);
    talk_send(fleet.a, "LOCK x");
    WAIT_UNTIL(relay_matches(fleet.relay) > 0);
    talk_close(fleet.a);
    host_status(fleet.host_a); /* by its reply the daemon has seen the close */
    relay_heal(fleet.relay);
    WAIT_UNTIL(relay_matches(fleet.relay) > 1);
    fleet_await_no_locks(&fleet);
    talk_ask(fleet.b, "TRY x", "OK");
}
END_TEST

static const char *const kinds[] = {"", "mode=shared", "limit=1", "lease=25s"};

START_TEST(acquire_whose_reply_is_lost_grants_once) {
    struct fleet fleet = fleet_start();
    relay_drop_reply(fleet.relay, lock_operation("x"));
    talk_ask(fleet.a, text("LOCK x wait=10s %s", kinds[_i]), "OK count=1");
    ck_assert_int_ge(relay_matches(fleet.relay), 2);
    talk_ask(fleet.a, "UNLOCK x", "OK count=0");
    talk_ask(fleet.b, "TRY x", "OK");
}
END_TEST

START_TEST(try_whose_reply_is_lost_is_never_busy_and_leaves_nothing) {
    struct fleet fleet = fleet_start();
    relay_drop_reply(fleet.relay, lock_operation("x"));
    const char *reply = talk_ask(fleet.a, "TRY x", "[OE]*");
    if (line_matches(reply, "OK"))
        talk_ask(fleet.a, "UNLOCK x", "OK");
    else
        ck_assert(line_matches(reply, "ERR unavailable"));
    fleet_await_no_locks(&fleet);
}
END_TEST

START_TEST(release_in_an_outage_is_retried) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x", "OK");
    fleet_enqueue(&fleet, fleet.b, "x", "wait=15s");
    relay_refuse(fleet.relay);
    talk_ask(fleet.a, "UNLOCK x", "OK count=0");
    talk_close(fleet.a);
    talk_expect_silence(fleet.b, 200 * MSEC);
    relay_heal(fleet.relay);
    talk_expect(fleet.b, "OK");
}
END_TEST

START_TEST(unlock_cannot_release_the_next_holders_lock) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x", "OK");
    talk_expect_silence(fleet.a, 500 * MSEC); /* a shorter hold is released without asking Redis */
    redis_do(fleet.redis, "HDEL " STATE_KEY " %s", lock_field("x"));
    struct grant next = grant_ask(fleet.b, "TRY x");
    talk_send(fleet.a, "UNLOCK x");
    if (line_matches(talk_expect(fleet.a, "[*E]* [Ll]*"), "* LOST"))
        talk_expect(fleet.a, "ERR lost");
    talk_ask(fleet.a, "TRY x", "BUSY");
    grant_expect_kept(fleet.b, "x", next);
}
END_TEST

START_TEST(holder_of_a_deleted_field_is_told_at_its_next_operation) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x lease=10s", "OK");
    redis_do(fleet.redis, "HDEL " STATE_KEY " %s", lock_field("x"));
    talk_send(fleet.a, "EXTEND x lease=20s");
    talk_skip_to(fleet.a, "* LOST x reason=taken");
    ck_assert(!lock_is_stored(fleet.redis, "x"));
}
END_TEST

START_TEST(release_while_the_refusal_is_on_its_way_still_wakes_the_waiter) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK x", "OK");
    relay_hold_from(fleet.relay, lock_operation("x"), RELAY_REPLIES);
    fleet_enqueue(&fleet, fleet.a, "x", "wait=8s");
    talk_ask(fleet.b, "UNLOCK x", "OK");
    relay_heal(fleet.relay);
    talk_expect(fleet.a, "OK");
}
END_TEST

START_TEST(waiter_whose_wake_up_is_lost_is_granted) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK x", "OK");
    fleet_enqueue(&fleet, fleet.a, "x", "wait=8s");
    relay_hold(fleet.relay, RELAY_REPLIES);
    talk_ask(fleet.b, "UNLOCK x", "OK");
    relay_cut(fleet.relay);
    relay_heal(fleet.relay);
    talk_expect(fleet.a, "OK");
}
END_TEST

START_TEST(without_redis_every_try_is_unavailable_and_lock_waits) {
    enum { CLIENTS = 500 };
    struct fleet fleet = fleet_start();
    relay_refuse(fleet.relay);
    struct talk *clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        talk_send(clients[i] = talk_open(fleet.host_a->socket), "TRY name%d", i % 100);
    for (int i = 0; i < CLIENTS; i++)
        talk_expect(clients[i], "ERR unavailable");
    talk_ask(fleet.a, "LOCK x wait=100ms", "ERR unavailable");
    talk_send(fleet.a, "LOCK x");
    talk_expect_silence(fleet.a, 100 * MSEC);
    relay_heal(fleet.relay);
    talk_expect(fleet.a, "OK");
}
END_TEST

START_TEST(try_into_a_black_hole_ends_in_unavailable) {
    struct fleet fleet = fleet_start("--lease", "2s");
    relay_hold(fleet.relay, RELAY_BOTH);
    talk_ask(fleet.a, "TRY x", "ERR unavailable");
    relay_heal(fleet.relay);
    talk_ask(fleet.b, "LOCK x", "OK");
}
END_TEST

START_TEST(shutdown_tells_everyone_and_frees_a_lock_once_it_is_unlocked) {
    struct fleet fleet = fleet_start();
    struct talk *waiter = talk_open(fleet.host_a->socket);
    talk_ask(fleet.a, "LOCK x", "OK");
    talk_ask(fleet.b, "LOCK y", "OK");
    fleet_enqueue(&fleet, waiter, "y", "");
    host_signal(fleet.host_a, SIGTERM);
    talk_expect(fleet.a, "* LOST x reason=shutdown");
    talk_expect(waiter, "ERR unavailable");
    talk_ask(fleet.b, "TRY x", "BUSY");
    talk_ask(fleet.a, "UNLOCK x", "ERR lost");
    ck_assert_int_eq(host_wait(fleet.host_a), 0);
    talk_ask(fleet.b, "TRY x", "OK");
    talk_ask(fleet.b, "UNLOCK x and=y", "OK");
    fleet_await_no_locks(&fleet);
}
END_TEST

START_TEST(shutdown_frees_nothing_under_a_holder) {
    struct fleet fleet = fleet_start("--lease", "4s");
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    host_stop(fleet.host_a);
    talk_expect(fleet.a, "* LOST x reason=shutdown");
    talk_expect_end(fleet.a);
    talk_ask(fleet.b, "LOCK x", "OK");
    ck_assert_int_ge(rig_now(), grant.deadline);
}
END_TEST

START_TEST(shutdown_gives_back_idle_leases) {
    struct fleet fleet = fleet_start();
    talk_send(fleet.a, "LOCK x\nUNLOCK x");
    talk_skip_to(fleet.a, "OK count=0");
    host_stop(fleet.host_a);
    talk_ask(fleet.b, "TRY x", "OK");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("outage");
    TCase *tests = tcase_create("outage");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_loop_test(tests, grant_for_a_client_that_left_is_given_back, 0, 2);
    tcase_add_loop_test(tests, acquire_whose_reply_is_lost_grants_once, 0, 4);
    tcase_add_test(tests, try_whose_reply_is_lost_is_never_busy_and_leaves_nothing);
    tcase_add_test(tests, release_in_an_outage_is_retried);
    tcase_add_test(tests, unlock_cannot_release_the_next_holders_lock);
    tcase_add_test(tests, holder_of_a_deleted_field_is_told_at_its_next_operation);
    tcase_add_test(tests, release_while_the_refusal_is_on_its_way_still_wakes_the_waiter);
    tcase_add_test(tests, waiter_whose_wake_up_is_lost_is_granted);
    tcase_add_test(tests, without_redis_every_try_is_unavailable_and_lock_waits);
    tcase_add_test(tests, try_into_a_black_hole_ends_in_unavailable);
    tcase_add_test(tests, shutdown_tells_everyone_and_frees_a_lock_once_it_is_unlocked);
    tcase_add_test(tests, shutdown_frees_nothing_under_a_holder);
    tcase_add_test(tests, shutdown_gives_back_idle_leases);
    suite_add_tcase(suite, tests);
    return suite;
}
