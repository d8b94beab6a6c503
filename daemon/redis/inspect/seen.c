/* A set of strings of bytes, kept as 64-bit hashes. */
#include "daemon/redis/inspect/seen.h"

#include "daemon/base/memory.h"

#include <xxhash.h>

/* The slot that has this hash, or the empty one where it belongs. */
static uint64_t *slot_of(const struct seen_shard *shard, uint64_t hash) {
    size_t index = hash / SEEN_SHARDS % shard->capacity;
    while (shard->hashes[index] && shard->hashes[index] != hash)
        index = (index + 1) % shard->capacity;
    return &shard->hashes[index];
}

static void shard_grow(struct seen_shard *shard) {
    struct seen_shard old = *shard;
    shard->capacity = 2 * old.capacity + 8;
    shard->hashes = memory_new(shard->capacity * sizeof *shard->hashes);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.hashes[i])
            *slot_of(shard, old.hashes[i]) = old.hashes[i];
    free(old.hashes);
}

bool seen_add(struct seen *seen, const void *bytes, size_t size) {
    uint64_t hash = XXH3_64bits_withSeed(bytes, size, seen->seed) | UINT64_C(1) << 63;
    struct seen_shard *shard = &seen->shards[hash % SEEN_SHARDS];
    if (shard->count >= shard->capacity / 4 * 3)
        shard_grow(shard);
    uint64_t *slot = slot_of(shard, hash);
    if (*slot)
        return false;
    *slot = hash;
    shard->count++;
    seen->count++;
    return true;
}

void seen_destroy(struct seen *seen) {
    for (size_t i = 0; i < SEEN_SHARDS; i++)
        free(seen->shards[i].hashes);
}
