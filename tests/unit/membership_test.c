/* Hosts that leave, lapse or hear nothing, and what becomes of their keeps. */
#include "tests/unit/sim/scene.h"

#include <check.h>

static void start_fleet_of(int sites) {
    world_start((struct setup){.seed = 1, .lease = LEASE, .sites = sites, .sink = &actor_sink});
    world_run(1100 * MSEC);
    a = a2 = b = c = (struct actor){0};
}

static void join(struct actor *actor, int site) {
    if (!world.sites[site].core)
        site_start(&world.sites[site]);
    actor_connect(actor, &world.sites[site]);
}

START_TEST(heartbeat_behind_a_leave_pauses_nobody) {
    scene_start();
    world_run(1100 * MSEC);
    if (_i)
        world.weather.delay = 600 * MSEC; /* Redis stalls as the LEAVE goes out */
    site_shut_down(a.site);
    world_step(world.now + 1);
    world.weather.delay = 250;
    if (!_i)
        core_take_message(a.site->core, "#0", site_now(a.site)); /* what a newcomer sends to the speaker */
    world_run(2 * SEC);
    ck_assert(!a.site->core);
    ck_assert_int_lt(ask(&b, "LOCK x", ANSWER_GRANT), SEC);
}
END_TEST

START_TEST(host_whose_leave_has_landed_is_not_fresh) {
    start_fleet_of(1);
    struct site *leaver = &world.sites[0];
    leaver->deaf_until = world.now + 10 * MSEC;
    world.weather.hints_lost = true;
    core_shutdown(leaver->core, site_now(leaver)); /* the process lives on, as while another bucket drains */
    world_run(5 * MSEC);
    join(&b, 1);
    ask(&b, "LOCK x", ANSWER_GRANT);
    usec promised = world.now + b.answer.valid;
    if (_i)
        b.site->cut_until = world.now + 2 * SEC;
    else
        b.site->deaf_until = world.now + 600 * MSEC;
    world_run(300 * MSEC);
    join(&c, 2);
    actor_send(&c, "LOCK x");
    world_run(200 * MSEC);
    ck_assert_msg(c.pending || b.losses, "two holders: b has %lld us left",
                  (long long)(promised - world.now));
}
END_TEST

START_TEST(deaf_host_does_not_keep_newcomers_out_for_ever) {
    start_fleet_of(2);
    world.sites[0].deaf_until = NEVER;
    world_run(2 * LEASE);
    site_shut_down(&world.sites[1]);
    world_run(SEC);
    join(&b, 1);
    actor_send(&b, "LOCK x");
    world_run(5 * LEASE);
    ck_assert_msg(!b.pending, "%s", core_trouble(b.site->core, site_now(b.site)));
}
END_TEST

START_TEST(deaf_newcomer_does_not_hold_up_a_roll_call_for_ever) {
    scene_start();
    world_run(SEC);
    site_kill(c.site);
    world_restart_redis("restart", 0);
    world_run(2 * SEC);
    a.site->deaf_until = NEVER;
    site_crash(a.site);
    actor_send(&b, "LOCK x");
    world_run(5 * LEASE);
    ck_assert_msg(!b.pending, "%s", core_trouble(b.site->core, site_now(b.site)));
}
END_TEST

START_TEST(wall_clock_does_not_end_a_keep) {
    scene_start();
    b.site->wall_offset = 120 * SEC;
    ask(&a, "LOCK x keep=2m", ANSWER_GRANT);
    usec ends = world.now + 120 * SEC;
    ask(&a, "UNLOCK x", ANSWER_RELEASED);
    world_run(SEC);
    b.site->cut_until = world.now + 29 * SEC; /* an outage that loses no data; b is back last */
    a.site->cut_until = c.site->cut_until = world.now + 28 * SEC;
    world_run(30 * SEC);
    ask(&c, "LOCK x", ANSWER_GRANT);
    ck_assert_int_ge(world.now, ends);
}
END_TEST

START_TEST(lapsed_host_restores_keeps_before_it_reports) {
    scene_start();
    ask(&a, "LOCK x keep=2m", ANSWER_GRANT);
    usec ends = world.now + 120 * SEC;
    ask(&a, "UNLOCK x", ANSWER_RELEASED);
    actor_send(&b, "LOCK x");
    world_run(SEC);
    a.site->cut_until = world.now + 28 * SEC;
    world_run(10 * SEC);
    world_restart_redis("restart", 0);
    for (int64_t epoch = core_session(a.site->core, 0)->known.epoch;
         epoch == core_session(a.site->core, 0)->known.epoch;)
        world_step(NEVER);
    a.site->frozen_until = world.now + 3 * MSEC; /* or it is just a little further from Redis than b */
    await(&b, ANSWER_GRANT);
    ck_assert_int_ge(world.now, ends);
}
END_TEST

START_TEST(waiter_paused_by_an_overtaken_answer_is_woken) {
    scene_start();
    ask(&c, "LOCK x", ANSWER_GRANT);
    actor_send(&a, "LOCK x");
    world_run(1200 * MSEC);
    world_act("fill");
    actor_send(&c, "UNLOCK x");
    for (uint64_t before = a.site->operations; a.site->operations == before;)
        world_step(NEVER);
    world.weather.delay = 2 * MSEC; /* this answer is late, as when its batch waits for redisson.lua */
    world_run(260);
    world.weather.delay = 250;
    world_act("relieve");
    ask(&a2, "LOCK y", ANSWER_GRANT);
    world_run(5 * LEASE);
    ck_assert_msg(!a.pending, "still waiting for a free name");
}
END_TEST

START_TEST(try_on_a_restored_keep_is_prompt) {
    scene_start();
    ask(&a, "LOCK x keep=10m", ANSWER_GRANT);
    site_crash(a.site);
    world_run(2 * LEASE);
    world_restart_redis("restart", 0);
    world_run(2 * SEC);
    ck_assert_int_lt(ask(&b, "TRY x", ANSWER_BUSY), 10 * MSEC);
}
END_TEST

START_TEST(ledger_forgets_keeps_that_have_ended) {
    scene_start();
    ask(&a, "LOCK x keep=40s", ANSWER_GRANT);
    site_crash(a.site);
    world_run(4 * LEASE);
    ck_assert_uint_eq(core_ledger(a.site->core)->entries.count, 0);
}
END_TEST

START_TEST(far_host_can_leave) {
    scene_start_with(SEC);
    world.weather.delay = 15 * MSEC;
    world_run(SEC);
    site_shut_down(a.site);
    world_run(10 * SEC);
    ck_assert(!a.site->core);
}
END_TEST

START_TEST(search_starts_again_after_old_daemons_could_grant) {
    start_fleet_of(1);
    world_act("old_marker");       /* the test plays the old daemons */
    world_act_with("old_take", 2); /* a long job, on SCAN's second page */
    world_run(LEASE + SEC);
    site_shut_down(&world.sites[0]); /* the canary is rolled back */
    world_run(2 * LEASE);
    world_act("old_marker"); /* their grace has ended */
    world_act_with("old_drop", 2);
    world_act_with("old_take", 1); /* on the first page */
    join(&a, 0);
    actor_send(&a, "LOCK 1");
    world_run(SEC);
    ck_assert_msg(a.pending, "granted while an old daemon holds it");
}
END_TEST

Suite *test_suite(void) {
    TCase *tests = tcase_create("membership");
    tcase_add_checked_fixture(tests, NULL, world_end);
    tcase_add_loop_test(tests, heartbeat_behind_a_leave_pauses_nobody, 0, 2);
    tcase_add_loop_test(tests, host_whose_leave_has_landed_is_not_fresh, 0, 2);
    tcase_add_test(tests, deaf_host_does_not_keep_newcomers_out_for_ever);
    tcase_add_test(tests, deaf_newcomer_does_not_hold_up_a_roll_call_for_ever);
    tcase_add_test(tests, wall_clock_does_not_end_a_keep);
    tcase_add_test(tests, lapsed_host_restores_keeps_before_it_reports);
    tcase_add_test(tests, waiter_paused_by_an_overtaken_answer_is_woken);
    tcase_add_test(tests, try_on_a_restored_keep_is_prompt);
    tcase_add_test(tests, ledger_forgets_keeps_that_have_ended);
    tcase_add_test(tests, far_host_can_leave);
    tcase_add_test(tests, search_starts_again_after_old_daemons_could_grant);
    Suite *suite = suite_create("membership");
    suite_add_tcase(suite, tests);
    return suite;
}
