/* A set of names, kept as 64-bit hashes, to leave out the fields that HSCAN repeats. */
#ifndef LOCKD_INSPECT_SEEN_H
#define LOCKD_INSPECT_SEEN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { SEEN_SHARDS = 256 };

/* Zeroed but for a secret seed. The shards grow one by one, so that no call stalls the loop. */
struct seen {
    uint64_t seed;
    size_t count;
    struct seen_shard {
        uint64_t *hashes;
        uint32_t count, capacity;
    } shards[SEEN_SHARDS];
};

/* False if it was there already. */
bool seen_add(struct seen *seen, const char *name);
void seen_destroy(struct seen *seen);

#endif
