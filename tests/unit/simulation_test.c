/* Seeded schedules of work and faults on several cores, with the real scripts, on a pretend clock.
 *
 * SIM_SEED sets the first seed and SIM_SCHEDULES how many each test runs; SIM_TRACE shows what happens. */
#include "daemon/base/memory.h"
#include "tests/unit/sim/pretend_redis.h"
#include "tests/unit/sim/worker.h"

#include <check.h>
#include <inttypes.h>

#define LEASE SEC

struct kind {
    void (*schedule)(void);
    struct expectations expect;
    uint64_t count;
    bool with_redisson; /* in some of the schedules */
};

static uint64_t setting(const char *name, uint64_t otherwise) {
    const char *value = getenv(name);
    return value ? strtoull(value, NULL, 10) : otherwise;
}

static struct site *any_site(void) {
    return &world.sites[roll(world.setup.sites)];
}

static void calm(void) {
    world.weather = (struct weather){.delay = 50, .jitter = 250};
    workers_run(150 * MSEC);
}

static void brief_trouble(void) {
    static const char *const acts[] = {"count", "restart", "roll_back", "flush", "evict", "reload"};
    world.weather = (struct weather){.delay = 50, .jitter = 2 * MSEC};
    workers_run(roll(50 * MSEC));
    world_act("save");
    workers_run(roll(50 * MSEC));
    /* Redisson knows no roll call, and a server that goes back in silence cannot always be caught in time. */
    world_restart_redis(acts[world.setup.redisson ? 0 : roll(5)], roll(LEASE * 62 / 100));
    workers_run(LEASE * 7 / 10);
}

static void upgrades(void) {
    world.weather = (struct weather){.delay = 50, .jitter = roll(2) ? 250 : 2 * MSEC};
    for (int i = 0; i < 10; i++) {
        workers_run(roll(20 * MSEC));
        site_upgrade(any_site());
    }
}

/* By kill -9 at any point of the work, or by TERM. */
static void restart(struct site *site, usec downtime) {
    if (roll(4)) {
        site_start_dying(site);
        workers_run(roll(roll(2) ? MSEC : 10 * MSEC));
    } else {
        site->frozen_until = 0;
        site_shut_down(site);
        workers_run(roll(20 * MSEC));
    }
    if (site->core)
        site_kill(site);
    workers_run(downtime);
    site_start(site);
}

static void restarts(void) {
    world.weather = (struct weather){.delay = 50, .jitter = roll(2) ? 250 : 2 * MSEC};
    for (int i = 0; i < 6; i++) {
        workers_run(55 * MSEC + roll(20 * MSEC)); /* time for every client to come back */
        restart(any_site(), roll(roll(8) ? 10 * MSEC : LEASE * 62 / 100));
    }
}

static void lose_data(usec outage) {
    static const char *const acts[] = {"restart", "roll_back", "flush", "evict"};
    int which = (int)roll(COUNT_OF(acts));
    if (which < 2)
        world_restart_redis(acts[which], outage);
    else
        world_act(acts[which]);
}

static void strike(void) {
    struct site *site = any_site();
    usec span = roll(2) ? roll(LEASE / 3) : roll(2 * LEASE);
    switch (roll(12)) {
    case 0:
        site->frozen_until = world.now + span;
        break;
    case 1:
        site->deaf_until = world.now + span;
        break;
    case 2:
        site->cut_until = world.now + span;
        break;
    case 3:
        restart(site, roll(2) * span);
        break;
    case 4:
    case 5:
        lose_data(span / 4);
        break;
    case 6:
        site->wall_offset = roll(LEASE / 4) - LEASE / 8;
        break;
    case 7:
        site_upgrade(site);
        break;
    case 8:
        world_break();
        break;
    case 9:
        world_act(roll(2) ? "fill" : "relieve");
        break;
    default:
        world_act("save");
    }
}

static void storm(void) {
    if (roll(4) == 0) {
        world.sites[0].lease = 2 * LEASE;
        site_upgrade(&world.sites[0]);
        world_run(LEASE / 10); /* the other hosts learn of it */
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

static void mislead(int first) {
    for (struct site *site = world.sites + first; site < world.sites + SITES; site++)
        site->misled_until = world.now + (roll(2) ? roll(LEASE) : 0);
}

static void failover(void) {
    world.weather = (struct weather){.delay = 50, .jitter = 2 * MSEC};
    workers_run(roll(50 * MSEC));
    world_act("save");
    /* The worst case is a holder that was cut off from the old primary, and finds the new one first. */
    usec outage = roll(2) ? roll(50 * MSEC) : LEASE / 2 + roll(LEASE / 3);
    world.sites[0].cut_until = world.now + outage;
    workers_run(outage);
    world_promote();
    mislead(1);
    workers_run(LEASE / 2);
}

/* The endpoint goes to a replica, and back to the old primary, which was never told. */
static void moved_endpoint(void) {
    world.weather = (struct weather){.delay = 50, .jitter = 2 * MSEC};
    workers_run(roll(LEASE / 2));
    any_site()->cut_until = world.now + roll(2) * roll(2 * LEASE);
    world_promote();
    mislead(0);
    workers_run(LEASE / 3 +
                roll(LEASE)); /* long enough to show as a gap in the checks of a host that misses it */
    any_site()->cut_until = world.now + roll(2 * LEASE);
    world_return_to(0);
    mislead(0);
    workers_run(LEASE);
}

static void come_or_go(void) {
    struct site *site = &world.sites[roll(SITES)];
    if (!site->core) {
        if (roll(2))
            site_forget(site);
        else if (roll(4) == 0)
            site_lose_journal(site);
        site_start(site);
    } else if (roll(4) == 0) {
        site_kill(site);
    } else if (roll(3) == 0 && !site->stopping) {
        site->frozen_until = 0;
        site_shut_down(site);
    } else {
        *(roll(4) ? &site->cut_until : &site->deaf_until) =
            world.now + (roll(2) ? roll(LEASE / 4) : roll(3 * LEASE));
    }
}

/* Hosts join, leave, forget and fall silent, around one or two losses of data. */
static void roll_call(void) {
    world.weather =
        (struct weather){.delay = 50, .jitter = roll(4) ? MSEC : 20 * MSEC, .hints_lost = roll(4) == 0};
    for (usec losses = 1 + (roll(4) == 0); losses--;) {
        for (usec moves = roll(5); moves--;) {
            come_or_go();
            workers_run(roll(roll(6) ? LEASE / 8 : 3 * LEASE / 2));
        }
        if (roll(3)) {
            lose_data(roll(LEASE / 10));
        } else {
            world_promote();
            mislead(0);
        }
        for (usec moves = roll(3); moves--;) {
            come_or_go();
            workers_run(roll(LEASE / 8));
        }
        workers_run(roll(LEASE / 2));
    }
    for (struct site *site = world.sites; site < world.sites + SITES; site++)
        site->cut_until = site->deaf_until = site->misled_until = 0;
}

/* Keeps, through losses of data, crashes, and steps of a running daemon's wall clock. */
static void keeps(void) {
    world.weather = (struct weather){.delay = 50, .jitter = 2 * MSEC};
    for (int i = 0; i < 4; i++) {
        workers_run(roll(LEASE / 2));
        struct site *site = any_site();
        if (roll(2))
            lose_data(roll(LEASE / 4));
        if (roll(3) == 0)
            site_crash(site);
        else if (roll(2))
            site_upgrade(site);
        else
            world_act("save");
    }
    workers_run(LEASE);
}

static bool is_tidy(void) {
    bool running = false;
    for (int i = 0; i < SITES; i++) {
        running |= world.sites[i].core != NULL;
        if (world.sites[i].core && core_counts(world.sites[i].core).names)
            return false;
    }
    return !running || !world_act("count");
}

static void run_schedule(const struct kind *kind, uint64_t seed, struct tally *tally) {
    bool of_hosts = kind->expect.leisurely;
    world_start((struct setup){
        .seed = seed,
        .lease = LEASE,
        .sites = kind->schedule == roll_call ? 1 + (int)(seed % 3) : 3,
        .drift = !kind->expect.fairness,
        .slow_beats = of_hosts,
        .behind_dns = seed % 5 == 0,
        .redisson = kind->with_redisson && seed % 7 == 0,
        .audited = seed % 16 == 1,
        .journal = kind->expect.sessions || seed % 11 < 6,
        .sink = &actor_sink,
        .stopped = workers_orphan,
    });
    workers_start(seed, kind->expect, tally);
    kind->schedule();
    world.weather = (struct weather){.delay = 50, .jitter = 250};
    /* Healing takes longer than the faults, so of the most numerous kind only some schedules go through it.
     */
    if (kind->schedule != roll_call || seed % 8 == 0) {
        workers_finish(40 * LEASE);
        /* After faults, what a dead host or a late request left behind has to expire first. */
        for (usec until = world.now + (kind->expect.fairness ? LEASE / 5 : 10 * LEASE); !is_tidy();) {
            if (world.now > until)
                ck_abort_msg("seed %" PRIu64 ": something is left over", seed);
            world_run(LEASE / 20);
        }
    }
    world_end();
}

static struct tally run_schedules(struct kind kind) {
    struct tally tally = {0};
    uint64_t first = setting("SIM_SEED", 1), count = setting("SIM_SCHEDULES", kind.count);
    for (uint64_t seed = first; seed < first + count; seed++)
        run_schedule(&kind, seed, &tally);
    printf("%" PRIu64 " schedules from seed %" PRIu64 ": %" PRIu64 " grants, %" PRIu64 " busy, %" PRIu64
           " unavailable, %" PRIu64 " lost\n",
           count, first, tally.grants, tally.busy, tally.unavailable, tally.losses);
    return tally;
}

START_TEST(without_faults_released_means_free_and_waiters_keep_their_order) {
    struct tally tally = run_schedules((struct kind){calm, {.no_loss = true, .fairness = true}, 500, true});
    ck_assert(tally.grants && tally.busy && tally.redisson_grants);
}
END_TEST

START_TEST(brief_trouble_costs_no_lock) {
    struct tally tally = run_schedules((struct kind){brief_trouble, {.no_loss = true}, 200, true});
    ck_assert(tally.grants && tally.unavailable);
}
END_TEST

START_TEST(upgrade_at_any_moment_costs_no_lock_and_fails_no_request) {
    struct tally tally = run_schedules((struct kind){upgrades, {.no_loss = true}, 200, true});
    ck_assert(tally.grants && !tally.unavailable);
}
END_TEST

START_TEST(restart_at_any_point_costs_no_lock_and_fails_no_request) {
    struct tally tally =
        run_schedules((struct kind){restarts, {.no_loss = true, .sessions = true}, 200, true});
    ck_assert(tally.resumed && !tally.unavailable);
}
END_TEST

START_TEST(no_storm_of_faults_brings_two_holders_or_a_lower_token) {
    struct tally tally = run_schedules((struct kind){storm, {0}, 200, false});
    ck_assert(tally.grants && tally.losses);
}
END_TEST

START_TEST(deposed_primary_that_goes_on_answering_brings_no_second_holder) {
    struct tally tally = run_schedules((struct kind){failover, {0}, 200, false});
    ck_assert(tally.grants && tally.unavailable);
}
END_TEST

static const struct kind moving = {moved_endpoint, {.leisurely = true}, 300, false};
static const struct kind calling = {roll_call, {.leisurely = true}, 1000, false};
static const struct kind keeping = {keeps, {.leisurely = true, .keeps = true}, 300, false};

START_TEST(endpoint_that_moves_and_comes_back_brings_no_second_holder) {
    ck_assert(run_schedules(moving).grants);
}
END_TEST

START_TEST(roll_call_brings_no_second_holder_whoever_comes_goes_or_falls_silent) {
    ck_assert(run_schedules(calling).losses);
}
END_TEST

START_TEST(keeps_outlast_losses_of_data_and_crashes) {
    ck_assert(run_schedules(keeping).grants);
}
END_TEST

static const struct {
    const struct kind *kind;
    uint64_t seed; /* where the search starts; it goes on if that schedule no longer needs the rule */
    const char *from, *to;
} rules[] = {
    /* A newcomer waits for a sponsor. */
    {&calling, 429, "(first_joined > marker.vouched or only_predecessor)", "true"},
    /* The sponsor must be admitted itself. */
    {&calling, 19, "if session.joined <= marker.vouched and not unsure then", "if true then"},
    /* Everyone in any copy is awaited. */
    {&calling, 5, "await(who, line)\n        end", "end"},
    /* Only a fresh reporter ends a roll call early. */
    {&calling, 6270, "if header.fresh == 1 then", "if ARGV[6] ~= '' then"},
    /* Copies are not replaced during a roll call. */
    {&calling, 5, "missing = list_summary(awaited)", "roster = roster_text"},
    /* Otherwise it lasts a lease. */
    {&calling, 2768, "waited >= marker.longest", "waited >= marker.longest / 2"},
    /* A host is not reported before it has written back. The 1 is STAGE_REPORT. */
    {&calling, 1, "header.stage >= 1 and", ""},
    /* A session is dead only after a lease of silence. */
    {&calling, 1553, "return s.lease / 1000 *", "return s.lease * 0.7 + 0 *"},
    /* A server that has not seen this host's epoch has lost data. */
    {&moving, 1, "or header.epoch > marker.epoch then", "then"},
    /* A daemon writes back the keeps of the one before it. */
    {&keeping, 41, "keeps_restore(name, description, hold)", ""},
};

START_TEST(simulation_fails_without_each_rule) {
    struct kind kind = *rules[_i].kind;
    kind.expect.violation = true;
    pretend_edit(rules[_i].from, rules[_i].to);
    for (uint64_t seed = rules[_i].seed; seed < rules[_i].seed + 20000; seed++)
        run_schedule(&kind, seed, &(struct tally){0});
}
END_TEST

/* A case each, so that CK_RUN_CASE can pick one. */
static TCase *add(Suite *suite, const char *name, const TTest *test) {
    TCase *tests = tcase_create(name);
    if (test)
        tcase_add_test(tests, test);
    suite_add_tcase(suite, tests);
    return tests;
}

Suite *test_suite(void) {
    Suite *suite = suite_create("simulation");
    add(suite, "calm", without_faults_released_means_free_and_waiters_keep_their_order);
    add(suite, "brief", brief_trouble_costs_no_lock);
    add(suite, "upgrade", upgrade_at_any_moment_costs_no_lock_and_fails_no_request);
    add(suite, "restart", restart_at_any_point_costs_no_lock_and_fails_no_request);
    add(suite, "storm", no_storm_of_faults_brings_two_holders_or_a_lower_token);
    add(suite, "failover", deposed_primary_that_goes_on_answering_brings_no_second_holder);
    add(suite, "endpoint", endpoint_that_moves_and_comes_back_brings_no_second_holder);
    add(suite, "roll-call", roll_call_brings_no_second_holder_whoever_comes_goes_or_falls_silent);
    add(suite, "keeps", keeps_outlast_losses_of_data_and_crashes);
    TCase *edited = add(suite, "rules", NULL);
    tcase_add_loop_exit_test(edited, simulation_fails_without_each_rule, EXIT_VIOLATED, 0, COUNT_OF(rules));
    return suite;
}
