/* What large fleets cost Redis, while they wait and while they take turns. */
#include "daemon/base/memory.h"
#include "tests/bench/contest.h"
#include "tests/bench/report.h"
#include "tests/bench/scenario.h"

enum { FEW_HOSTS = 10, MANY_HOSTS = 200, WAITED_NAMES = 1000, CONTEST_RUNS = 3 };
#define IDLE_WINDOW (3 * SEC)
#define WAITING_WINDOW (10 * SEC)
#define STALL (5 * SEC)
#define CALM_MARGIN 0.05 /* of a core, above the idle load */

static void queue_everywhere(const struct testbed *bed) {
    take_names(bed->talks[0], "wanted:", WAITED_NAMES);
    char *lines = memory_new(WAITED_NAMES * 32), *end = lines;
    for (int i = 0; i < WAITED_NAMES; i++)
        end += sprintf(end, "@%d LOCK wanted:%d\n", i, i);
    for (int i = 1; i < bed->size; i++)
        talk_write(bed->talks[i], lines, (size_t)(end - lines));
    free(lines);

    struct talk *observer = talk_open(bed->hosts[0]->socket);
    usec deadline = rig_now() + 3 * PATIENCE;
    for (int64_t queued = 0; queued < (bed->size - 1) * WAITED_NAMES; rig_sleep(SEC)) {
        if (rig_now() > deadline)
            rig_fail("only %lld requests have joined the queues", (long long)queued);
        queued = list_locks(observer, "wanted:").waiters;
    }
}

/* Redis is calm from the moment after which no half second has had more than the margin above idle. */
static void report_time_to_calm(const struct testbed *bed, const char *event, double idle) {
    enum { STEPS = 50, SPAN = 5 };
    const usec step = 100 * MSEC;
    double loads[STEPS];
    for (int i = 0; i < STEPS; i++)
        loads[i] = testbed_redis_load(bed, step);
    int calm_from = 0;
    for (int first = 0; first + SPAN <= STEPS; first++) {
        double sum = 0;
        for (int i = first; i < first + SPAN; i++)
            sum += loads[i];
        if (sum / SPAN > idle + CALM_MARGIN)
            calm_from = first + 1;
    }
    double seconds = (double)(calm_from * step) / SEC;
    scenario_figure(text("Redis is calm again after %s", event),
                    text("%s%.1f s", calm_from + SPAN > STEPS ? "over " : "", seconds),
                    target_at_most(seconds, 2, " s"));
}

static void measure_waiting(const void *unused) {
    (void)unused;
    struct testbed *bed = testbed_start(MANY_HOSTS);
    testbed_reserve_core(bed);
    rig_sleep(SEC);
    double idle = testbed_redis_load(bed, IDLE_WINDOW);
    queue_everywhere(bed);
    scenario_ratio("Redis CPU: all wait on 1,000 names / idle", 100 * testbed_redis_load(bed, WAITING_WINDOW),
                   100 * idle, "%", SAME_COST);

    redis_do(bed->redis, "CLIENT KILL TYPE pubsub");
    redis_do(bed->redis, "CLIENT KILL TYPE normal");
    report_time_to_calm(bed, "CLIENT KILL", idle);
    testbed_report_longest_script(bed); /* before the stall, which may catch a script half done */

    child_signal(bed->redis->child, SIGSTOP);
    rig_sleep(STALL);
    child_signal(bed->redis->child, SIGCONT);
    report_time_to_calm(bed, text("a stall of %d s", (int)(STALL / SEC)), idle);
    scenario_mishaps("locks lost", testbed_count_losses(bed));
    testbed_kill(bed);
}

struct comparison {
    int hosts;
    struct contest contest;
};

/* A fleet's heartbeats cost the same whether or not it takes locks, so the target is for the cost beyond. */
static void measure_grants(const void *parameters) {
    const struct comparison *comparison = parameters;
    struct side {
        struct testbed *bed;
        double idle;
        struct samples rate, gross_us, net_us, scripts;
    } sides[] = {{.bed = testbed_start(comparison->hosts)}, {.bed = testbed_start(FEW_HOSTS)}};
    struct side *many = &sides[0], *few = &sides[1];
    rig_sleep(SEC / 2);
    many->idle = testbed_redis_load(many->bed, SEC);
    few->idle = testbed_redis_load(few->bed, SEC);
    for (int turn = 0; turn < 2 * CONTEST_RUNS; turn++) {
        struct side *side = &sides[turn % 2];
        struct contest_result result = contest_run(side->bed, &comparison->contest);
        samples_add(&side->rate, result.grants_per_sec);
        samples_add(&side->scripts, result.scripts_per_sec / result.grants_per_sec);
        samples_add(&side->gross_us, result.redis_load * SEC / result.grants_per_sec);
        samples_add(&side->net_us, (result.redis_load - side->idle) * SEC / result.grants_per_sec);
    }
    const char *sizes = text("%d / %d hosts", comparison->hosts, FEW_HOSTS);
    scenario_ratio(text("Redis CPU a grant beyond idle: %s", sizes), samples_take_median(&many->net_us),
                   samples_take_median(&few->net_us), " µs", SAME_COST);
    scenario_ratio("the same with the idle load", samples_take_median(&many->gross_us),
                   samples_take_median(&few->gross_us), " µs", 0);
    scenario_ratio("scripts a grant, heartbeats included", samples_take_median(&many->scripts),
                   samples_take_median(&few->scripts), "", 0);
    scenario_ratio(text("grants a second: %s", sizes), samples_take_median(&many->rate),
                   samples_take_median(&few->rate), "", 0);
    testbed_kill(many->bed);
    testbed_kill(few->bed);
}

static void measure_places(const void *unused) {
    (void)unused;
    static const struct contest contest = {
        .workers_a_host = 20, .limit = 200, .hold = 200 * MSEC, .warm_up = SEC, .duration = 3 * SEC};
    struct testbed *bed = testbed_start(50);
    double in_use = contest_run(bed, &contest).mean_holders;
    scenario_figure("of 200 places, in use by 1,000 workers", text("%.1f", in_use),
                    target_at_least(in_use, 0.95 * contest.limit, ""));
    testbed_kill(bed);
}

#define TURNS .workers_a_host = 1, .hold = MSEC, .warm_up = 300 * MSEC, .duration = SEC
static const struct comparison exclusive = {MANY_HOSTS, {TURNS}},
                               semaphore = {MANY_HOSTS, {TURNS, .limit = 4}},
                               readers = {MANY_HOSTS, {TURNS, .write_every = 10}}, largest = {500, {TURNS}};

void fleets_run(const struct options *options) {
    static const struct scenario scenarios[] = {
        {"fleet-200-waiting", measure_waiting, NULL},
        {"fleet-200-exclusive", measure_grants, &exclusive},
        {"fleet-200-semaphore", measure_grants, &semaphore},
        {"fleet-200-readers", measure_grants, &readers},
        {"fleet-500-exclusive", measure_grants, &largest},
        {"fleet-50-places", measure_places, NULL},
        {0},
    };
    scenario_table("Large fleets");
    scenarios_run(options, scenarios, 1);
}
