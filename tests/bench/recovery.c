/* Outages of Redis on the default lease: who keeps a lock, and how soon new ones are granted. */
#include "tests/bench/report.h"
#include "tests/bench/scenario.h"
#include "tests/bench/testbed.h"

#include <string.h>
#include <sys/param.h>

enum { NEW_NAMES = 64, OUTAGES_MAX = 5 }; /* enough names to meet each primary of a Cluster */
#define LEASE (30 * SEC)
#define LONGEST (2 * LEASE / 3)
#define FAILURE_TIMEOUT_MIN (500 * MSEC)
#define ELECTION (2 * SEC) /* the most that a failover is expected to add to its time-out */

/* A way for Redis to fail. The fault always hits the first node. */
struct failure {
    /* Starts a Redis on which this failure lasts about so long. */
    struct topology *(*start)(usec outage);
    void (*begin)(struct topology *redis);
    /* Returns as soon as Redis serves again, which should be at about this moment. */
    void (*end)(struct topology *redis, usec moment);
};

struct series {
    const struct failure *failure;
    int hosts, locks_a_host;
    double median_max, worst_max; /* in seconds, or 0 */
    int count;
    usec outages[OUTAGES_MAX];
};

static struct topology *start_single(usec outage) {
    (void)outage;
    struct topology *redis = rig_alloc(sizeof *redis);
    redis->nodes[redis->node_count++] = redis_start();
    redis->flags = words_join(WORDS("--redis", redis->nodes[0]->url), NULL);
    return redis;
}

static struct topology *start_relayed(usec outage) {
    struct topology *redis = start_single(outage);
    redis->nodes[0]->relay = relay_start(redis->nodes[0]->port);
    redis->flags = words_join(WORDS("--redis", redis->nodes[0]->relay->url), NULL);
    return redis;
}

static struct topology *start_sentinel(usec outage) {
    struct topology *redis = sentinel_start();
    int timeout_ms = (int)(MAX(outage - ELECTION, FAILURE_TIMEOUT_MIN) / MSEC);
    for (int i = 0; i < SENTINELS; i++)
        redis_do(redis->sentinels[i], "SENTINEL SET main down-after-milliseconds %d", timeout_ms);
    return redis;
}

/* A Cluster agrees on a failure within one and a half time-outs. */
static struct topology *start_cluster(usec outage) {
    struct topology *redis = cluster_start(.replicas = 1);
    int timeout_ms = (int)(MAX((outage - ELECTION) * 2 / 3, FAILURE_TIMEOUT_MIN) / MSEC);
    for (int i = 0; i < redis->node_count; i++)
        redis_do(redis->nodes[i], "CONFIG SET cluster-node-timeout %d", timeout_ms);
    return redis;
}

static void kill_primary(struct topology *redis) {
    redis_kill(redis->nodes[0]);
}

static void flush_primary(struct topology *redis) {
    redis_do(redis->nodes[0], "FLUSHALL");
}

static void freeze_primary(struct topology *redis) {
    child_signal(redis->nodes[0]->child, SIGSTOP);
}

static void cut_off_primary(struct topology *redis) {
    relay_hold(redis->nodes[0]->relay, RELAY_BOTH);
    relay_forget_links(redis->nodes[0]->relay);
}

static void restart_primary(struct topology *redis, usec moment) {
    rig_sleep_until(moment);
    redis_restart_empty(redis->nodes[0]);
}

static void thaw_primary(struct topology *redis, usec moment) {
    rig_sleep_until(moment);
    child_signal(redis->nodes[0]->child, SIGCONT);
}

static void reconnect_primary(struct topology *redis, usec moment) {
    rig_sleep_until(moment);
    relay_heal(redis->nodes[0]->relay);
}

/* The replica is a primary a little before the sentinels tell clients so. */
static void await_sentinels(struct topology *redis, usec moment) {
    rig_sleep_until(moment - 2 * ELECTION);
    WAIT_UNTIL(sentinel_primary(redis) == redis->nodes[1]);
}

static bool cluster_serves(struct topology *redis) {
    if (!redis_is_primary(redis->nodes[redis->node_count / 2]))
        return false;
    for (int i = 1; i < redis->node_count; i++)
        if (!strstr(redis_try(redis->nodes[i], "CLUSTER INFO"), "cluster_state:ok"))
            return false;
    return true;
}

static void await_cluster(struct topology *redis, usec moment) {
    rig_sleep((moment - rig_now()) / 2 - ELECTION);
    WAIT_UNTIL(cluster_serves(redis));
}

static const struct failure restart = {start_single, kill_primary, restart_primary},
                            flush = {start_single, flush_primary, NULL},
                            freeze = {start_single, freeze_primary, thaw_primary},
                            partition = {start_relayed, cut_off_primary, reconnect_primary},
                            sentinel = {start_sentinel, kill_primary, await_sentinels},
                            cluster = {start_cluster, kill_primary, await_cluster};

static void ask_for_new_names(struct talk *talk) {
    for (int i = 0; i < NEW_NAMES; i++)
        talk_send(talk, "@%d LOCK new:%d", i, i);
}

/* A recovery that takes a whole lease is a result too. */
static void await_new_names(struct talk *talk) {
    for (int granted = 0; granted < NEW_NAMES;) {
        const char *line = talk_read(talk, 2 * LEASE);
        if (!line || (line[0] != '*' && !strstr(line, " OK token=")))
            rig_fail("expected a grant after the outage, got \"%s\"", line ? line : "nothing");
        granted += line[0] != '*';
    }
}

/* Each host's lock must be confirmed anew, or it could yet be lost to this outage. */
static int count_losses(struct testbed *bed) {
    for (int i = 0; i < bed->size; i++) {
        struct talk *talk = bed->talks[i];
        for (usec deadline = rig_now() + LEASE;; rig_sleep(20 * MSEC)) {
            talk_send(talk, "CHECK held:%d:0", i);
            const char *line = talk_read(talk, PATIENCE);
            if (!line || rig_now() > deadline)
                rig_fail("%s neither confirms nor loses its lock", bed->hosts[i]->name);
            if (!line_matches(line, "OK"))
                return testbed_count_losses(bed) + 1;
            if (line_integer(line, "valid_ms") * MSEC > LONGEST)
                break;
        }
    }
    return testbed_count_losses(bed);
}

static void kill_all(struct topology *redis, struct testbed *bed) {
    for (int i = 0; i < redis->node_count; i++)
        redis_kill(redis->nodes[i]);
    for (int i = 0; i < SENTINELS && redis->sentinels[i]; i++)
        redis_kill(redis->sentinels[i]);
    testbed_kill(bed);
}

struct result {
    usec outage, recovery;
    int losses;
};

static struct result measure_outage(const struct series *series, usec outage) {
    const struct failure *failure = series->failure;
    struct topology *redis = failure->start(outage);
    struct testbed *bed = testbed_start_with(redis->flags, series->hosts);
    for (int i = 0; i < bed->size; i++)
        take_names(bed->talks[i], text("held:%d:", i), series->locks_a_host);
    struct talk *newcomer = talk_open(bed->hosts[0]->socket);
    rig_sleep(SEC + rig_now() % (SEC / 2)); /* to any point between two heartbeats */

    usec began = rig_now();
    failure->begin(redis);
    ask_for_new_names(newcomer);
    if (failure->end)
        failure->end(redis, began + outage);
    usec serving = rig_now();
    await_new_names(newcomer);
    struct result result = {.outage = serving - began, .recovery = rig_now() - serving};
    result.losses = count_losses(bed);
    kill_all(redis, bed);
    return result;
}

static void report_seconds(const char *what, double seconds, double most) {
    scenario_figure(what, text("%.3f s", seconds), most ? target_at_most(seconds, most, " s") : "");
}

static void measure_series(const void *parameters) {
    const struct series *series = parameters;
    struct samples recoveries = {0};
    usec longest = 0;
    int losses = 0;
    for (int i = 0; i < series->count; i++) {
        struct result result = measure_outage(series, series->outages[i]);
        samples_add(&recoveries, (double)result.recovery / SEC);
        longest = MAX(longest, result.outage);
        losses += result.losses;
    }
    double worst = samples_quantile(&recoveries, 1), median = samples_take_median(&recoveries);
    if (series->median_max)
        report_seconds(text("from Redis serving to new grants: median of %d", series->count), median,
                       series->median_max);
    report_seconds(series->count > 1 ? text("from Redis serving to new grants: worst of %d", series->count)
                                     : "from Redis serving to new grants",
                   worst, series->worst_max);
    scenario_mishaps(text("locks lost, with Redis away for up to %.1f s", (double)longest / SEC), losses);
}

#define SMALL_FLEET HOSTS, 100
#define SERIES(...)                                                                                          \
    measure_series, &(const struct series) {                                                                 \
        __VA_ARGS__                                                                                          \
    }
#define RISING_OUTAGES                                                                                       \
    0.6, 1, 5, {                                                                                             \
        0, SEC, 3 * SEC, 7 * SEC, LONGEST                                                                    \
    }

void recovery_run(const struct options *options) {
    const struct scenario waiting[] = {
        {"recovery-flush", SERIES(&flush, SMALL_FLEET, 0.6, 1, 5, {0})},
        {"recovery-restart", SERIES(&restart, SMALL_FLEET, RISING_OUTAGES)},
        {"recovery-sentinel", SERIES(&sentinel, SMALL_FLEET, RISING_OUTAGES)},
        {"recovery-cluster", SERIES(&cluster, SMALL_FLEET, RISING_OUTAGES)},
        {"outage-freeze", SERIES(&freeze, SMALL_FLEET, 0, 1, 1, {LONGEST})},
        {"outage-partition", SERIES(&partition, SMALL_FLEET, 0, 1, 1, {LONGEST})},
        {0},
    };
    const struct scenario busy[] = {
        {"recovery-200-hosts-100k", SERIES(&restart, 200, 500, 0, 2, 2, {0, LONGEST})},
        {"recovery-500-hosts", SERIES(&restart, 500, 1, 0, 0, 1, {0})},
        {0},
    };
    scenario_table("Outages, on the default lease");
    scenarios_run(options, waiting, 6);
    scenarios_run(options, busy, 1);
}
