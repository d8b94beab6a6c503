/* A set of strings of bytes, kept as 64-bit hashes. */
#ifndef LOCKD_INSPECT_SEEN_H
#define LOCKD_INSPECT_SEEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SEEN_SHARDS = 256 };

/* Zeroed, it is empty. Give it a secret seed if users choose the strings. The shards grow one by one, so that
 * no call stalls the loop. */
struct seen {
    uint64_t seed;
    size_t count;
    struct seen_shard {
        uint64_t *hashes;
        uint32_t count, capacity;
    } shards[SEEN_SHARDS];
};

/* False if it was there already. */
bool seen_add(struct seen *seen, const void *bytes, size_t size);
void seen_destroy(struct seen *seen);

#endif
