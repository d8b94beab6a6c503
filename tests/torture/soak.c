/* The soak run: clients churn through names and connections, and what the daemons use must stay flat. */
#include "tests/torture/runs.h"

#include <stdio.h>
#include <string.h>

enum { SAMPLES = 60, LINES = 20 };
enum gauge {
    GAUGE_MEMORY,
    GAUGE_DESCRIPTORS,
    GAUGE_STATE,
    GAUGE_KEYS,
    GAUGE_FIELDS,
    GAUGE_REDIS_MEMORY,
    GAUGES
};

/* The slack covers what comes and goes with the clients. */
static const struct {
    const char *name;
    int64_t slack;
} gauges[GAUGES] = {
    [GAUGE_MEMORY] = {"KiB resident in the daemons", 256 * HOSTS},
    [GAUGE_DESCRIPTORS] = {"descriptors in the daemons", 2 * HOSTS},
    [GAUGE_STATE] = {"KiB in the daemons' state_dir", 64 * HOSTS},
    [GAUGE_KEYS] = {"keys in Redis", 0},
    [GAUGE_FIELDS] = {"fields in Redis", 4 * CLIENTS},
    [GAUGE_REDIS_MEMORY] = {"KiB used by Redis", 1024},
};

static int64_t folder_kib(const char *path) {
    struct child *du = child_start("du", "-sk", path);
    int64_t kib = strtoll(child_finish(du).out, NULL, 10);
    child_discard(du);
    return kib;
}

static int64_t count_fields(struct redis *primary) {
    int64_t fields = 0;
    char *keys = text("%s", redis_do(primary, "KEYS lockd:*:state")), *rest;
    for (char *key = strtok_r(keys, "\n", &rest); key; key = strtok_r(NULL, "\n", &rest))
        fields += redis_number(primary, "HLEN %s", key);
    return fields;
}

static void take_sample(struct world *world, int64_t sample[GAUGES]) {
    for (int i = 0; i < HOSTS; i++) {
        sample[GAUGE_MEMORY] += process_status(world->hosts[i]->child->pid, "VmRSS");
        sample[GAUGE_DESCRIPTORS] += process_descriptors(world->hosts[i]->child->pid);
        sample[GAUGE_STATE] += folder_kib(world->hosts[i]->state_dir);
    }
    for (int i = 0; i < world->redis->node_count; i++) {
        struct redis *node = world->redis->nodes[i];
        sample[GAUGE_KEYS] += redis_number(node, "DBSIZE");
        sample[GAUGE_FIELDS] += redis_is_primary(node) ? count_fields(node) : 0;
        sample[GAUGE_REDIS_MEMORY] += strtoll(redis_info(node, "used_memory"), NULL, 10) / 1024;
    }
}

/* Stirs up the paths that clients alone would not reach, but restarts no daemon. */
static void churn(struct world *world, struct dice *dice) {
    int client = dice_below(dice, CLIENTS);
    world_kill_client(world, client);
    world_start_client(world, client);
    struct redis *node = world->redis->nodes[dice_below(dice, world->redis->node_count)];
    if (world->shape == SHAPE_SINGLE)
        node = world->endpoint;
    if (dice_one_in(dice, 10))
        redis_do(node, "CLIENT KILL TYPE %s", dice_one_in(dice, 2) ? "normal" : "pubsub");
    if (dice_one_in(dice, 10))
        redis_do(node, "SCRIPT FLUSH");
    const char *const *queries = WORDS("list", "status", "metrics");
    struct child *query = ctl_start(world->hosts[client % HOSTS], queries[dice_below(dice, 3)]);
    child_finish(query);
    child_discard(query);
}

static int64_t mean(int64_t samples[SAMPLES][GAUGES], enum gauge gauge, int first, int end) {
    int64_t sum = 0;
    for (int i = first; i < end; i++)
        sum += samples[i][gauge];
    return sum / (end - first);
}

bool soak_run(enum shape shape, const struct options *options) {
    struct world *world = world_start(shape, options->seed, true);
    struct dice dice = dice_new(options->seed, shape);
    int64_t samples[SAMPLES][GAUGES] = {0};
    usec began = rig_now();
    for (int i = 0; i < SAMPLES; i++) {
        while (rig_now() < began + options->soak * (i + 1) / SAMPLES) {
            churn(world, &dice);
            rig_sleep(250 * MSEC);
        }
        if (!world_await_grants(world))
            rig_fail("a daemon has stopped granting");
        world_expect_alive(world);
        take_sample(world, samples[i]);
        if ((i + 1) % (SAMPLES / LINES) == 0)
            printf("%s: %4d s, %zu grants: %lld KiB, %lld descriptors, %lld fields\n", shape_names[shape],
                   (int)((rig_now() - began) / SEC), (size_t)world->ledger->hold_count,
                   (long long)samples[i][GAUGE_MEMORY], (long long)samples[i][GAUGE_DESCRIPTORS],
                   (long long)samples[i][GAUGE_FIELDS]);
    }
    /* The first quarter is for warming up. */
    bool flat = true;
    for (enum gauge gauge = 0; gauge < GAUGES; gauge++) {
        int64_t early = mean(samples, gauge, SAMPLES / 4, SAMPLES / 2);
        int64_t late = mean(samples, gauge, SAMPLES * 3 / 4, SAMPLES);
        bool grew = late > early + gauges[gauge].slack;
        printf("%s: %s: %lld in the second quarter, %lld in the last: %s\n", shape_names[shape],
               gauges[gauge].name, (long long)early, (long long)late, grew ? "GROWING" : "flat");
        flat &= !grew;
    }
    return flat;
}
