/* Mirrors the leases of names shared with Redisson into the keys that Redisson's clients use. */
#ifndef LOCKD_REDIS_REDISSON_H
#define LOCKD_REDIS_REDISSON_H

#include "daemon/core/batches.h"
#include "daemon/redis/keys.h"
#include "daemon/redis/upstream.h"

/* The patterns to subscribe to for these prefixes (or NULL), ending in NULL. Free each, and the array. */
char **redisson_patterns(char *const *prefixes);
/* Passes a release by a Redisson client to the core. False if the channel is not Redisson's. */
bool redisson_hint(struct core *core, const char *channel, usec now);

extern const char redisson_script[];

/* The words for that script, of which the first is the key. */
struct redisson_call {
    const char *words[6];
    char number[24], ttl[24], channel[NAME_SIZE_MAX + 32];
};

/* False if the answered operation needs no call. */
bool redisson_prepare(struct redisson_call *call, const struct keys *keys, const struct batch *batch,
                      const struct op *op);
/* Amends the result by what the script has returned. With `poll`, Redisson's releases cannot be heard. */
void redisson_apply(struct op *op, long long answer, bool poll);

/* Follows up an answered batch, and amends the results of its Redisson names: a grant counts only with
 * Redisson's key. Calls `done` once, at once if there are no such names. */
void redisson_batch(struct upstream *upstream, const struct keys *keys, struct batch *batch,
                    void (*done)(void *context), void *context);

#endif
