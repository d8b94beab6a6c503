/* The watchdog, and what becomes of a lock whose lease cannot be renewed. */
#include "tests/support/fleet.h"

#include <check.h>

START_TEST(watchdog_and_long_fixed_lease_outlast_the_lease_setting) {
    struct fleet fleet = fleet_start("--lease", "2s");
    struct grant watched = grant_ask(fleet.a, "LOCK x"), fixed = grant_ask(fleet.a, "LOCK y lease=1h");
    ck_assert_int_le(fixed.deadline, rig_now() + 2 * SEC);
    talk_ask(fleet.b, "LOCK x wait=2.5s", "BUSY");
    talk_ask(fleet.b, "TRY y", "BUSY");
    grant_expect_kept(fleet.a, "y", fixed);
    ck_assert_int_gt(grant_ask(fleet.a, "CHECK x").deadline, watched.deadline);
    host_signal(fleet.host_a, SIGKILL);
    talk_ask(fleet.b, "LOCK y", "OK");
}
END_TEST

START_TEST(failed_renewal_is_retried_unnoticed) {
    struct fleet fleet = fleet_start("--lease", "3s");
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    talk_expect_silence(fleet.a, 500 * MSEC);
    relay_hold_from(fleet.relay, STATE_KEY, RELAY_REQUESTS);
    WAIT_UNTIL(relay_matches(fleet.relay) > 0);
    relay_refuse(fleet.relay);
    relay_heal(fleet.relay);
    talk_ask(fleet.b, "LOCK x wait=3s", "BUSY");
    grant_expect_kept(fleet.a, "x", grant);
}
END_TEST

START_TEST(holder_is_told_before_anyone_else_is_granted) {
    struct fleet fleet = fleet_start("--lease", "2s");
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    if (_i)
        relay_hold(fleet.relay, RELAY_BOTH);
    else
        relay_refuse(fleet.relay);
    talk_send(fleet.b, "LOCK x");
    const char *granted = talk_expect(fleet.b, "OK");
    ck_assert_int_ge(rig_now(), grant.deadline);
    ck_assert_int_gt(line_integer(granted, "token"), grant.token);
    const char *notice = talk_read(fleet.a, 0);
    ck_assert(notice && line_matches(notice, "* LOST x reason=unreachable"));
    ck_assert_int_eq(line_integer(notice, "token"), grant.token);
    ck_assert_int_le(line_integer(notice, "valid_ms"), 2000 / 5);
    talk_ask(fleet.a, "CHECK x", "ERR lost");
}
END_TEST

START_TEST(lock_taken_again_after_a_loss_is_renewed) {
    struct fleet fleet = fleet_start("--lease", "2s");
    struct grant first = grant_ask(fleet.a, "LOCK x");
    relay_refuse(fleet.relay);
    talk_expect(fleet.a, "* LOST x reason=unreachable");
    relay_heal(fleet.relay);
    talk_ask(fleet.a, "UNLOCK x", "ERR lost");
    struct grant second = grant_ask(fleet.a, "LOCK x");
    ck_assert_int_gt(second.token, first.token);
    talk_ask(fleet.b, "LOCK x wait=2.5s", "BUSY");
    grant_expect_kept(fleet.a, "x", second);
}
END_TEST

START_TEST(thawed_daemon_tells_its_holder_and_writes_nothing) {
    struct fleet fleet = fleet_start("--lease", "1s");
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    host_signal(fleet.host_a, SIGSTOP);
    talk_ask(fleet.b, "LOCK x", "OK");
    ck_assert_int_ge(rig_now(), grant.deadline);
    talk_ask(fleet.b, "UNLOCK x", "OK");
    fleet_await_no_locks(&fleet);
    host_signal(fleet.host_a, SIGCONT);
    talk_expect(fleet.a, "* LOST x valid_ms=0");
    for (int i = 0; i < 20; i++) {
        ck_assert(!lock_is_stored(fleet.redis, "x"));
        rig_sleep(25 * MSEC);
    }
}
END_TEST

/* To the daemon, a freeze looks as a suspended machine does: the clock has jumped. */
START_TEST(requests_read_after_a_freeze_find_the_lock_lost) {
    struct fleet fleet = fleet_start("--lease", "1s");
    struct talk *neighbour = talk_open(fleet.host_a->socket);
    talk_ask(fleet.a, "LOCK x", "OK");
    talk_send(neighbour, "@1 LOCK x");
    talk_ask(neighbour, "PING", "OK");
    host_signal(fleet.host_a, SIGSTOP);
    talk_ask(fleet.b, "LOCK x", "OK");
    talk_send(fleet.a, "CHECK x\nUNLOCK x");
    host_signal(fleet.host_a, SIGCONT);
    talk_expect(fleet.a, "* LOST x valid_ms=0");
    talk_expect(fleet.a, "ERR lost");
    talk_expect(fleet.a, "ERR lost");
    talk_expect_silence(neighbour, 200 * MSEC);
    talk_send(fleet.b, "UNLOCK x");
    talk_expect(neighbour, "@1 OK");
}
END_TEST

START_TEST(dead_host_frees_its_locks_when_they_run_out) {
    struct fleet fleet = fleet_start();
    struct grant grant = grant_ask(fleet.a, "LOCK x lease=800ms");
    host_signal(fleet.host_a, SIGKILL);
    talk_ask(fleet.b, "LOCK x wait=10s", "OK");
    ck_assert_int_ge(rig_now(), grant.deadline);
}
END_TEST

START_TEST(restarted_daemon_does_not_inherit_its_leases) {
    struct fleet fleet = fleet_start("--lease", "2s");
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    host_signal(fleet.host_a, SIGKILL);
    struct grant next = grant_ask(talk_open(host_boot(fleet.host_a)->socket), "LOCK x");
    ck_assert_int_ge(rig_now(), grant.deadline);
    ck_assert_int_gt(next.token, grant.token);
}
END_TEST

START_TEST(validity_after_a_long_wait_counts_from_the_winning_request) {
    struct fleet fleet = fleet_start("--lease", "2s");
    talk_ask(fleet.a, "LOCK x", "OK");
    usec sent = rig_now();
    fleet_enqueue(&fleet, fleet.b, "x", "");
    talk_expect_silence(fleet.b, 2500 * MSEC);
    talk_ask(fleet.a, "UNLOCK x", "OK");
    const char *reply = talk_expect(fleet.b, "OK");
    struct grant grant = grant_parse(reply, sent);
    ck_assert_int_ge(line_integer(reply, "waited_ms"), 2500);
    ck_assert_int_gt(grant.deadline, rig_now());
    host_signal(fleet.host_b, SIGKILL);
    talk_ask(fleet.a, "LOCK x", "OK");
    ck_assert_int_ge(rig_now(), grant.deadline);
}
END_TEST

START_TEST(live_reader_does_not_keep_a_dead_one_alive) {
    struct fleet fleet = fleet_start("--lease", "2s");
    talk_ask(fleet.a, "LOCK x mode=shared", "OK");
    struct grant live = grant_ask(fleet.b, "LOCK x mode=shared");
    host_signal(fleet.host_a, SIGKILL);
    talk_expect_silence(fleet.b, 2100 * MSEC);
    grant_expect_kept(fleet.b, "x", live);
    talk_ask(fleet.b, "UNLOCK x", "OK");
    talk_ask(fleet.b, "LOCK x wait=1.5s", "OK");
}
END_TEST

START_TEST(semaphore_places_are_renewed_and_a_dead_hosts_come_back) {
    struct fleet fleet = fleet_start("--lease", "2s");
    struct grant dead = grant_ask(fleet.a, "LOCK x limit=2"), live = grant_ask(fleet.b, "LOCK x limit=2");
    host_signal(fleet.host_a, SIGKILL);
    talk_ask(fleet.b, "LOCK x limit=2 owner=2", "OK");
    ck_assert_int_ge(rig_now(), dead.deadline);
    talk_ask(fleet.b, "LOCK x limit=2 owner=3 wait=500ms", "BUSY");
    grant_expect_kept(fleet.b, "x", live);
}
END_TEST

/* Three hosts at once: one's Redis refuses links, one's swallows them, and one's is down and loses its data.
 */
START_TEST(holder_rides_out_an_outage_of_nearly_two_thirds_of_a_lease) {
    const usec lease = 10 * SEC;
    struct redis *crashing = redis_start();
    struct relay *refusing = relay_start(fleet_redis()->port), *swallowing = relay_start(fleet_redis()->port);
    const char *const urls[] = {refusing->url, swallowing->url, crashing->url};
    struct talk *holders[3];
    struct grant grants[3];
    for (int i = 0; i < 3; i++)
        holders[i] = talk_open(host_start(urls[i], "--lease", text("%ds", (int)(lease / SEC)))->socket);
    for (int i = 0; i < 3; i++)
        grants[i] = grant_ask(holders[i], text("LOCK x%d", i));
    rig_sleep(lease * 3 / 10); /* so that the outage outlasts what the grant promised */

    usec start = rig_now();
    relay_refuse(refusing);
    relay_hold(swallowing, RELAY_BOTH);
    redis_kill(crashing);
    rig_sleep_until(start + lease * 6 / 10);
    relay_heal(refusing);
    relay_heal(swallowing);
    redis_boot(crashing);
    for (int i = 0; i < 3; i++) {
        WAIT_UNTIL(grant_ask(holders[i], text("CHECK x%d", i)).deadline > start + lease);
        grant_expect_kept(holders[i], text("x%d", i), grants[i]);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("renewal");
    TCase *tests = tcase_create("renewal");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, watchdog_and_long_fixed_lease_outlast_the_lease_setting);
    tcase_add_test(tests, failed_renewal_is_retried_unnoticed);
    tcase_add_loop_test(tests, holder_is_told_before_anyone_else_is_granted, 0, 2);
    tcase_add_test(tests, lock_taken_again_after_a_loss_is_renewed);
    tcase_add_test(tests, thawed_daemon_tells_its_holder_and_writes_nothing);
    tcase_add_test(tests, requests_read_after_a_freeze_find_the_lock_lost);
    tcase_add_test(tests, dead_host_frees_its_locks_when_they_run_out);
    tcase_add_test(tests, restarted_daemon_does_not_inherit_its_leases);
    tcase_add_test(tests, validity_after_a_long_wait_counts_from_the_winning_request);
    tcase_add_test(tests, live_reader_does_not_keep_a_dead_one_alive);
    tcase_add_test(tests, semaphore_places_are_renewed_and_a_dead_hosts_come_back);
    tcase_add_test(tests, holder_rides_out_an_outage_of_nearly_two_thirds_of_a_lease);
    suite_add_tcase(suite, tests);
    return suite;
}
