/* Leases linger after a release, and users must not be able to tell. */
#include "tests/support/fleet.h"

#include <check.h>
#include <string.h>

static const char *const kinds[] = {"", "mode=shared", "limit=3", "and=other"};

START_TEST(try_elsewhere_wins_after_unlock_with_a_higher_token) {
    struct fleet fleet = fleet_start();
    for (int round = 0; round < 60; round++) {
        const char *name = round % 2 ? "moving" : text("new%d", round);
        struct grant last = {0};
        for (int again = 0; again <= round % 7; again++) {
            last = grant_ask(fleet.a, text("TRY %s %s", name, kinds[_i]));
            talk_ask(fleet.a, text("UNLOCK %s %s", name, _i == 3 ? kinds[_i] : ""), "OK count=0");
        }
        ck_assert_int_gt(grant_ask(fleet.b, text("TRY %s", name)).token, last.token);
        talk_ask(fleet.b, text("UNLOCK %s", name), "OK count=0");
    }
}
END_TEST

START_TEST(try_wins_after_unlock_on_a_distant_host) {
    struct fleet fleet = fleet_start();
    relay_delay(fleet.relay, 5 * MSEC);
    for (usec hold = 0; hold <= 200 * MSEC; hold += 50 * MSEC) {
        const char *name = text("x%d", (int)hold);
        talk_ask(fleet.a, text("LOCK %s", name), "OK");
        rig_sleep(hold);
        talk_ask(fleet.a, text("UNLOCK %s", name), "OK");
        talk_ask(fleet.b, text("TRY %s", name), "OK");
    }
}
END_TEST

START_TEST(retaken_lock_is_as_held_as_any) {
    struct fleet fleet = fleet_start();
    for (int round = 0; round < 20; round++) {
        talk_send(fleet.a, "LOCK x%d\nUNLOCK x%d\nLOCK x%d", round, round, round);
        talk_skip_to(fleet.a, "OK count=0");
        talk_expect(fleet.a, "OK count=1");
        talk_ask(fleet.b, text("TRY x%d", round), "BUSY");
    }
}
END_TEST

START_TEST(pipelined_retakes_have_rising_tokens_and_spare_redis) {
    enum { BURSTS = 20, CYCLES = 100 };
    struct fleet fleet = fleet_start();
    const char *burst = "";
    for (int i = 0; i < CYCLES; i++)
        burst = text("%sLOCK x\nUNLOCK x\n", burst);
    relay_watch(fleet.relay, lock_operation("x"));
    int64_t last = 0;
    for (int i = 0; i < BURSTS * CYCLES; i++) {
        if (i % CYCLES == 0)
            talk_send(fleet.a, "%s", burst);
        int64_t token = line_integer(talk_expect(fleet.a, "OK count=1"), "token");
        ck_assert_int_gt(token, last);
        last = token;
        talk_expect(fleet.a, "OK count=0");
    }
    ck_assert_int_lt(relay_matches(fleet.relay), BURSTS * CYCLES / 2);
    ck_assert_int_gt(grant_ask(fleet.b, "TRY x").token, last);
}
END_TEST

START_TEST(retakes_stop_when_redis_is_no_longer_heard) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x", "OK");
    relay_hold(fleet.relay, RELAY_BOTH);
    const char *reply = "OK";
    for (usec deadline = rig_now() + 5 * SEC; line_matches(reply, "OK");) {
        ck_assert_int_lt(rig_now(), deadline);
        talk_ask(fleet.a, "UNLOCK x", "OK");
        reply = talk_ask(fleet.a, "LOCK x wait=200ms", "[OE]*");
    }
    ck_assert(line_matches(reply, "ERR unavailable"));
    relay_heal(fleet.relay);
}
END_TEST

START_TEST(waiters_on_all_hosts_are_served_in_arrival_order) {
    struct fleet fleet = fleet_start();
    struct host *c = host_start(fleet.redis->url), *d = host_start(fleet.redis->url);
    struct host *arrivals[] = {c, fleet.host_b, fleet.host_a, d, c, fleet.host_a, fleet.host_b};
    enum { WAITERS = sizeof arrivals / sizeof *arrivals };
    struct talk *waiters[WAITERS];
    talk_ask(fleet.a, "LOCK x", "OK");
    for (int i = 0; i < WAITERS; i++) {
        waiters[i] = talk_open(arrivals[i]->socket);
        if (i < 4 && arrivals[i] != fleet.host_a)
            fleet_enqueue(&fleet, waiters[i], "x", "");
        else
            talk_send(waiters[i], "LOCK x");
        talk_expect_silence(waiters[i], 150 * MSEC);
    }
    talk_ask(fleet.a, "UNLOCK x", "OK");
    for (int i = 0; i < WAITERS; i++) {
        talk_expect(waiters[i], "OK");
        rig_sleep(20 * MSEC); /* more than a host's turn */
        talk_ask(waiters[i], "UNLOCK x", "OK");
    }
}
END_TEST

START_TEST(try_does_not_jump_the_queue) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x", "OK");
    fleet_enqueue(&fleet, fleet.b, "x", "");
    talk_expect_silence(fleet.b, 150 * MSEC);
    talk_ask(fleet.a, "UNLOCK x", "OK");
    talk_ask(fleet.a, "TRY x", "BUSY");
    talk_expect(fleet.b, "OK");
}
END_TEST

START_TEST(tight_loop_does_not_starve_a_distant_host) {
    struct fleet fleet = fleet_start();
    relay_delay(fleet.relay, 20 * MSEC);
    talk_ask(fleet.b, "LOCK x", "OK");
    talk_send(fleet.a, "LOCK x");
    for (usec deadline = rig_now() + PATIENCE;;) {
        ck_assert_int_lt(rig_now(), deadline);
        talk_send(fleet.b, "UNLOCK x\nLOCK x wait=1s");
        talk_expect(fleet.b, "OK count=0");
        if (line_matches(talk_expect(fleet.b, "[OB]*"), "BUSY"))
            break;
    }
    talk_expect(fleet.a, "OK");
}
END_TEST

static const char *list_without(const struct host *host, const char *unwanted) {
    const char *listed = ctl_run(host, "list", "--json").out;
    ck_assert_msg(!strstr(listed, unwanted), "%s", listed);
    return listed;
}

START_TEST(list_elsewhere_shows_the_true_holder_and_no_idle_lease) {
    struct fleet fleet = fleet_start();
    talk_send(fleet.a, "LOCK x note=earlier\nUNLOCK x\nLOCK x note=later\nLOCK idle\nUNLOCK idle");
    talk_skip_to(fleet.a, "OK count=0");
    talk_skip_to(fleet.a, "OK count=0");
    WAIT_UNTIL(strstr(list_without(fleet.host_b, "idle"), "later"));
    list_without(fleet.host_b, "earlier");
}
END_TEST

START_TEST(nothing_piles_up_in_redis) {
    struct fleet fleet = fleet_start();
    const char *const options[] = {"", "mode=shared", "limit=2", "lease=10s", "keep=200ms", "and=other"};
    for (int i = 0; i < 600; i++) {
        talk_ask(fleet.a, text("LOCK n%d %s", i, options[i % 6]), "OK");
        if (i % 25 == 0)
            talk_ask(fleet.b, text("LOCK n%d wait=%dms", i, i % 10), "[BE]*");
        if (i % 5)
            talk_ask(fleet.a, text("UNLOCK n%d", i), "OK");
    }
    talk_close(fleet.a);
    fleet_await_no_locks(&fleet);
    /* Only each host's session is left, and the few fields of the bucket itself, which have no colon. */
    WAIT_UNTIL(state_count(fleet.redis, "*:*") == 2);
    ck_assert_int_le(state_count(fleet.redis, "*"), 8);
    ck_assert_int_eq(state_count(fleet.redis, "s:*"), 2);
    /* On a slow machine some holds are long enough for the history. */
    const char *keys = redis_do(fleet.redis, "KEYS *");
    ck_assert_int_eq(text_count(keys, "lockd:") - text_count(keys, ":history"), 2);
}
END_TEST

START_TEST(try_wins_after_unlock_though_redis_stalls_in_between) {
    struct fleet fleet = fleet_start_on(redis_start(), NULL);
    for (int round = 0; round < 3; round++) {
        talk_send(fleet.a, "LOCK x%d\nUNLOCK x%d", round, round);
        talk_skip_to(fleet.a, "OK count=0");
        child_signal(fleet.redis->child, SIGSTOP);
        talk_send(fleet.b, "TRY x%d", round);
        rig_sleep(600 * MSEC);
        child_signal(fleet.redis->child, SIGCONT);
        talk_expect(fleet.b, "OK");
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("lingering");
    TCase *tests = tcase_create("lingering");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_loop_test(tests, try_elsewhere_wins_after_unlock_with_a_higher_token, 0, 4);
    tcase_add_test(tests, try_wins_after_unlock_on_a_distant_host);
    tcase_add_test(tests, retaken_lock_is_as_held_as_any);
    tcase_add_test(tests, pipelined_retakes_have_rising_tokens_and_spare_redis);
    tcase_add_test(tests, retakes_stop_when_redis_is_no_longer_heard);
    tcase_add_test(tests, waiters_on_all_hosts_are_served_in_arrival_order);
    tcase_add_test(tests, try_does_not_jump_the_queue);
    tcase_add_test(tests, tight_loop_does_not_starve_a_distant_host);
    tcase_add_test(tests, list_elsewhere_shows_the_true_holder_and_no_idle_lease);
    tcase_add_test(tests, nothing_piles_up_in_redis);
    tcase_add_test(tests, try_wins_after_unlock_though_redis_stalls_in_between);
    suite_add_tcase(suite, tests);
    return suite;
}
