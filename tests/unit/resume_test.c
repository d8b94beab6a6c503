/* A daemon's restart, as clients with a session and the other hosts see it. */
#include "tests/unit/sim/scene.h"

#include <check.h>
#include <inttypes.h>

static struct site *home;

static void start(void) {
    world_start((struct setup){.seed = 1, .lease = LEASE, .sites = 3, .journal = true, .sink = &actor_sink});
    world_run(50 * MSEC);
    a = a2 = b = c = (struct actor){0};
    home = &world.sites[0];
    actor_new_session(&a, true);
    actor_new_session(&a2, true);
    actor_connect(&a, home);
    actor_connect(&a2, home);
    actor_connect(&b, &world.sites[1]);
    actor_connect(&c, &world.sites[2]);
}

/* By SIGTERM if `gently`. */
static void restart(bool gently, usec downtime) {
    if (gently)
        site_shut_down(home);
    world_run(10 * MSEC);
    ck_assert(!gently || !home->core);
    if (!gently)
        site_kill(home);
    world_run(downtime);
    site_start(home);
}

static void list_hold(struct actor *actor, const char *name, uint64_t token, enum answer_kind kind) {
    actor_connect(actor, home);
    actor_send(actor, "HOLD %s token=%" PRIu64 " count=1", name, token);
    await(actor, kind);
    actor_send(actor, "RESUMED");
}

START_TEST(holder_keeps_its_lock_for_two_thirds_of_a_lease) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    uint64_t token = a.tokens[0];
    actor_send(&b, "LOCK x");
    world_run(990 * MSEC);
    restart(_i, LEASE * 2 / 3);
    list_hold(&a, "x", token, ANSWER_GRANT);
    world_run(2 * LEASE);
    ck_assert(b.pending && !a.losses);
    ask(&a, "UNLOCK x", ANSWER_RELEASED);
    ck_assert_int_lt(await(&b, ANSWER_GRANT), 10 * MSEC);
}
END_TEST

START_TEST(waiter_keeps_its_place) {
    ask(&c, "LOCK x", ANSWER_GRANT);
    actor_send(&a, "LOCK x");
    world_run(SEC);
    actor_send(&b, "LOCK x");
    restart(_i, SEC);
    world_run(SEC);
    actor_connect(&a, home);
    actor_send(&a, "LOCK x");
    actor_send(&a, "RESUMED");
    ask(&c, "UNLOCK x", ANSWER_RELEASED);
    await(&a, ANSWER_GRANT);
    ck_assert(b.pending);
}
END_TEST

START_TEST(daemon_that_stops_with_only_waiters_strands_no_name) {
    ask(&c, "LOCK x", ANSWER_GRANT);
    actor_send(&a, "LOCK x");
    world_run(SEC);
    site_shut_down(home);
    world_run(10 * MSEC);
    ask(&c, "UNLOCK x", ANSWER_RELEASED);
    ask(&b, "TRY x", ANSWER_GRANT);
}
END_TEST

START_TEST(dead_clients_locks_are_free_at_once_and_a_slow_ones_are_kept) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    ask(&a2, "LOCK y", ANSWER_GRANT);
    uint64_t token = a2.tokens[0];
    restart(false, SEC);
    actor_end_session(&a);
    ck_assert_int_lt(ask(&b, "LOCK x", ANSWER_GRANT), 50 * MSEC);
    world_run(3 * LEASE);
    ask(&b, "TRY y", ANSWER_BUSY);
    list_hold(&a2, "y", token, ANSWER_GRANT);
}
END_TEST

START_TEST(client_that_cannot_show_life_keeps_its_lock_as_long_as_it_was_promised) {
    actor_close(&a);
    actor_end_session(&a);
    if (_i)
        actor_new_session(&a, false);
    actor_connect(&a, home);
    ask(&a, "LOCK x", ANSWER_GRANT);
    usec promised = world.now + a.answer.valid;
    restart(false, SEC);
    world_run(SEC);
    restart(false, SEC);
    ask(&b, "LOCK x", ANSWER_GRANT);
    ck_assert_int_ge(world.now, promised - ROUND_TRIP);
    ck_assert_int_lt(world.now, promised + SEC);
}
END_TEST

START_TEST(grant_that_the_client_never_heard_of_is_released_unless_it_asks_again) {
    ask(&a, "LOCK x keep=1h", ANSWER_GRANT);
    uint64_t token = a.tokens[0];
    restart(false, SEC);
    actor_connect(&a, home);
    if (_i) {
        ask(&a, "LOCK x keep=1h", ANSWER_GRANT);
        ck_assert(a.tokens[0] == token && a.answer.count == 1);
    }
    actor_send(&a, "RESUMED");
    world_run(10 * MSEC);
    ask(&b, "TRY x", _i ? ANSWER_BUSY : ANSWER_GRANT);
}
END_TEST

START_TEST(holder_is_not_overtaken_when_the_journal_is_lost) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    usec promised = world.now + a.answer.valid;
    site_kill(home);
    site_lose_journal(home);
    site_start(home);
    list_hold(&a, "x", a.tokens[0], ANSWER_ERROR);
    actor_connect(&a2, home);
    ask(&a2, "LOCK x", ANSWER_GRANT);
    ck_assert_int_ge(world.now, promised);
}
END_TEST

START_TEST(holder_is_not_overtaken_when_the_journal_is_out_of_date) {
    site_mark_journal(home);
    world_run(SEC);
    ask(&a, "LOCK x", ANSWER_GRANT);
    usec promised = world.now + a.answer.valid;
    site_kill(home);
    site_roll_journal_back(home);
    site_start(home);
    actor_connect(&a2, home);
    ask(&a2, "LOCK x", ANSWER_GRANT);
    ck_assert_int_ge(world.now, promised);
}
END_TEST

START_TEST(locks_come_through_a_restart_of_daemon_and_redis_together) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    uint64_t token = a.tokens[0];
    site_kill(home);
    world_restart_redis("restart", 0);
    actor_send(&b, "LOCK x");
    actor_send(&c, "LOCK y");
    world_run(5 * SEC);
    site_start(home);
    list_hold(&a, "x", token, ANSWER_GRANT);
    ck_assert_int_lt(await(&c, ANSWER_GRANT), SEC);
    world_run(2 * LEASE);
    ck_assert(b.pending && !a.losses);
}
END_TEST

START_TEST(another_user_cannot_resume_a_session) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    restart(false, SEC);
    char secret[17];
    snprintf(secret, sizeof secret, "%016x", a.session);
    for (uint32_t uid = 2; uid--;) {
        struct client *client = core_connect(home->core, &(struct peer){.uid = uid}, &a);
        ck_assert_int_eq(core_start_session(home->core, &client, secret, 0, site_now(home)),
                         uid ? SESSION_NEW : SESSION_RESUMED);
    }
}
END_TEST

Suite *test_suite(void) {
    TCase *tests = tcase_create("resume");
    tcase_add_checked_fixture(tests, start, world_end);
    tcase_add_loop_test(tests, holder_keeps_its_lock_for_two_thirds_of_a_lease, 0, 2);
    tcase_add_loop_test(tests, waiter_keeps_its_place, 0, 2);
    tcase_add_test(tests, daemon_that_stops_with_only_waiters_strands_no_name);
    tcase_add_test(tests, dead_clients_locks_are_free_at_once_and_a_slow_ones_are_kept);
    tcase_add_loop_test(tests, client_that_cannot_show_life_keeps_its_lock_as_long_as_it_was_promised, 0, 2);
    tcase_add_loop_test(tests, grant_that_the_client_never_heard_of_is_released_unless_it_asks_again, 0, 2);
    tcase_add_test(tests, holder_is_not_overtaken_when_the_journal_is_lost);
    tcase_add_test(tests, holder_is_not_overtaken_when_the_journal_is_out_of_date);
    tcase_add_test(tests, locks_come_through_a_restart_of_daemon_and_redis_together);
    tcase_add_test(tests, another_user_cannot_resume_a_session);
    Suite *suite = suite_create("resume");
    suite_add_tcase(suite, tests);
    return suite;
}
