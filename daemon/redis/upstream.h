/* Carries commands to the Redis primary that owns a slot, whatever the topology, and brings back
 * published messages. It knows nothing of locks, and never blocks. */
#ifndef LOCKD_REDIS_UPSTREAM_H
#define LOCKD_REDIS_UPSTREAM_H

#include "daemon/redis/net/failure.h"
#include "proto/terms.h"

#include <hiredis/hiredis.h>
#include <stdbool.h>

struct conf;
struct event_base;
struct upstream;

enum topology { TOPOLOGY_UNKNOWN, TOPOLOGY_SINGLE, TOPOLOGY_SENTINEL, TOPOLOGY_CLUSTER };

/* Hooks and reply handlers run from the event loop, never inside a call to this module. */
struct upstream_hooks {
    void *context;
    /* The topology, or what upstream_trouble() says of some slot, may have changed. */
    void (*changed)(void *context);
    /* Subscriptions are all in place (`cause` is NULL), or messages may be missed from now on. */
    void (*listening)(void *context, const char *cause);
    /* Both strings end in NUL. */
    void (*message)(void *context, const char *channel, const char *payload);
    /* The same for a copy of a message on `channel`, which may come before or after the message itself. */
    void (*copy)(void *context, const char *channel, const char *payload);
};

enum { SUBSCRIBED_SLOTS_MAX = 16 };

struct subscriptions {
    const char *channel;
    const char *const *patterns; /* ends in NULL */
    /* A Cluster's bus can hold a message back for 40 ms. So these slots' primaries send copies directly. */
    unsigned slots[SUBSCRIBED_SLOTS_MAX];
    size_t slot_count;
};

struct outcome {
    /* Never an error reply. NULL if the call failed: Redis may or may not have run it. */
    const redisReply *reply;
    const char *cause; /* a sentence for people, free of passwords, when `reply` is NULL */
    /* Up to this time, no daemon can have been using a successor of the server that replied. It is when the
     * latest poll was sent in which a majority of the sentinels, or of the Cluster's nodes, named it as this
     * slot's primary. For a single server, it is when the latest lookup began whose new connection led to it.
     * Over a Unix socket it is NEVER, which means no limit. */
    usec trusted_at;
    const char *doubt; /* for people: why a single server's `trusted_at` is falling behind; else NULL */
    enum failure_kind failure; /* the kind of `cause` or of `doubt`; FAILURE_NONE if both are NULL */
    /* If lockd's script refused this very call: why, in its own words. Else NULL. */
    const char *script_message;
};
typedef void outcome_handler(void *context, const struct outcome *outcome);

/* The outcome's cause, or one for a reply of the wrong shape. */
static inline const char *outcome_cause(const struct outcome *outcome) {
    return outcome->reply ? "Redis gave a reply that makes no sense" : outcome->cause;
}

/* The kind of outcome_cause(). */
static inline enum failure_kind outcome_failure(const struct outcome *outcome) {
    return outcome->reply ? FAILURE_OTHER : outcome->failure;
}

/* Copied during the call. `sizes` may be NULL if the words end in NUL. */
struct command {
    int count;
    const char **words;
    const size_t *sizes;
};

/* `conf` and the channel must outlive the upstream. Returns NULL, with the reason in `error`, for a bad TLS
 * file. */
struct upstream *upstream_new(struct event_base *base, const struct conf *conf,
                              const struct subscriptions *subscriptions, const struct upstream_hooks *hooks,
                              char *error, size_t error_size);
/* Fails every call that is under way, so that handlers can free their contexts. */
void upstream_free(struct upstream *upstream);

enum topology upstream_topology(const struct upstream *upstream);
/* NULL if this slot's primary is connected, else why not. "" until the first attempt has ended. */
const char *upstream_trouble(const struct upstream *upstream, unsigned slot);
/* The kind of that trouble; FAILURE_NONE if it is NULL or "". */
enum failure_kind upstream_failure(const struct upstream *upstream, unsigned slot);
/* The address in use for this slot, for display. */
const char *upstream_address(const struct upstream *upstream, unsigned slot);
/* How long the sentinels let a primary be silent before they replace it; 0 if unknown. */
usec upstream_down_after(const struct upstream *upstream);
/* How many sentinels or Cluster nodes there are, of which a majority must answer; 0 for a single server. */
size_t upstream_voter_count(const struct upstream *upstream);
/* Whether this is a single server that is reached by a host name, whose record may be stale. */
bool upstream_uses_dns(const struct upstream *upstream);
/* Asks who is primary now, so that later outcomes have a newer `trusted_at`. It starts one check in 20 ms at
 * most, and `changed` runs when that ends. With a single server, each check is a new connection. */
void upstream_verify(struct upstream *upstream);
/* The Cluster slot of a key. */
unsigned upstream_slot(const char *key, size_t size);

/* Writes at once, and runs the handler exactly once, within a bounded time. Redirections are followed,
 * so calls may run out of order; a call that Redis may have run is never sent again. */
void upstream_call(struct upstream *upstream, unsigned slot, const struct command *command,
                   outcome_handler *handler, void *context);
/* The same for a script, by its SHA-1, loading it when Redis lacks it. `source` is a static string, and
 * `arguments` holds `key_count` keys and then the rest. */
void upstream_script(struct upstream *upstream, unsigned slot, const char *source, int key_count,
                     const struct command *arguments, outcome_handler *handler, void *context);

#endif
