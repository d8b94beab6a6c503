/* Faults of Redis's memory: it is full, or evicts keys to make room. */
#include "daemon/base/memory.h"
#include "tests/support/filler.h"
#include "tests/torture/fault.h"

enum { CACHE_SIZE = 4 << 20, KEYS_A_BURST = 50 };

static void limit_memory(struct redis *node, const char *policy, long long bytes) {
    redis_do(node, "CONFIG SET maxmemory-policy %s", policy);
    redis_do(node, "CONFIG SET maxmemory %lld", bytes);
}

static void free_memory(struct incident *incident) {
    redis_do(incident->node, "CONFIG SET maxmemory 0");
    redis_try(incident->node, "CONFIG REWRITE"); /* a sentinel may have had it save the limit */
    if (dice_one_in(&incident->dice, 2))
        redis_do(incident->node, "CONFIG RESETSTAT"); /* which hides that anything was evicted */
}

static void fill_memory(struct incident *incident) {
    limit_memory(incident->node, "noeviction", 1);
}

static void evict_all_keys(struct incident *incident) {
    limit_memory(incident->node, "allkeys-random", 1);
}

/* A TTL makes this key the only one that the policy can choose. */
static void evict_one_key(struct incident *incident) {
    redis_try(incident->node, "EXPIRE %s 86400", redis_faults_pick_key(incident->node, &incident->dice));
    limit_memory(incident->node, "volatile-random", 1);
}

static const char *cache_prefix(const struct incident *incident) {
    struct topology *redis = incident->world->redis;
    const char *prefix = "cache:";
    for (int tag = 0; incident->world->shape == SHAPE_CLUSTER && tag < 100; tag++) {
        prefix = text("cache:{%d}:", tag);
        if (cluster_owner(redis, cluster_slot(redis, prefix)) == incident->node)
            break;
    }
    return prefix;
}

static void run_cache(struct incident *incident, const char *policy) {
    struct filler filler = {.link = redis_connect(incident->node),
                            .prefix = cache_prefix(incident),
                            .value_size = FILLER_VALUE_MAX,
                            .ttl_seconds = 3};
    limit_memory(incident->node, policy,
                 strtoll(redis_info(incident->node, "used_memory"), NULL, 10) + CACHE_SIZE);
    usec end = rig_now() + LEASE + dice_below(&incident->dice, LEASE);
    while (rig_now() < end && filler_write(&filler, KEYS_A_BURST))
        rig_sleep(4 * MSEC);
    redisFree(filler.link);
}

static void evict_volatile_keys(struct incident *incident) {
    static const char *const policies[] = {"volatile-lru", "volatile-lfu", "volatile-ttl", "volatile-random"};
    run_cache(incident, policies[dice_below(&incident->dice, COUNT_OF(policies))]);
}

static void evict_any_keys(struct incident *incident) {
    static const char *const policies[] = {"allkeys-lru", "allkeys-lfu", "allkeys-random"};
    run_cache(incident, policies[dice_below(&incident->dice, COUNT_OF(policies))]);
}

const struct fault eviction_faults[] = {
    {FAULT("fill Redis's memory", ON_ALL, LEASE, fill_memory, free_memory)},
    {FAULT("evict a cache's keys steadily", ON_ALL, 0, evict_volatile_keys, free_memory)},
    {FAULT("evict any keys steadily", ON_ALL, 0, evict_any_keys, free_memory), LOSES_DATA},
    {FAULT("evict one of lockd's keys", ON_ALL, LEASE / 10, evict_one_key, free_memory), LOSES_DATA},
    {FAULT("evict all keys", ON_ALL, LEASE / 10, evict_all_keys, free_memory), LOSES_DATA},
    {0},
};
