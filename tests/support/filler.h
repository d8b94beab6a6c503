/* Another application's cache, which keeps a Redis with `maxmemory` evicting. */
#ifndef LOCKD_TESTS_FILLER_H
#define LOCKD_TESTS_FILLER_H

#include "tests/support/redis.h"

enum { FILLER_VALUE_MAX = 1024 };

struct filler {
    redisContext *link;
    const char *prefix; /* in a Cluster, with a hash tag that the node serves */
    size_t value_size;
    int ttl_seconds;
    int written;
};

/* Writes this many new keys in one pipeline. Redis may refuse them. False if the link has broken. */
bool filler_write(struct filler *filler, int count);

#endif
