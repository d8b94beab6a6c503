/* The core's timing rules and costs in round trips, on a pretend clock. */
#include "tests/unit/sim/scene.h"

#include <check.h>
#include <stdio.h>

START_TEST(new_name_costs_one_round_trip_and_a_retake_none) {
    ck_assert_int_eq(ask(&a, "LOCK x", ANSWER_GRANT), ROUND_TRIP);
    for (int i = 0; i < 1000; i++) {
        uint64_t token = a.tokens[0];
        ck_assert_int_eq(ask(&a, "UNLOCK x", ANSWER_RELEASED), 0);
        world_run(MSEC);
        ck_assert_int_eq(ask(&a, "LOCK x", ANSWER_GRANT), 0);
        ck_assert_uint_gt(a.tokens[0], token);
    }
}
END_TEST

START_TEST(several_new_names_cost_one_round_trip) {
    ck_assert_int_eq(ask(&a, "LOCK x and=y and=z", ANSWER_GRANT), ROUND_TRIP);
}
END_TEST

START_TEST(name_that_moves_between_hosts_costs_one_round_trip) {
    usec spent = 0;
    for (int i = 0; i < 1000; i++) {
        struct actor *actor = i % 2 ? &a : &b;
        spent += ask(actor, "TRY x", ANSWER_GRANT) + ask(actor, "UNLOCK x", ANSWER_RELEASED);
    }
    ck_assert_int_lt(spent, 1000 * ROUND_TRIP * 105 / 100);
}
END_TEST

/* Each name goes from `a` to `b` once, so its own past says nothing. Returns how long `b` waited in all. */
static usec pass_names_on(int count) {
    usec spent = 0;
    for (int i = 0; i < count; i++) {
        char lock[32], unlock[32];
        snprintf(lock, sizeof lock, "LOCK n%d", i);
        snprintf(unlock, sizeof unlock, "UNLOCK n%d", i);
        ask(&a, lock, ANSWER_GRANT);
        ask(&a, unlock, ANSWER_RELEASED);
        spent += ask(&b, lock, ANSWER_GRANT);
        ask(&b, unlock, ANSWER_RELEASED);
    }
    return spent;
}

START_TEST(names_that_are_passed_on_once_cost_one_round_trip) {
    ck_assert_int_lt(pass_names_on(1000), 1000 * ROUND_TRIP * 105 / 100);
}
END_TEST

START_TEST(tight_loop_stays_free_beside_names_that_are_passed_on) {
    pass_names_on(100);
    usec spent = 0;
    for (int i = 0; i < 100; i++)
        spent += ask(&a, "LOCK x", ANSWER_GRANT) + ask(&a, "UNLOCK x", ANSWER_RELEASED);
    ck_assert_int_le(spent, 3 * ROUND_TRIP);
}
END_TEST

START_TEST(try_on_a_lock_held_elsewhere_costs_one_round_trip) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    ask(&b, "TRY x", ANSWER_BUSY);
    world_run(2 * MSEC);
    for (int i = 0; i < 100; i++)
        ck_assert_int_eq(ask(&b, "TRY x", ANSWER_BUSY), ROUND_TRIP);
}
END_TEST

START_TEST(try_does_not_wait_for_the_answer_to_another) {
    ask(&b, "LOCK x", ANSWER_GRANT);
    world_run(SEC);
    actor_send(&a2, "TRY x");
    world_run(ROUND_TRIP / 5);
    ck_assert_int_eq(ask(&a, "TRY x", ANSWER_BUSY), ROUND_TRIP);
}
END_TEST

START_TEST(release_hands_the_lease_straight_to_the_next_host) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    actor_send(&b, "LOCK x");
    world_run(3 * LEASE);
    actor_send(&a, "UNLOCK x");
    ck_assert_int_eq(await(&b, ANSWER_GRANT), ROUND_TRIP);
    ck_assert_uint_gt(b.tokens[0], a.tokens[0]);
}
END_TEST

START_TEST(waiter_does_not_poll) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    world_run(SEC);
    actor_send(&b, "LOCK x");
    world_run(9 * SEC);
    ck_assert_uint_le(b.site->operations, 2);
    ask(&a, "UNLOCK x", ANSWER_RELEASED);
    ck_assert_int_le(await(&b, ANSWER_GRANT), ROUND_TRIP);
}
END_TEST

START_TEST(try_wins_a_lingering_lease_though_the_recall_is_lost) {
    world.weather.hints_lost = true;
    ask(&a, "LOCK x", ANSWER_GRANT);
    ask(&a, "UNLOCK x", ANSWER_RELEASED);
    ask(&b, "TRY x", ANSWER_GRANT);
}
END_TEST

START_TEST(holding_a_lock_costs_no_operation) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    world_run(SEC);
    uint64_t before = a.site->operations;
    world_run(10 * LEASE);
    ck_assert_uint_eq(a.site->operations, before);
    ask(&a, "CHECK x", ANSWER_GRANT);
    ck_assert_int_gt(a.answer.valid, LEASE * 5 / 6);
    ck_assert_uint_eq(a.losses, 0);
}
END_TEST

START_TEST(holder_is_told_with_a_sixth_of_the_lease_left) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    a.site->cut_until = NEVER;
    ask(&b, "LOCK x", ANSWER_GRANT);
    ck_assert_int_eq(a.reason, LOSS_UNREACHABLE);
    ck_assert_int_ge(a.loss_valid, LEASE / 6);
    ck_assert_int_lt(a.loss_valid, LEASE / 5);
    ck_assert_int_le(a.lost_at + a.loss_valid, world.now - LEASE / 100);
}
END_TEST

/* No timer fires during the sleep, and a request is the first thing to happen after it. */
START_TEST(host_that_slept_past_the_lease_has_lost_the_lock_at_once) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    a.site->frozen_until = NEVER;
    world_run(LEASE + SEC);
    actor_send(&a, "CHECK x");
    ck_assert_int_eq(a.answer.error, ERROR_LOST);
    ck_assert_int_eq(a.reason, LOSS_EXPIRED);
    ck_assert_int_eq(a.loss_valid, 0);
    a.site->frozen_until = 0;
    world_run(SEC);
    ck_assert_int_eq(world_act("count"), 0);
}
END_TEST

START_TEST(grant_that_comes_too_late_is_asked_for_again) {
    actor_send(&a, "LOCK x");
    world_run(ROUND_TRIP / 2);
    a.site->frozen_until = world.now + LEASE + SEC;
    ask(&b, "LOCK x", ANSWER_GRANT);
    world_run(LEASE);
    ck_assert(a.pending);
    ask(&b, "UNLOCK x", ANSWER_RELEASED);
    await(&a, ANSWER_GRANT);
    ck_assert_uint_gt(a.tokens[0], b.tokens[0]);
}
END_TEST

START_TEST(fixed_lease_ends_to_the_microsecond) {
    static const usec leases[] = {MSEC, 500 * MSEC, LEASE - MSEC, 5 * LEASE};
    actor_send(&a, "LOCK x lease=%lldms", (long long)(leases[_i] / MSEC));
    await(&a, ANSWER_GRANT);
    usec ends = world.now + leases[_i];
    ask(&b, "LOCK x", ANSWER_GRANT);
    ck_assert_int_eq(a.reason, LOSS_EXPIRED);
    ck_assert_int_le(llabs(a.lost_at - ends), 1);
    ck_assert_int_le(world.now - ends, 3 * ROUND_TRIP);
}
END_TEST

START_TEST(dead_host_frees_a_fixed_lease_at_its_end) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    ask(&a, "UNLOCK x", ANSWER_RELEASED);
    ask(&a, "LOCK x lease=2s", ANSWER_GRANT);
    world_run(ROUND_TRIP);
    site_crash(a.site);
    usec waited = ask(&b, "LOCK x", ANSWER_GRANT);
    ck_assert_int_gt(waited, 2 * SEC * (100 + DRIFT_PERCENT) / 100);
    ck_assert_int_lt(waited, 3 * SEC);
}
END_TEST

START_TEST(dead_waiters_expire_together) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    actor_send(&b, "LOCK x");
    world_run(SEC);
    actor_send(&c, "LOCK x");
    world_run(SEC);
    site_crash(a.site);
    site_crash(b.site);
    ck_assert_int_le(await(&c, ANSWER_GRANT), LEASE);
}
END_TEST

START_TEST(extend_without_redis_changes_nothing) {
    ask(&a, "LOCK x lease=2s", ANSWER_GRANT);
    usec ends = world.now + 2 * SEC;
    a.site->cut_until = NEVER;
    ask_in_vain(&a, "EXTEND x lease=20s", ERROR_UNAVAILABLE);
    world_run(3 * SEC);
    ck_assert_int_le(llabs(a.lost_at - ends), 1);
}
END_TEST

START_TEST(holder_whose_key_is_gone_does_not_write_it_again) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    world_run(SEC);
    world_act("delete");
    ask(&b, "LOCK x", ANSWER_GRANT);
    world_run(SEC);
    ask_in_vain(&a, "UNLOCK x", ERROR_LOST);
    ask(&c, "TRY x", ANSWER_BUSY);
    ask(&b, "CHECK x", ANSWER_GRANT);
}
END_TEST

START_TEST(tokens_rise_though_wall_clocks_step_an_hour_either_way) {
    uint64_t token = 0;
    for (int i = 0; i < 100; i++) {
        struct actor *actor = i % 10 ? &a : &b;
        a.site->wall_offset = b.site->wall_offset = i < 30 ? 0 : i < 60 ? 3600 * SEC : -3600 * SEC;
        if (i == 45 || i == 75) {
            for (int site = 0; site < 3; site++)
                site_kill(&world.sites[site]);
            world_restart_redis("restart", 0);
            site_start(a.site);
            site_start(b.site);
            site_start(c.site);
            actor_connect(&a, a.site);
            actor_connect(&b, b.site);
        }
        ask(actor, "LOCK x", ANSWER_GRANT);
        ck_assert_uint_gt(actor->tokens[0], token);
        token = actor->tokens[0];
        world_run(MSEC);
        ask(actor, "UNLOCK x", ANSWER_RELEASED);
    }
}
END_TEST

START_TEST(shutdown_frees_nothing_under_a_holder) {
    ask(&a, "LOCK x", ANSWER_GRANT);
    actor_send(&a2, "LOCK x");
    actor_send(&b, "LOCK x");
    world_run(SEC);
    core_shutdown(a.site->core, site_now(a.site));
    ck_assert_int_eq(a2.answer.error, ERROR_UNAVAILABLE);
    ck_assert_int_eq(a.reason, LOSS_SHUTDOWN);
    ck_assert(!core_drained(a.site->core));
    await(&b, ANSWER_GRANT);
    ck_assert_int_ge(world.now, a.lost_at + a.loss_valid);
    world_run(2 * ROUND_TRIP);
    ck_assert(core_drained(a.site->core));
}
END_TEST

static void take_many(int count) {
    for (int i = 0; i < count; i++) {
        actor_send(&a, "LOCK name%d", i);
        await(&a, ANSWER_GRANT);
    }
}

static void expect_another_answer(struct actor *actor) {
    actor->pending = true;
}

START_TEST(quiet_client_does_not_queue_behind_a_flood) {
    a2.on_answer = expect_another_answer;
    for (int i = 0; i < 5000; i++)
        actor_send(&a2, "@%d LOCK name%d", i, i);
    /* Its first requests count as a crowd of ordinary ones, for which the next batch waits a round trip. */
    world_run(ROUND_TRIP + ROUND_TRIP / 5);
    ck_assert(core_congested(a2.site->core, a2.client));
    ck_assert(!core_congested(a.site->core, a.client));
    ck_assert_int_eq(ask(&a, "LOCK x", ANSWER_GRANT), ROUND_TRIP);
}
END_TEST

START_TEST(slow_redis_costs_no_lock_however_many_are_held) {
    world_end();
    scene_start_with(SEC);
    world.weather.delay = 10;
    take_many(10000);
    world.weather.delay = 50 * MSEC;
    world_run(3 * SEC);
    ck_assert_uint_eq(a.losses, 0);
}
END_TEST

START_TEST(many_leases_are_written_back_in_few_batches) {
    enum { LOCKS = 3000 };
    take_many(LOCKS);
    world_run(SEC);
    uint64_t batches = a.site->batches;
    world_restart_redis("restart", 0);
    world_run(SEC);
    ck_assert_int_eq(world_act("count"), LOCKS);
    ck_assert_uint_le(a.site->batches - batches, 50);
    actor_close(&a);
    world_run(SEC);
    ck_assert_int_eq(world_act("count"), 0);
    ck_assert_uint_eq(core_counts(a.site->core).names, 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("core");
    TCase *tests = tcase_create("core");
    tcase_add_checked_fixture(tests, scene_start, world_end);
    tcase_add_test(tests, new_name_costs_one_round_trip_and_a_retake_none);
    tcase_add_test(tests, several_new_names_cost_one_round_trip);
    tcase_add_test(tests, name_that_moves_between_hosts_costs_one_round_trip);
    tcase_add_test(tests, names_that_are_passed_on_once_cost_one_round_trip);
    tcase_add_test(tests, tight_loop_stays_free_beside_names_that_are_passed_on);
    tcase_add_test(tests, try_on_a_lock_held_elsewhere_costs_one_round_trip);
    tcase_add_test(tests, try_does_not_wait_for_the_answer_to_another);
    tcase_add_test(tests, release_hands_the_lease_straight_to_the_next_host);
    tcase_add_test(tests, waiter_does_not_poll);
    tcase_add_test(tests, try_wins_a_lingering_lease_though_the_recall_is_lost);
    tcase_add_test(tests, holding_a_lock_costs_no_operation);
    tcase_add_test(tests, holder_is_told_with_a_sixth_of_the_lease_left);
    tcase_add_test(tests, host_that_slept_past_the_lease_has_lost_the_lock_at_once);
    tcase_add_test(tests, grant_that_comes_too_late_is_asked_for_again);
    tcase_add_loop_test(tests, fixed_lease_ends_to_the_microsecond, 0, 4);
    tcase_add_test(tests, dead_host_frees_a_fixed_lease_at_its_end);
    tcase_add_test(tests, dead_waiters_expire_together);
    tcase_add_test(tests, extend_without_redis_changes_nothing);
    tcase_add_test(tests, holder_whose_key_is_gone_does_not_write_it_again);
    tcase_add_test(tests, tokens_rise_though_wall_clocks_step_an_hour_either_way);
    tcase_add_test(tests, shutdown_frees_nothing_under_a_holder);
    tcase_add_test(tests, quiet_client_does_not_queue_behind_a_flood);
    tcase_add_test(tests, slow_redis_costs_no_lock_however_many_are_held);
    tcase_add_test(tests, many_leases_are_written_back_in_few_batches);
    suite_add_tcase(suite, tests);
    return suite;
}
