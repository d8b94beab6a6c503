/* After Redis has lost data, holders keep their locks and nobody else is granted one until it is safe. */
#include "tests/support/fleet.h"

#include <check.h>

static struct fleet start_with_lease(const char *lease) {
    return fleet_start_on(redis_start(), WORDS("--lease", lease));
}

static void flush(struct redis *redis) {
    redis_do(redis, "FLUSHALL");
}

/* Evicts all that has a TTL, as volatile-lru does under pressure. The marker survives. */
static void evict(struct redis *redis) {
    redis_do(redis, "CONFIG SET maxmemory-policy volatile-lru");
    redis_do(redis, "CONFIG SET maxmemory 1");
    WAIT_UNTIL(!*redis_do(redis, "KEYS %s", lock_key("*")));
    redis_do(redis, "CONFIG SET maxmemory 0");
}

static void (*const losses[])(struct redis *) = {redis_restart_empty, redis_restart_from_snapshot, flush,
                                                 evict};

START_TEST(holders_of_every_kind_survive_a_loss_of_data) {
    struct fleet fleet = start_with_lease("3s");
    redis_save(fleet.redis);
    struct grant writer = grant_ask(fleet.a, "LOCK w"), fixed = grant_ask(fleet.a, "LOCK f lease=1m");
    struct grant readers[] = {grant_ask(fleet.a, "LOCK r mode=shared"),
                              grant_ask(fleet.b, "LOCK r mode=shared")};
    struct grant places[] = {grant_ask(fleet.a, "LOCK s limit=2"), grant_ask(fleet.b, "LOCK s limit=2")};
    struct talk *rival = talk_open(fleet.host_b->socket);
    losses[_i](fleet.redis);
    talk_send(rival, "@w LOCK w\n@f LOCK f\n@r LOCK r\n@s LOCK s limit=2");
    talk_ask(rival, "LOCK free", "OK");
    talk_expect_silence(rival, 300 * MSEC);

    grant_expect_kept(fleet.a, "w", writer);
    grant_expect_kept(fleet.a, "f", fixed);
    for (int i = 0; i < 2; i++) {
        grant_expect_kept(i ? fleet.b : fleet.a, "r", readers[i]);
        grant_expect_kept(i ? fleet.b : fleet.a, "s", places[i]);
    }
    talk_ask(fleet.a, "UNLOCK w", "OK");
    ck_assert_int_gt(line_integer(talk_expect(rival, "@w OK"), "token"), writer.token);
}
END_TEST

START_TEST(holder_that_cannot_reclaim_is_waited_for) {
    struct fleet fleet = start_with_lease("2s");
    redis_save(fleet.redis);
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    relay_refuse(fleet.relay);
    losses[_i](fleet.redis);
    ck_assert_int_gt(grant_ask(fleet.b, "LOCK x").token, grant.token);
    ck_assert_int_ge(rig_now(), grant.deadline);
    talk_expect(fleet.a, "* LOST x");
}
END_TEST

START_TEST(grace_lasts_for_the_longest_lease_and_says_so) {
    struct fleet fleet = start_with_lease("1s");
    struct host *patient = host_start(fleet.redis->url, "--lease", "1h");
    talk_ask(talk_open(patient->socket), "LOCK x", "OK");
    redis_restart_empty(fleet.redis);
    WAIT_UNTIL(line_integer(host_status(fleet.host_b), "grace_ms") > 3500 * 1000);
    ck_assert(line_matches(host_status(fleet.host_b), "OK ready=0 trouble=*grace*"));
    talk_ask(fleet.b, "TRY y", "ERR unavailable *grace*");
    talk_ask(fleet.b, "LOCK y wait=100ms", "ERR unavailable *grace*");
    ck_assert_int_ne(ctl_run(fleet.host_b, "status").status, 0);
}
END_TEST

START_TEST(holder_wins_over_a_lock_revived_from_an_old_snapshot) {
    struct fleet fleet = start_with_lease("3s");
    talk_ask(fleet.b, "LOCK x", "OK");
    redis_save(fleet.redis);
    talk_ask(fleet.b, "UNLOCK x", "OK");
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    redis_restart_from_snapshot(fleet.redis);
    talk_ask(fleet.b, "LOCK free", "OK");
    talk_ask(fleet.b, "TRY x", "BUSY");
    grant_expect_kept(fleet.a, "x", grant);
}
END_TEST

START_TEST(newcomer_on_an_emptied_redis_does_not_take_a_held_lock) {
    struct fleet fleet = start_with_lease("4s");
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    host_stop(fleet.host_b);
    relay_hold(fleet.relay, RELAY_REQUESTS);
    flush(fleet.redis);
    struct talk *newcomer = talk_open(host_launch(fleet.redis->url, "--lease", "1s")->socket);
    talk_send(newcomer, "@x LOCK x");
    WAIT_UNTIL(redis_number(fleet.redis, "EXISTS lockd:{0}:marker"));
    relay_heal(fleet.relay);
    talk_ask(newcomer, "LOCK free", "OK");
    ck_assert_int_ge(rig_now(), grant.deadline);
    talk_expect_silence(newcomer, 100 * MSEC);
    grant_expect_kept(fleet.a, "x", grant);
}
END_TEST

START_TEST(restarted_daemon_remembers_that_redis_was_in_use) {
    struct fleet fleet = fleet_start_on(redis_start(), NULL);
    talk_ask(fleet.a, "LOCK x", "OK");
    relay_refuse(fleet.relay);
    host_stop(fleet.host_b);
    redis_restart_empty(fleet.redis);
    talk_ask(talk_open(host_boot(fleet.host_b)->socket), "LOCK x wait=2.5s", "ERR unavailable *grace*");
}
END_TEST

/* The default lease, and so a grace period, is longer than this test is willing to wait. */
START_TEST(first_use_does_not_wait_out_a_grace_period) {
    struct redis *redis = redis_start();
    struct talk *first = talk_open(host_launch(redis->url)->socket);
    struct talk *second = talk_open(host_launch(redis->url)->socket);
    talk_send(second, "LOCK y wait=10s");
    talk_ask(first, "TRY x", "OK");
    talk_expect(second, "OK");
}
END_TEST

START_TEST(redis_that_keeps_evicting_stays_unavailable_and_says_why) {
    struct fleet fleet = start_with_lease("1s");
    for (int round = 0; round < 8; round++) {
        redis_do(fleet.redis, "SET cached value EX 60");
        evict(fleet.redis);
        talk_ask(fleet.a, "LOCK x wait=200ms", "ERR unavailable *evict*");
    }
    talk_ask(fleet.a, "LOCK x", "OK");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("grace");
    TCase *tests = tcase_create("grace");
    tcase_add_loop_test(tests, holders_of_every_kind_survive_a_loss_of_data, 0, 4);
    tcase_add_loop_test(tests, holder_that_cannot_reclaim_is_waited_for, 0, 4);
    tcase_add_test(tests, grace_lasts_for_the_longest_lease_and_says_so);
    tcase_add_test(tests, holder_wins_over_a_lock_revived_from_an_old_snapshot);
    tcase_add_test(tests, newcomer_on_an_emptied_redis_does_not_take_a_held_lock);
    tcase_add_test(tests, restarted_daemon_remembers_that_redis_was_in_use);
    tcase_add_test(tests, first_use_does_not_wait_out_a_grace_period);
    tcase_add_test(tests, redis_that_keeps_evicting_stays_unavailable_and_says_why);
    suite_add_tcase(suite, tests);
    return suite;
}
