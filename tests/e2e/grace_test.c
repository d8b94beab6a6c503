/* After Redis has lost data, holders keep their locks and nobody else is granted one until it is safe. */
#include "tests/e2e/data_loss.h"

#include <check.h>

static struct fleet start_with_lease(const char *lease) {
    return fleet_start_on(redis_start(), WORDS("--lease", lease));
}

START_TEST(holders_of_every_kind_survive_a_loss_of_data) {
    struct fleet fleet = start_with_lease("3s");
    redis_save(fleet.redis);
    struct grant writer = grant_ask(fleet.a, "LOCK w"), fixed = grant_ask(fleet.a, "LOCK f lease=1m");
    struct grant readers[] = {grant_ask(fleet.a, "LOCK r mode=shared"),
                              grant_ask(fleet.b, "LOCK r mode=shared")};
    struct grant places[] = {grant_ask(fleet.a, "LOCK s limit=2"), grant_ask(fleet.b, "LOCK s limit=2")};
    struct talk *rival = talk_open(fleet.host_b->socket);
    data_lose(fleet.redis, _i);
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
    data_lose(fleet.redis, _i);
    ck_assert_int_gt(grant_ask(fleet.b, "LOCK x").token, grant.token);
    ck_assert_int_ge(rig_now(), grant.deadline);
    talk_expect(fleet.a, "* LOST x");
}
END_TEST

START_TEST(grace_lasts_for_the_longest_lease_and_says_so) {
    struct redis *redis = redis_start();
    struct relay *relay = relay_start(redis->port);
    struct talk *holder = talk_open(host_start(relay->url, "--lease", "1h")->socket);
    struct grant grant = grant_ask(holder, "LOCK x");
    struct host *host = host_start(redis->url, "--lease", "1s");
    relay_refuse(relay);
    redis_restart_empty(redis);
    WAIT_UNTIL(line_integer(host_status(host), "grace_ms") * MSEC > grant.deadline - rig_now());
    ck_assert(line_matches(host_status(host), "OK ready=0 trouble=*grace*"));
    struct talk *talk = talk_open(host->socket);
    talk_ask(talk, "TRY y", "ERR unavailable *grace*");
    talk_ask(talk, "LOCK y wait=1.5s", "ERR unavailable *grace*");
    ck_assert_int_ne(ctl_run(host, "status").status, 0);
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
    redis_do(fleet.redis, "FLUSHALL");
    struct talk *newcomer = talk_open(host_launch(fleet.redis->url, "--lease", "1s")->socket);
    talk_send(newcomer, "@x LOCK x");
    WAIT_UNTIL(redis_number(fleet.redis, "EXISTS " STATE_KEY));
    relay_heal(fleet.relay);
    talk_ask(newcomer, "LOCK free", "OK");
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
    struct talk *talk = talk_open(host_boot(fleet.host_b)->socket);
    talk_ask(talk, "INIT", "OK ended=0");
    talk_ask(talk, "LOCK x wait=1.5s", "ERR unavailable *grace*");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("grace");
    TCase *tests = tcase_create("grace");
    tcase_add_loop_test(tests, holders_of_every_kind_survive_a_loss_of_data, 0, DATA_LOSSES);
    tcase_add_loop_test(tests, holder_that_cannot_reclaim_is_waited_for, 0, DATA_LOSSES);
    tcase_add_test(tests, grace_lasts_for_the_longest_lease_and_says_so);
    tcase_add_test(tests, holder_wins_over_a_lock_revived_from_an_old_snapshot);
    tcase_add_test(tests, newcomer_on_an_emptied_redis_does_not_take_a_held_lock);
    tcase_add_test(tests, restarted_daemon_remembers_that_redis_was_in_use);
    suite_add_tcase(suite, tests);
    return suite;
}
