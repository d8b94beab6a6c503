/* Locks on a Redis that is also a cache, and is always evicting its keys. */
#include "tests/bench/report.h"
#include "tests/bench/scenario.h"
#include "tests/bench/testbed.h"
#include "tests/support/filler.h"

#include <stdlib.h>

enum { CACHED_KEYS = 100000, KEYS_A_TICK = 100, HELD = 100 };
#define TICK (5 * MSEC)
#define TRYING (2 * SEC)
#define HOLDING (4 * SEC) /* with heartbeats alone, lockd's keys look the least used */

struct cache {
    struct filler filler;
    struct talk *client;
    int tries, refusals;
};

static void write_keys(struct cache *cache) {
    if (!filler_write(&cache->filler, KEYS_A_TICK))
        rig_fail("Redis has closed the cache's connection");
}

static double time_try_ms(struct cache *cache) {
    usec began = rig_now();
    talk_send(cache->client, "TRY new:%d", ++cache->tries);
    const char *reply = talk_read(cache->client, PATIENCE);
    double ms = (double)(rig_now() - began) / MSEC;
    if (!reply)
        rig_fail("a TRY was not answered");
    if (line_matches(reply, "OK"))
        talk_ask(cache->client, text("UNLOCK new:%d", cache->tries), "OK");
    else
        cache->refusals++;
    return ms;
}

/* Writes to the cache at a steady rate. If `times` is given, also tries a new name between the writes. */
static void run_cache(struct cache *cache, usec duration, struct samples *times) {
    for (usec tick = rig_now(), end = tick + duration; rig_now() < end; rig_sleep_until(tick += TICK)) {
        write_keys(cache);
        if (times)
            samples_add(times, time_try_ms(cache));
    }
}

static void measure_policy(const void *policy) {
    struct testbed *bed = testbed_start(2);
    struct cache cache = {.filler = {.link = redis_connect(bed->redis),
                                     .prefix = "cache:",
                                     .value_size = 100,
                                     .ttl_seconds = 3600},
                          .client = talk_open(bed->hosts[1]->socket)};
    take_names(bed->talks[0], "held:", HELD);
    while (cache.filler.written < CACHED_KEYS)
        write_keys(&cache);
    struct samples roomy = {0}, evicting = {0};
    run_cache(&cache, TRYING, &roomy);

    redis_do(bed->redis, "CONFIG SET maxmemory-policy %s", (const char *)policy);
    redis_do(bed->redis, "CONFIG SET maxmemory %s", redis_info(bed->redis, "used_memory"));
    run_cache(&cache, HOLDING, NULL);
    run_cache(&cache, TRYING, &evicting);
    long evicted = strtol(redis_info(bed->redis, "evicted_keys"), NULL, 10);
    if (!evicted)
        rig_fail("Redis evicted nothing");
    scenario_mishaps(
        text("refusals and losses, at %ld evictions a second", evicted / ((HOLDING + TRYING) / SEC)),
        cache.refusals + testbed_count_losses(bed));
    scenario_ratio("time for a grant: evicting / not", samples_take_median(&evicting),
                   samples_take_median(&roomy), " ms", SAME_COST);
    redisFree(cache.filler.link);
    testbed_kill(bed);
}

#define POLICY(name) "evict-" name, measure_policy, name

void eviction_run(const struct options *options) {
    static const struct scenario scenarios[] = {
        {POLICY("volatile-lru")},
        {POLICY("volatile-lfu")},
        {POLICY("volatile-ttl")},
        {POLICY("volatile-random")},
        {POLICY("allkeys-lru")},
        {POLICY("allkeys-lfu")},
        {0},
    };
    scenario_table("While Redis evicts other keys");
    scenarios_run(options, scenarios, 3);
}
