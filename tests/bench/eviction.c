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
    struct testbed *bed;
    struct filler filler;
    int tries, refusals;
    struct samples times_ms;
};

static void write_keys(struct cache *cache) {
    if (!filler_write(&cache->filler, KEYS_A_TICK))
        rig_fail("Redis has closed the cache's connection");
}

static struct cache start_cache(void) {
    struct cache cache = {.bed = testbed_start(2)};
    cache.filler = (struct filler){
        .link = redis_connect(cache.bed->redis), .prefix = "cache:", .value_size = 100, .ttl_seconds = 3600};
    take_names(cache.bed->talks[0], "held:", HELD);
    while (cache.filler.written < CACHED_KEYS)
        write_keys(&cache);
    return cache;
}

static void try_new_name(struct cache *cache) {
    struct talk *talk = cache->bed->talks[1];
    usec began = rig_now();
    talk_send(talk, "TRY new:%d", ++cache->tries);
    const char *reply = talk_read(talk, PATIENCE);
    samples_add(&cache->times_ms, (double)(rig_now() - began) / MSEC);
    if (!reply)
        rig_fail("a TRY was not answered");
    if (line_matches(reply, "OK"))
        talk_ask(talk, text("UNLOCK new:%d", cache->tries), "OK");
    else
        cache->refusals++;
}

/* Two caches get the same writes and requests in turn, and only one of them is short of room. */
static void measure_policy(const void *policy) {
    struct cache caches[] = {start_cache(), start_cache()}, *full = &caches[0], *roomy = &caches[1];
    struct redis *redis = full->bed->redis;
    redis_do(redis, "CONFIG SET maxmemory-policy %s", (const char *)policy);
    redis_do(redis, "CONFIG SET maxmemory %s", redis_info(redis, "used_memory"));
    usec began = rig_now();
    for (int turn = 0; rig_now() < began + HOLDING + TRYING; rig_sleep_until(began + ++turn * TICK / 2)) {
        write_keys(&caches[turn % 2]);
        if (rig_now() > began + HOLDING)
            try_new_name(&caches[turn % 2]);
    }
    long evicted = strtol(redis_info(redis, "evicted_keys"), NULL, 10);
    if (!evicted)
        rig_fail("Redis evicted nothing");
    scenario_mishaps(
        text("refusals and losses, at %ld evictions a second", evicted / ((HOLDING + TRYING) / SEC)),
        full->refusals + testbed_count_losses(full->bed));
    scenario_ratio("time for a grant: evicting / not", samples_take_median(&full->times_ms),
                   samples_take_median(&roomy->times_ms), " ms", 0);
    for (int i = 0; i < 2; i++) {
        redisFree(caches[i].filler.link);
        testbed_kill(caches[i].bed);
    }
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
