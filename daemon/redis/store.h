/* Keeps the core's leases in Redis: sends its batches, and brings it answers, hints and news of the link. */
#ifndef LOCKD_REDIS_STORE_H
#define LOCKD_REDIS_STORE_H

#include "daemon/base/histogram.h"
#include "daemon/redis/codec.h"
#include "daemon/redis/keep_file.h"
#include "daemon/redis/session_file.h"

struct store_counts {
    uint64_t received; /* answers to batches, and messages */
    uint64_t failures;
    uint64_t graces;             /* grace periods seen, first use apart */
    struct histogram round_trip; /* of answered batches */
};

/* Others may read `upstream` and `counts`, and set the two hooks. */
struct store {
    struct core *core;
    struct keys *keys;
    struct upstream *upstream;
    struct store_counts counts;
    size_t awaited;   /* operations under way that clients wait for */
    usec answered_at; /* when a batch last came back, or 0 */
    /* Gets the messages on the fleet's channel, and those on this host's that are no hints. */
    void (*on_message)(void *context, const char *channel, const char *payload);
    void *message_context;
    /* Gets the description of each hold that a dead host has left, and the bucket's clock. */
    void (*on_abandoned)(void *context, const char *name, char *description, int64_t clock);
    void *abandoned_context;

    struct codec codec;
    struct session_file session_file;
    struct keep_file keep_file;
    char **patterns;
    bool subscribed, muted, in_grace;
    enum failure_kind failures[BUCKETS_MAX]; /* of each bucket's last batch or link, until a batch succeeds */
    char *refusal;                           /* why this daemon may not use the namespace at all */
};

/* `conf` and `keys` must outlive the store. NULL, with the reason in `error`, for a bad TLS file.
 */
struct store *store_new(struct event_base *base, const struct conf *conf, struct keys *keys,
                        struct core *core, char *error, size_t error_size);
/* Fails the batches that are under way, so free it before the core. */
void store_free(struct store *store);

/* Sends the batches that the core has ready. */
void store_flush(struct store *store);
/* Saves what the next daemon should know. With `forget`, no holder can be at work, and its Redis is new. */
void store_save(struct store *store, bool forget);
/* The kind of failure behind the core's REASON_REDIS; FAILURE_NONE if Redis is merely late. */
enum failure_kind store_failure(const struct store *store);

#endif
