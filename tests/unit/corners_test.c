/* Rare meetings of features and faults, on a pretend clock. */
#include "tests/unit/sim/scene.h"

#include <check.h>

static void set_lease(struct actor *actor, usec lease) {
    actor->site->lease = lease;
    site_upgrade(actor->site);
}

/* Takes the lock, and returns the end of what its holder was promised. */
static usec hold(struct actor *actor, const char *line) {
    ask(actor, line, ANSWER_GRANT);
    return world.now + actor->answer.valid;
}

START_TEST(grace_lasts_for_the_longest_lease_though_its_host_is_cut_off) {
    set_lease(&b, SEC);
    set_lease(&c, SEC);
    usec promised = hold(&a, "LOCK a");
    world_run(SEC);
    a.site->cut_until = NEVER;
    for (int losses = 0; losses <= _i; losses++) {
        world_restart_redis("restart", 0);
        world_run(700 * MSEC);
    }
    ask(&b, "LOCK a", ANSWER_GRANT);
    ck_assert_int_ge(world.now, promised);
}
END_TEST

START_TEST(extend_works_while_another_host_waits) {
    ask(&a, "LOCK a lease=1m", ANSWER_GRANT);
    world_run(SEC);
    actor_send(&b, "LOCK a");
    world_run(SEC);
    ask(&a, "EXTEND a lease=2m", ANSWER_GRANT);
    await(&b, ANSWER_GRANT);
    ck_assert_int_ge(a.lost_at, 120 * SEC);
}
END_TEST

START_TEST(waiters_do_not_wake_each_other_while_redis_is_full) {
    ask(&a, "LOCK a", ANSWER_GRANT);
    actor_send(&b, "LOCK a mode=shared");
    actor_send(&c, "LOCK a mode=shared");
    world_run(SEC);
    world_act("fill");
    ask(&a, "UNLOCK a", ANSWER_RELEASED);
    world_run(SEC);
    ck_assert_uint_lt(b.site->operations + c.site->operations, 10);
    world_act("relieve");
    ck_assert_int_lt(await(&b, ANSWER_GRANT) + await(&c, ANSWER_GRANT), SEC);
}
END_TEST

START_TEST(eviction_of_the_hash_costs_no_lock) {
    ask(&a, "LOCK a", ANSWER_GRANT);
    world_run(SEC);
    int size = world_act("size");
    world_act("evict");
    world_run(SEC);
    ck_assert_uint_lt(a.site->operations, 10);
    ask(&b, "TRY a", ANSWER_BUSY);
    ck_assert_uint_eq(a.losses, 0);
    ck_assert_int_ge(world_act("size"), size); /* it says who holds it again */
}
END_TEST

START_TEST(lock_that_follows_a_short_fixed_lease_rides_out_brief_trouble) {
    ask(&a, "LOCK a lease=12s", ANSWER_GRANT);
    world_run(MSEC);
    ask(&a, "UNLOCK a", ANSWER_RELEASED);
    ask(&a2, "LOCK a", ANSWER_GRANT);
    a.site->cut_until = world.now + LEASE * 2 / 3;
    world_run(LEASE);
    ck_assert_uint_eq(a2.losses, 0);
}
END_TEST

static unsigned answers;

static void count_answer(struct actor *actor) {
    answers++;
    actor->pending = true;
}

START_TEST(semaphore_with_room_for_all_admits_each_host_at_once) {
    ask(&c, "LOCK a", ANSWER_GRANT);
    answers = 0;
    a.on_answer = b.on_answer = count_answer;
    for (int i = 0; i < 100; i++) {
        actor_send(i % 2 ? &a : &b, "LOCK a limit=100 owner=%d", i);
        world_run(MSEC);
    }
    ask(&c, "UNLOCK a", ANSWER_RELEASED);
    world_run(3 * ROUND_TRIP);
    ck_assert_uint_eq(answers, 100);
}
END_TEST

START_TEST(requests_that_share_a_tag_can_each_be_cancelled) {
    ask(&a2, "LOCK a", ANSWER_GRANT);
    answers = 0;
    a.on_answer = count_answer;
    for (int i = 0; i < 6; i++)
        actor_send(&a, "@same LOCK a owner=%d wait=%ds", i, i % 2 ? 60 : 1);
    world_run(2 * SEC);
    for (unsigned i = 3; i < 6; i++) {
        ck_assert_uint_eq(answers, i);
        ck_assert(core_cancel(a.site->core, a.client, "same", site_now(a.site)));
    }
    ck_assert(!core_cancel(a.site->core, a.client, "same", site_now(a.site)));
    ck_assert(core_client_idle(a.client));
}
END_TEST

/* The holder has moved to the new primary, so it falls silent on the old one, where `b` still waits. */
START_TEST(deposed_primary_does_not_pass_on_a_lease_that_its_successor_renewed) {
    ask(&a, "LOCK a", ANSWER_GRANT);
    actor_send(&b, "LOCK a");
    world_run(SEC);
    a.site->cut_until = world.now + LEASE * 2 / 3;
    world_run(LEASE * 2 / 3 - SEC);
    world_promote();
    b.site->misled_until = world.now + LEASE;
    world_run(2 * LEASE);
    ck_assert_uint_eq(a.losses, 0);
    ck_assert(b.pending);
}
END_TEST

START_TEST(fixed_lease_that_a_stale_name_may_let_end_is_not_extended) {
    for (int i = 0; i < 3; i++)
        core_set_link(world.sites[i].core, 0, (struct link_news){.behind_dns = true},
                      site_now(&world.sites[i]));
    usec promised = hold(&a, "LOCK a lease=10s");
    actor_send(&b, "LOCK a");
    world_run(9500 * MSEC);
    world_promote();
    world.trusted_until[0] = world.now + 4 * SEC;
    b.site->misled_until = world.now + LEASE;
    for (int tries = 0; tries < 2; tries++)
        ask_in_vain(&a, "EXTEND a lease=10s", ERROR_UNAVAILABLE);
    await(&b, ANSWER_GRANT);
    ck_assert_int_ge(world.now, promised);
    ck_assert_uint_eq(a.losses, 1);
}
END_TEST

START_TEST(fixed_lease_with_time_to_spare_is_extended_through_a_failover) {
    ask(&a, "LOCK a lease=4s", ANSWER_GRANT);
    world_promote();
    for (int i = 0; i < 20; i++) {
        world_run(3500 * MSEC);
        ask(&a, "EXTEND a lease=4s", ANSWER_GRANT);
    }
}
END_TEST

START_TEST(try_is_answered_though_the_primary_stays_in_doubt) {
    world_promote();
    a.site->misled_until = NEVER;
    world_run(LEASE * 2 / 5);
    actor_send(&a, "TRY a");
    ck_assert_int_lt(await(&a, ANSWER_ERROR), 2 * SEC);
    ck_assert_int_eq(a.answer.error, ERROR_UNAVAILABLE);
}
END_TEST

START_TEST(readers_that_come_and_go_with_keep_do_not_pile_up) {
    for (int i = 0; i < 300; i++) {
        ask(&a, "LOCK a mode=shared keep=1m", ANSWER_GRANT);
        ask(&a, "UNLOCK a", ANSWER_RELEASED);
    }
    usec released = world.now;
    ck_assert_int_lt(world_act("size"), 500);
    ask(&b, "LOCK a", ANSWER_GRANT);
    ck_assert_int_ge(world.now, released + 60 * SEC - ROUND_TRIP);
}
END_TEST

/* Requests that come at the same instant cannot be told apart by their arrival. */
START_TEST(reader_does_not_inherit_the_verdict_of_a_writer_that_left) {
    ask(&b, "LOCK a mode=shared", ANSWER_GRANT);
    world_run(SEC);
    actor_send(&a, "LOCK a");
    actor_send(&a2, "LOCK a mode=shared");
    world_run(ROUND_TRIP / 2);
    actor_close(&a);
    ck_assert_int_le(await(&a2, ANSWER_GRANT), 2 * ROUND_TRIP);
}
END_TEST

START_TEST(break_stops_the_holder_and_spares_the_next) {
    usec promised = hold(&a, "LOCK a");
    actor_send(&a2, "LOCK a");
    world_run(SEC);
    world_break();
    world_run(2 * ROUND_TRIP);
    ck_assert_int_eq(a.reason, LOSS_BROKEN);
    ck_assert_int_ge(a.lost_at + a.loss_valid, promised);
    ask_in_vain(&a, "UNLOCK a", ERROR_LOST);
    await(&a2, ANSWER_GRANT);
    world_run(2 * LEASE);
    ck_assert_uint_eq(a2.losses, 0);
}
END_TEST

START_TEST(try_that_comes_while_a_blocked_want_is_asked_about_again_is_answered) {
    ask(&c, "LOCK x", ANSWER_GRANT);
    world_run(SEC);
    actor_send(&b, "LOCK x");
    world_run(SEC);
    actor_send(&a, "LOCK x");
    world_run(SEC);
    actor_send(&c, "UNLOCK x");
    await(&b, ANSWER_GRANT);
    core_wake_waiters(a.site->core, "x", site_now(a.site));
    world_run(1);
    ck_assert_int_lt(ask(&a2, "TRY x", ANSWER_BUSY), 10 * MSEC);
}
END_TEST

Suite *test_suite(void) {
    TCase *tests = tcase_create("corners");
    tcase_add_checked_fixture(tests, scene_start, world_end);
    tcase_add_loop_test(tests, grace_lasts_for_the_longest_lease_though_its_host_is_cut_off, 0, 2);
    tcase_add_test(tests, extend_works_while_another_host_waits);
    tcase_add_test(tests, waiters_do_not_wake_each_other_while_redis_is_full);
    tcase_add_test(tests, deposed_primary_does_not_pass_on_a_lease_that_its_successor_renewed);
    tcase_add_test(tests, fixed_lease_that_a_stale_name_may_let_end_is_not_extended);
    tcase_add_test(tests, fixed_lease_with_time_to_spare_is_extended_through_a_failover);
    tcase_add_test(tests, try_is_answered_though_the_primary_stays_in_doubt);
    tcase_add_test(tests, readers_that_come_and_go_with_keep_do_not_pile_up);
    tcase_add_test(tests, reader_does_not_inherit_the_verdict_of_a_writer_that_left);
    tcase_add_test(tests, break_stops_the_holder_and_spares_the_next);
    tcase_add_test(tests, eviction_of_the_hash_costs_no_lock);
    tcase_add_test(tests, lock_that_follows_a_short_fixed_lease_rides_out_brief_trouble);
    tcase_add_test(tests, requests_that_share_a_tag_can_each_be_cancelled);
    tcase_add_test(tests, semaphore_with_room_for_all_admits_each_host_at_once);
    tcase_add_test(tests, try_that_comes_while_a_blocked_want_is_asked_about_again_is_answered);
    Suite *suite = suite_create("corners");
    suite_add_tcase(suite, tests);
    return suite;
}
