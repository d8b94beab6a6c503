/* The torture run: a seeded schedule of faults, then the checker's verdict on what the clients saw. */
#include "daemon/base/memory.h"
#include "tests/torture/fault.h"
#include "tests/torture/runs.h"

#include <stdio.h>
#include <string.h>

#define PROGRESS_EVERY (30 * SEC)
#define EXCERPT_SPAN (6 * SEC)

static const struct fault *const host_tables[] = {host_faults, NULL};
static const struct fault *const redis_tables[] = {redis_faults, eviction_faults, cluster_faults, NULL};

struct run {
    const struct options *options;
    struct world *world;
    const char *label;
    struct dice dice;
    usec began, slowest_recovery;
    struct incident *incidents;
    int incident_count;
    struct calm *calms;
    size_t calm_count;
    struct data_loss *losses;
    size_t loss_count;
    struct absence *absences;
    size_t absence_count;
};

static double run_seconds(const struct run *run, usec moment) {
    return (double)(moment - run->began) / SEC;
}

static bool wanted(const struct run *run, const struct fault *fault) {
    char *parts = text("%s", run->options->only);
    while (parts && (fault->shapes & 1 << run->world->shape))
        if (strstr(fault->name, strsep(&parts, "|")))
            return true;
    return false;
}

/* NULL if no fault of these tables is wanted. */
static const struct fault *draw_fault(struct run *run, const struct fault *const *tables) {
    const struct fault *drawn = NULL;
    for (int seen = 0; *tables; tables++)
        for (const struct fault *fault = *tables; fault->name; fault++)
            if (wanted(run, fault) && dice_one_in(&run->dice, ++seen))
                drawn = fault;
    return drawn;
}

/* Each incident has dice of its own, so that what it finds cannot change the schedule. */
static void add_incident(struct run *run, const struct fault *fault) {
    run->incidents =
        must(reallocarray(run->incidents, (size_t)run->incident_count + 1, sizeof *run->incidents));
    struct incident *incident = &run->incidents[run->incident_count++];
    *incident = (struct incident){.world = run->world,
                                  .fault = fault,
                                  .dice = dice_new((uint64_t)dice_below(&run->dice, INT32_MAX), 0),
                                  .host = dice_below(&run->dice, HOSTS),
                                  .ended = NEVER};
    incident->node = redis_faults_pick_primary(run->world, &incident->dice);
}

static void print_incident(const struct run *run, const struct incident *incident) {
    printf("%s: %9.3f to %.3f  %s (host%d, port %d)\n", run->label, run_seconds(run, incident->began),
           run_seconds(run, incident->ended), incident->fault->name, incident->host + 1,
           incident->node->port);
}

/* A loss lasts until calm_down() ends it. A daemon whose links have healed may take a lease to find out. */
static void record_for_keeps(struct run *run, const struct incident *incident) {
    const struct fault *fault = incident->fault;
    if (fault->loses_data) {
        run->losses = must(reallocarray(run->losses, run->loss_count + 1, sizeof *run->losses));
        run->losses[run->loss_count++] = (struct data_loss){incident->began, NEVER};
    }
    for (int host = 0; host < HOSTS && fault->absence; host++) {
        if (host != incident->host && !fault->all_absent)
            continue;
        usec to = incident->ended + (fault->absence == ABSENCE_RESTART ? 0 : LEASE);
        run->absences = must(reallocarray(run->absences, run->absence_count + 1, sizeof *run->absences));
        run->absences[run->absence_count++] = (struct absence){fault->absence, host, incident->began, to};
    }
}

/* A fault of a host, one of Redis, or the second inside the first. */
static void play_episode(struct run *run) {
    const struct fault *of_host = draw_fault(run, host_tables), *of_redis = draw_fault(run, redis_tables);
    if (!of_host && !of_redis)
        rig_fail("no fault on this topology is called \"%s\"", run->options->only);
    int first = run->incident_count, choice = dice_below(&run->dice, 5);
    if (of_host && (choice != 0 || !of_redis))
        add_incident(run, of_host);
    if (of_redis && (choice <= 2 || !of_host))
        add_incident(run, of_redis);

    for (int i = first; i < run->incident_count; i++) {
        struct incident *incident = &run->incidents[i];
        incident->began = rig_now();
        if (incident->fault->begin)
            incident->fault->begin(incident);
        rig_sleep(dice_below(&run->dice, 50 * MSEC));
    }
    for (int i = run->incident_count; i-- > first;) {
        struct incident *incident = &run->incidents[i];
        rig_sleep_until(incident->began + dice_below(&run->dice, incident->fault->longest));
        if (incident->fault->end)
            incident->fault->end(incident);
        incident->ended = rig_now();
        record_for_keeps(run, incident);
        if (run->options->verbose)
            print_incident(run, incident);
    }
}

/* Returns whether every host grants again. */
static bool calm_down(struct run *run) {
    redis_faults_await_recovery(run->world);
    run->calms = must(reallocarray(run->calms, run->calm_count + 1, sizeof *run->calms));
    struct calm *calm = &run->calms[run->calm_count++];
    calm->from = rig_now();
    bool granting = world_await_grants(run->world);
    usec recovery = rig_now() - calm->from;
    run->slowest_recovery = recovery > run->slowest_recovery ? recovery : run->slowest_recovery;
    if (run->loss_count && run->losses[run->loss_count - 1].to == NEVER)
        run->losses[run->loss_count - 1].to = rig_now();
    rig_sleep(dice_below(&run->dice, 300 * MSEC));
    calm->to = rig_now();
    world_expect_alive(run->world);
    return granting;
}

static const char *format_moment(const struct run *run, usec moment) {
    return moment == NEVER || !moment ? "-" : text("%.6f", run_seconds(run, moment));
}

static void print_hold(const struct run *run, const struct hold *hold) {
    static const char *const modes[] = {"exclusive", "shared", "semaphore"};
    printf("%s: n%d %s%s, token %lld, client %d on host%d: asked %s granted %s deadline %s downgraded %s "
           "told %s released %s kept %s\n",
           run->label, hold->name, modes[hold->mode], hold->fixed ? " (fixed lease)" : "",
           (long long)hold->token, hold->client, hold->host + 1, format_moment(run, hold->asked),
           format_moment(run, hold->granted), format_moment(run, hold->deadline),
           format_moment(run, hold->downgraded), format_moment(run, hold->told),
           format_moment(run, hold->released), format_moment(run, hold->kept_until));
}

static void print_finding(const struct run *run, enum violation violation, const struct finding *finding) {
    printf("%s: VIOLATION, %zu times: %s. One at %.3f s:\n", run->label, finding->count,
           violation_names[violation], run_seconds(run, finding->at));
    if (finding->other)
        print_hold(run, finding->other);
    if (finding->hold)
        print_hold(run, finding->hold);
    else
        printf("%s: host%d says: %s\n", run->label, finding->host + 1,
               host_status(run->world->hosts[finding->host]));
    for (const struct incident *incident = run->incidents; incident < run->incidents + run->incident_count;
         incident++)
        if (incident->began <= finding->at && incident->ended > finding->at - EXCERPT_SPAN)
            print_incident(run, incident);
}

static bool judge(struct run *run) {
    struct ledger *ledger = run->world->ledger;
    for (int i = 0; i < CLIENTS; i++)
        world_kill_client(run->world, i);
    struct history history = {.holds = ledger->holds,
                              .hold_count = ledger->hold_count,
                              .calms = run->calms,
                              .calm_count = run->calm_count,
                              .hosts = HOSTS,
                              .lease = LEASE,
                              .losses = run->losses,
                              .loss_count = run->loss_count,
                              .absences = run->absences,
                              .absence_count = run->absence_count};
    struct verdict verdict = history_check(&history);
    for (enum violation violation = 0; violation < VIOLATIONS; violation++)
        if (verdict.findings[violation].count)
            print_finding(run, violation, &verdict.findings[violation]);
    printf("%s: %d faults, %zu grants, %zu losses told in time, %zu keeps through a loss of data, "
           "slowest recovery %.1f s, %zu violations (%.0f s)\n",
           run->label, run->incident_count, verdict.grants, verdict.timely_notices, verdict.tested_keeps,
           (double)run->slowest_recovery / SEC, verdict.violations, run_seconds(run, rig_now()));
    return verdict.violations == 0;
}

bool torture_run(enum shape shape, const struct options *options) {
    struct run run = {.options = options,
                      .world = world_start(shape, options->seed, false),
                      .label = shape_names[shape],
                      .dice = dice_new(options->seed, shape)};
    signal(SIGPIPE, SIG_IGN); /* hiredis writes to links that a fault may have closed */
    run.began = rig_now();
    for (usec report_at = run.began + PROGRESS_EVERY; calm_down(&run); play_episode(&run)) {
        size_t grants = run.world->ledger->hold_count;
        if (run.incident_count >= options->faults && grants >= options->grants)
            break;
        if (rig_now() > report_at) {
            report_at += PROGRESS_EVERY;
            printf("%s: %d of %d faults, %zu of %zu grants\n", run.label, run.incident_count, options->faults,
                   grants, options->grants);
        }
    }
    bool passed = judge(&run);
    free(run.incidents);
    free(run.calms);
    free(run.losses);
    free(run.absences);
    return passed;
}
