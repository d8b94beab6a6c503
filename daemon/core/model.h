/* The core's objects, and the calls that its files share. Private to daemon/core. */
#ifndef LOCKD_CORE_MODEL_H
#define LOCKD_CORE_MODEL_H

#include "daemon/base/memory.h"
#include "daemon/base/table.h"
#include "daemon/core/batch.h"
#include "daemon/core/timers.h"

#include <sys/param.h>

/* How long an idle lease is kept. */
#define LINGER (30 * MSEC)
/* How old Redis's last word on a lease may be for a local grant. A busy lease is refreshed at half of it. */
#define FRESH (100 * MSEC)
/* A hold this old makes its lease strict, and a change of holders is published within this time. */
#define SETTLE (100 * MSEC)
/* How long a host serves its own waiters ahead of older ones elsewhere. */
#define TURN (4 * MSEC)
/* How long after an operation Redis may still hand its want over; as in op.lua. */
#define OFFER_SPAN (100 * MSEC)

#define LOST_MESSAGE "the lock was lost; UNLOCK it before you ask again"
#define LIMIT_MESSAGE "the present holders of that lock use another limit"

/* A client with more requests than this under way works in bulk, and yields to the others. */
enum { REQUESTS_FEW = 64 };

TAILQ_HEAD(claim_list, claim);
TAILQ_HEAD(lock_list, lock);

struct user {
    LIST_ENTRY(user) link;
    uint32_t uid, clients, claims, requests;
};

struct client {
    LIST_ENTRY(client) link;
    void *conn; /* NULL once it has gone, while its claims are still being released */
    struct user *user;
    struct peer peer;
    LIST_HEAD(, claim) claims;
    LIST_HEAD(, request) requests;
    uint32_t request_count;
    uint32_t number; /* in a snapshot */
};

/*  UNASKED -> WAITING -> HELD -> STOPPING -> LOST
 *     ^        |  ^       |
 *     |        v  |       |   Until its request is answered, a claim can fall back from WAITING or HELD.
 *     +------- REFUSED <--+   HELD and STOPPING take up a place. A claim in any state may be freed. */
enum claim_state { CLAIM_UNASKED, CLAIM_REFUSED, CLAIM_WAITING, CLAIM_HELD, CLAIM_STOPPING, CLAIM_LOST };

/* Ties one owner on one connection to one name. */
struct claim {
    struct table_node node;
    struct timer ends; /* when it gives up its place by itself */
    struct lock *lock;
    struct client *client;
    struct request *request;  /* the LOCK that is taking or re-entering it */
    TAILQ_ENTRY(claim) queue; /* among the lock's holders or waiters */
    LIST_ENTRY(claim) link;   /* among the client's claims */
    usec since;
    uint64_t token;
    uint32_t count; /* entries that the client has been told of */
    uint32_t limit;
    enum mode mode : 8;
    enum claim_state state : 8;
    bool hasty : 1;     /* waits only for a verdict */
    bool announced : 1; /* watchers know that it waits */
    bool credited : 1;  /* Redis granted it on its own terms */
    char text[];        /* the owner, then the note */
};

enum request_kind { REQUEST_LOCK, REQUEST_UNLOCK, REQUEST_EXTEND, REQUEST_DOWNGRADE };

/* One name of a request. A LOCK has a claim on it; the other kinds wait for Redis to hear of a change. */
struct part {
    struct request *request;
    struct claim *claim;
    struct lock *lock;
    LIST_ENTRY(part) link;
    uint8_t position; /* in the order asked; parts are sorted by name */
    bool sent, done;
};

struct request {
    struct table_node node; /* by client and tag, for a tagged LOCK */
    /* A list of those with the same client and tag. Only its head is in the table, to keep chains short. */
    struct request *previous_twin, *next_twin;
    struct timer deadline;
    struct client *client;
    LIST_ENTRY(request) link;
    TAILQ_ENTRY(request) moved; /* in core->moved while `is_moved` */
    enum request_kind kind;
    bool is_moved;
    bool hasty; /* it may not wait, or not any longer */
    enum error_code error;
    char *message; /* goes with `error` */
    usec arrival, lease, keep;
    uint32_t count; /* an UNLOCK's answer */
    const char *tag, *owner;
    size_t part_count;
    struct part parts[];
};

/* Why a lock needs Redis. Every batch has room for each, so that none can starve another. */
enum urgency { URGENCY_RENEW, URGENCY_ASK, URGENCY_TIDY, URGENCY_NONE };

/* What a lock needs only while somebody, here or elsewhere, waits on it. Locks that are simply held share one
 * that is empty and read-only: lock_touch() gives a lock its own, and lock_settle() takes it away. */
struct contest {
    struct claim_list waiters;
    uint32_t waiter_count, hasty_count;
    LIST_HEAD(, part) parts;
    struct keep *keeps;
    uint64_t offer; /* the batch whose want Redis may hand over, or 0 */
    usec turn_until;
    usec rival_since; /* arrival of the first waiter blocked on another host, or NEVER */
    usec recheck_at;
    usec asked_at;  /* when the last operation or peek was sent */
    uint32_t peeks; /* under way */
    struct lock *next_touched;
};

/* A name that this host has to do with: its local holders and waiters, and the lease behind them. */
struct lock {
    struct table_node node;
    struct timer timer;
    TAILQ_ENTRY(lock) queue; /* in its bucket's queue for `urgency` */
    struct claim_list holders;
    struct contest *contest;
    uint32_t claim_count, holder_count;

    uint32_t places, limit; /* leased; one place serves any number of readers */
    uint64_t lease_token;   /* the lease's identity in Redis */
    uint64_t token;         /* the last one granted */
    uint64_t token_limit;   /* Redis has reserved the tokens up to here */
    usec confirmed_at;      /* when the last operation that Redis answered was sent */
    usec valid_until;
    usec linger_until;
    usec describe_at; /* NEVER if Redis's list of holders is current */
    usec forget_at;   /* when all that this host may have in Redis has expired */

    uint16_t name_size;
    uint8_t spread; /* its bucket, out of BUCKETS_MAX */
    enum mode mode : 8;
    enum verdict verdict : 8;
    enum urgency urgency : 8;
    bool touched : 1;
    bool in_flight : 1;
    bool dirty : 1;    /* Redis's entry may differ from what this host would send */
    bool strict : 1;   /* Redis may have the lease down as strict */
    bool shrunk : 1;   /* a place or a keep was given up, and Redis has not been told */
    bool alone : 1;    /* OP_RENEW would do */
    bool brief : 1;    /* the last TTL was shorter than the lease setting */
    bool reused : 1;   /* granted locally since the last operation */
    bool recalled : 1; /* a recall came since the last operation was sent */
    bool warned : 1;   /* holders that outlast `valid_until` have been told */
    bool redisson : 1;
    char name[];
};

/* Names that share a marker and a Redis slot, and so a batch. */
struct bucket {
    struct lock_list queues[URGENCY_NONE];
    size_t queued[URGENCY_NONE];
    unsigned in_flight;
    size_t asks_in_flight;
    bool linked, answered, full;
    bool late;                  /* renewals were behind when the last batch was made */
    char failure[TROUBLE_SIZE]; /* "" if the last batch was answered */
    usec check_at, retry_at;
    usec round_trip;
    usec grace_until;
    enum grace_cause grace_cause;
    struct marker_memory marker;
    uint64_t highest_token;
    uint64_t clock; /* Redis's clock had passed this... */
    usec clock_at;  /* ...at this time */
};

enum { HEAT_SLOTS = 16384 };

/* A name that has moved between hosts lately. */
struct heat {
    uint32_t hash, span;
    usec until;
};

struct core {
    struct core_config config;
    struct core_sink sink;
    struct table locks, claims, tags;
    struct timers timers;
    LIST_HEAD(, user) users;
    LIST_HEAD(, client) clients, leavers;
    struct lock *touched;
    TAILQ_HEAD(, request) moved;
    struct bucket buckets[BUCKETS_MAX];
    unsigned bucket_count;
    uint64_t batch_number;
    bool listening, stopping;
    bool leaving;                        /* an upgrade is near */
    usec former_lease, lease_changed_at; /* the setting before an upgrade changed it */
    uint32_t request_count;
    struct core_counts counts;
    char trouble[TROUBLE_SIZE];
    struct heat heat[HEAT_SLOTS];
};

/* core.c. Calls only mark the locks and requests that they change. Each public call ends by settling them,
 * so that no object is freed under a caller. */
void core_settle(struct core *core, usec now);
/* Touches the locks that requests wait on. With `resend`, they go to Redis again. */
void core_touch_awaited(struct core *core, bool resend);

/* lock.c */
struct lock *lock_find(struct core *core, const char *name);
/* Finds or makes it, and touches it. */
struct lock *lock_get(struct core *core, const char *name);
void lock_touch(struct core *core, struct lock *lock);
void lock_resend(struct core *core, struct lock *lock);
void lock_settle(struct core *core, struct lock *lock, usec now);
void lock_free(struct core *core, struct lock *lock);

/* claim.c */
struct claim *claim_find(struct core *core, struct client *client, struct lock *lock, const char *owner);
struct claim *claim_new(struct core *core, struct client *client, struct lock *lock, const struct ask *ask);
void claim_move(struct core *core, struct claim *claim, enum claim_state state, usec now);
/* Tells the holder, which keeps its place until `ends`. */
void claim_lose(struct core *core, struct claim *claim, enum loss reason, usec ends, usec now);
/* Applies the losses that time has brought, whether or not their timers have fired. */
void claim_expire(struct core *core, struct claim *claim, usec now);
void claim_free(struct core *core, struct claim *claim, usec now);
usec claim_valid(const struct claim *claim, usec now);

/* view.c */
struct claim_view claim_view(const struct claim *claim, usec now);
void claim_report(struct core *core, const struct claim *claim, enum event_kind kind, usec now);

/* request.c: the life of a request of any kind */
struct request *request_new(struct core *core, struct client *client, enum request_kind kind,
                            const struct ask *ask, usec now);
void request_move(struct core *core, struct request *request);
/* The request will end with this error when it next advances. */
void request_fail(struct core *core, struct request *request, enum error_code error, const char *message);
/* `answer` is NULL if the client has gone. */
void request_end(struct core *core, struct request *request, const struct answer *answer, usec now);
void answer_error(struct core *core, struct client *client, const char *tag, enum error_code error,
                  const char *message);

/* acquire.c: LOCK and TRY */
void acquire_advance(struct core *core, struct request *request, usec now);
void acquire_time_out(struct core *core, struct request *request, usec now);

/* holder.c: requests about a lock that is held */
void holder_advance(struct core *core, struct request *request, usec now);

/* queue.c: a lock's local waiters */
/* `op` has just been answered, or is NULL. */
void queue_serve(struct core *core, struct lock *lock, const struct op *op, usec sent, usec now);
/* With `trouble` they get that error, else BUSY. */
void queue_refuse_hasty(struct core *core, struct lock *lock, const char *trouble, usec now);
/* True if the first waiter surely has to wait for someone. */
bool queue_stuck(const struct lock *lock);
/* True if a TRY has come too late for the operation under way, and need not wait for its answer. */
bool queue_needs_peek(const struct lock *lock);
/* True if only Redis can bring the first waiter any further. */
bool queue_needs_redis(const struct lock *lock);

/* lease.c: what a lease is worth, and when it needs Redis */
usec lease_margin(usec ttl);
usec lease_warning_at(const struct core *core, const struct lock *lock);
uint32_t lease_spare(const struct lock *lock);
bool lease_should_be_strict(const struct core *core, const struct lock *lock, usec now);
void lease_watch(struct core *core, struct lock *lock, usec now);
/* Ends the lease at once, and every hold on it. */
void lease_lose(struct core *core, struct lock *lock, enum loss reason, usec now);
/* Why it needs Redis now; `next` is lowered to when that may change. */
enum urgency lease_urgency(const struct core *core, const struct lock *lock, usec now, usec *next);

/* op.c: a lease's operations */
void op_build(struct core *core, struct lock *lock, struct op *op, usec now);
void op_answered(struct core *core, const struct batch *batch, const struct op *op, usec now);
/* False if the lock has moved on since it asked. */
bool op_handed_over(struct core *core, struct lock *lock, const struct handover *handover, usec now);
void op_failed(struct core *core, const struct op *op, const char *cause);

/* failover.c */
#define UNVOUCHED_MESSAGE "no majority of Redis's sentinels or primaries has vouched for it lately"
/* True if what this Redis grants until `at` is safe even if it has been deposed. */
bool failover_is_far(const struct core *core, const struct batch_result *result, usec at);
/* Why this operation's result must not be used, or NULL. */
const char *failover_doubt(const struct core *core, const struct batch_result *result, const struct op *op,
                           usec now);

/* keep.c */
void keep_attach(struct lock *lock, const struct claim *claim, usec until);
/* The claim is leaving its place. True if the place stays taken. */
bool keep_detach(struct lock *lock, const struct claim *claim, usec now);
void keep_waive(struct lock *lock, const struct claim *claim);
/* Forgets those that have ended by `now`, and the detached ones that Redis has confirmed. */
void keep_prune(struct lock *lock, bool confirmed, usec now);

/* heat.c */
void heat_raise(struct core *core, const struct lock *lock, usec now);
bool heat_is_high(const struct core *core, const struct lock *lock, usec now);

/* bucket.c */
#define BUCKET_OF(core, lock) (&(core)->buckets[(lock)->spread % (core)->bucket_count])
void bucket_enqueue(struct core *core, struct lock *lock, enum urgency urgency);
/* A time that Redis's clock has surely passed. */
uint64_t bucket_clock(const struct bucket *bucket, usec now);
bool bucket_can_grant(const struct bucket *bucket, usec now);
/* Why a TRY fails; NULL if it can be granted, or will be able to in a moment. */
const char *bucket_trouble(struct core *core, const struct bucket *bucket, usec now);

#endif
