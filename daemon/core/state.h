/* The core's own state, and a map of this folder. Only core.h, batches.h, saved.h and format1.h are public.
 *
 * A client's `request` makes a `claim` on the `lock` of each name that it asks for. The lock has this host's
 * `lease` on the name, and belongs to a `bucket`, which has the `session` with Redis.
 *
 * These structs point at each other, but calls go one way. A file calls only those below it here, or to its
 * left:
 *
 *   commands, client, link, batches, blocked, load, core   the public functions
 *   changes                                                applies the rules to whatever has changed
 *   loss, queue, resume, acquire, holder, op               the rules that decide on changes
 *   lock, keep, view, request, claim, answer               the objects, and single changes to them
 *   timers, usage, save, bucket, trouble                   tools */
#ifndef LOCKD_CORE_STATE_H
#define LOCKD_CORE_STATE_H

#include "daemon/base/memory.h"
#include "daemon/core/bucket.h"
#include "daemon/core/saved.h"
#include "daemon/core/timers.h"
#include "daemon/core/usage.h"
#include "daemon/lease/linger.h"

#include <assert.h>
#include <sys/param.h>

/* A client with more requests than this under way counts as background work, and yields to the others. */
enum { REQUESTS_FEW = 64 };

struct client {
    struct table_node node;  /* in core->secrets, if it has a session */
    LIST_ENTRY(client) link; /* in core->clients or core->leavers */
    TAILQ_ENTRY(client) away_link;
    void *conn;        /* NULL while it is away or leaving */
    char *secret;      /* of its session, or NULL */
    uint32_t slot;     /* for sink.probe(), or 0 */
    usec away_until;   /* when all that it was promised has run out; 0 unless it is away */
    bool resuming;     /* it has come back, and may repeat requests that were done */
    char *job, *under; /* as JOB gave them, or NULL */
    int exit;          /* of its job, or -1 */
    struct usage *usage;
    struct peer peer;
    LIST_HEAD(, claim) claims;
    LIST_HEAD(, request) requests;
    uint32_t request_count;
    uint32_t number; /* among the connections of an upgrade */
};

struct core {
    struct core_config config;
    struct core_sink sink;
    struct table locks, claims, keeps, tags, secrets; /* the last two hold requests and clients */
    struct timers timers;
    LIST_HEAD(, usage) usages;
    LIST_HEAD(, client) clients, leavers; /* a leaver has disconnected, and still has claims to free */
    TAILQ_HEAD(, client) away;            /* in the order in which they are next probed */
    usec probe_at;
    TAILQ_HEAD(, claim) holders, waiters; /* of all names, oldest first */
    struct lock *touched;                 /* these two are the work of core_process_changes() */
    TAILQ_HEAD(, request) woken;
    struct bucket buckets[BUCKETS_MAX];
    unsigned bucket_count;
    usec buckets_expire_at; /* the earliest session_next_expiry() */
    int64_t batch_number;   /* of the last batch */
    bool listening;         /* published hints can arrive */
    bool stopping;          /* only clients with a session are served */
    bool ending_sessions;   /* it is stopping with no holder left, so it gives up its sessions in Redis */
    size_t awaited_holders; /* claims with `awaited` set */
    uint32_t request_count;
    struct core_counts counts;
    char trouble[TROUBLE_SIZE]; /* the buffer for bucket_trouble() */
    hold_end_handler *on_hold_end;
    void *hold_end_context;
    struct recorder journal;
    struct ledger ledger;
    struct linger linger;
    size_t lock_counts[BUCKETS_MAX]; /* by `lock->bucket` */
};

static inline unsigned bucket_index(const struct core *core, const struct bucket *bucket) {
    return (unsigned)(bucket - core->buckets);
}

#endif
