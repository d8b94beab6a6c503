/* Seeded schedules of work and faults on several cores, with the real scripts, on a pretend clock.
 *
 * SIM_SEED sets the first seed and SIM_SCHEDULES how many each test runs; SIM_TRACE shows what happens. */
#include "tests/unit/sim/worker.h"

#include <check.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#define LEASE SEC

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 10) : otherwise;
}

static void calm(void) {
    world.weather = (struct weather){.delay = 50, .jitter = 250};
    workers_run(150 * MSEC);
}

static void brief_trouble(void) {
    static const char *const acts[] = {"restart", "roll_back", "flush", "evict", "count"};
    world.weather = (struct weather){.delay = 50, .jitter = 2 * MSEC};
    workers_run(roll(50 * MSEC));
    world_act("save");
    workers_run(roll(50 * MSEC));
    world_restart_redis(acts[roll(5)], roll(LEASE / 3));
    workers_run(LEASE / 2);
}

static void upgrades(void) {
    world.weather = (struct weather){.delay = 50, .jitter = roll(2) ? 250 : 2 * MSEC};
    for (int i = 0; i < 10; i++) {
        workers_run(roll(20 * MSEC));
        site_upgrade(&world.sites[roll(SITES)]);
    }
}

static void strike(void) {
    struct site *site = &world.sites[roll(SITES)];
    usec span = roll(2) ? roll(LEASE / 3) : roll(2 * LEASE);
    switch (roll(12)) {
    case 0:
        site->frozen_until = world.now + span;
        break;
    case 1:
    case 2:
        site->cut_until = world.now + span;
        break;
    case 3:
        site_crash(site);
        workers_orphan(site);
        break;
    case 4:
        world_restart_redis(roll(2) ? "restart" : "roll_back", span / 4);
        break;
    case 5:
        world_act(roll(2) ? "flush" : "evict");
        break;
    case 6:
        world.redis_offset -= roll(LEASE / 8);
        break;
    case 7:
        site_upgrade(site);
        break;
    case 8:
        world_act("break_a");
        break;
    case 9:
        world_act((const char *[]){"fill", "churn", "relieve"}[roll(3)]);
        break;
    default:
        world_act("save");
    }
}

static void storm(void) {
    if (roll(4) == 0) {
        world.sites[0].lease = 2 * LEASE;
        site_upgrade(&world.sites[0]);
        world_run(LEASE); /* the other hosts learn of it */
    }
    world.weather = (struct weather){
        .delay = 50,
        .jitter = roll(2) ? MSEC : 20 * MSEC,
        .stall_in = (unsigned)roll(2) * 30,
        .loss_in = (unsigned)roll(2) * 20,
        .hints_lost = roll(8) == 0,
    };
    for (int i = 0; i < 4; i++) {
        workers_run(roll(roll(4) ? 40 * MSEC : LEASE));
        strike();
    }
    workers_run(LEASE / 10);
    world_act("relieve");
}

static void failover(void) {
    world.weather = (struct weather){.delay = 50, .jitter = 2 * MSEC};
    workers_run(roll(50 * MSEC));
    world_act("save");
    /* The worst case is a holder that was cut off from the old primary, and finds the new one first. */
    usec outage = roll(2) ? roll(50 * MSEC) : LEASE / 2 + roll(LEASE / 3);
    world.sites[0].cut_until = world.now + outage;
    workers_run(outage);
    world_depose();
    for (struct site *site = world.sites + 1; site < world.sites + SITES; site++)
        site->misled_until = world.now + roll(LEASE);
    workers_run(LEASE / 2);
}

static struct tally run_schedules(void (*schedule)(void), struct expectations expectations) {
    struct tally tally = {0};
    uint64_t first = setting("SIM_SEED", 1), count = setting("SIM_SCHEDULES", 750);
    for (uint64_t seed = first; seed < first + count; seed++) {
        world_start(seed, LEASE, !expectations.fairness, &actor_sink);
        workers_start(seed, expectations, &tally);
        schedule();
        world.weather = (struct weather){.delay = 50, .jitter = 250};
        workers_finish(20 * LEASE);
        /* After faults, what a dead host or a late request left behind has to expire first. */
        for (usec until = world.now + (expectations.fairness ? LEASE / 5 : 10 * LEASE);;) {
            size_t left = (size_t)world_act("count");
            for (int i = 0; i < SITES; i++)
                left += core_counts(world.sites[i].core).names;
            if (!left)
                break;
            if (world.now > until)
                ck_abort_msg("seed %" PRIu64 ": something is left over", seed);
            world_run(LEASE / 10);
        }
        world_end();
    }
    printf("%" PRIu64 " schedules from seed %" PRIu64 ": %" PRIu64 " grants, %" PRIu64 " busy, %" PRIu64
           " unavailable, %" PRIu64 " lost\n",
           count, first, tally.grants, tally.busy, tally.unavailable, tally.losses);
    return tally;
}

START_TEST(without_faults_released_means_free_and_waiters_keep_their_order) {
    struct tally tally = run_schedules(calm, (struct expectations){.no_loss = true, .fairness = true});
    ck_assert(tally.grants && tally.busy);
}
END_TEST

START_TEST(brief_trouble_costs_no_lock) {
    struct tally tally = run_schedules(brief_trouble, (struct expectations){.no_loss = true});
    ck_assert(tally.grants && tally.unavailable);
}
END_TEST

START_TEST(upgrade_at_any_moment_costs_no_lock_and_fails_no_request) {
    struct tally tally = run_schedules(upgrades, (struct expectations){.no_loss = true});
    ck_assert(tally.grants && !tally.unavailable);
}
END_TEST

START_TEST(no_storm_of_faults_brings_two_holders_or_a_lower_token) {
    struct tally tally = run_schedules(storm, (struct expectations){0});
    ck_assert(tally.grants && tally.losses);
}
END_TEST

START_TEST(deposed_primary_that_goes_on_answering_brings_no_second_holder) {
    struct tally tally = run_schedules(failover, (struct expectations){0});
    ck_assert(tally.grants && tally.unavailable);
}
END_TEST

/* A case each, so that CK_RUN_CASE can pick one. */
static void add(Suite *suite, const char *name, const TTest *test) {
    TCase *tests = tcase_create(name);
    tcase_add_test(tests, test);
    suite_add_tcase(suite, tests);
}

Suite *test_suite(void) {
    Suite *suite = suite_create("simulation");
    add(suite, "calm", without_faults_released_means_free_and_waiters_keep_their_order);
    add(suite, "brief", brief_trouble_costs_no_lock);
    add(suite, "upgrade", upgrade_at_any_moment_costs_no_lock_and_fails_no_request);
    add(suite, "storm", no_storm_of_faults_brings_two_holders_or_a_lower_token);
    add(suite, "failover", deposed_primary_that_goes_on_answering_brings_no_second_holder);
    return suite;
}
