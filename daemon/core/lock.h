/* A name that this host holds or wants: its local holders and waiters, and the lease behind them. */
#ifndef LOCKD_CORE_LOCK_H
#define LOCKD_CORE_LOCK_H

#include "daemon/core/state.h"

TAILQ_HEAD(claim_list, claim);
TAILQ_HEAD(keep_list, keep);

/* The fields that a lock does not need while it is merely held. To save memory, such locks share one empty,
 * read-only copy. lock_touch() gives a lock its own, and lock_schedule_or_free() takes it away. */
struct contention {
    struct claim_list waiters;
    uint32_t waiter_count, no_wait_count;
    LIST_HEAD(, part) parts;         /* of requests that wait for Redis to hear of a change; newest first */
    struct keep_ends *keep_ends;     /* NULL if there is no keep */
    struct keep_list attached, kept; /* keeps whose holders are still there, and the others */
    uint32_t kept_count;
    uint32_t peeks; /* OP_PEEKs under way */
    usec asked_at;  /* when the last operation or peek was sent */
    struct lock *next_touched;
};

struct lock {
    struct table_node node;
    struct timer timer;        /* when its lease may next need Redis, or run out */
    TAILQ_ENTRY(lock) queue;   /* in its bucket's queue for `urgency` */
    struct claim_list holders; /* oldest first */
    struct contention *contention;
    struct lease lease;
    uint32_t claim_count, holder_count;
    uint16_t name_size;
    uint8_t bucket; /* as if there were BUCKETS_MAX; see BUCKET_OF() */
    enum urgency urgency : 2;
    bool touched : 1;
    bool tight_loop : 1; /* it was asked for again while its release was on the way to Redis */
    bool recalled : 1;   /* another host has waited for its idle lease, so it is in no loop of this host's */
    char name[];
};

#define BUCKET_OF(core, lock) (&(core)->buckets[(lock)->bucket & ((core)->bucket_count - 1)])

struct lock *lock_find(struct core *core, const char *name);
/* Finds or makes it, and touches it. */
struct lock *lock_get(struct core *core, const char *name);
/* Marks it for core_process_changes(). Call it before changing `lock->contention`. */
void lock_touch(struct core *core, struct lock *lock);
void lock_touch_all(struct core *core);
void lock_free(struct core *core, struct lock *lock);

/* How many of the lease's places holders and keeps take. */
uint32_t lock_used(const struct lock *lock);
/* True if this host alone has as many holders and keeps as the lock allows. */
bool lock_is_full(const struct lock *lock);
/* True if there is a waiter, and it is not simply waiting for a holder on this host. */
bool lock_needs_redis(const struct core *core, const struct lock *lock);
struct lease_context lock_context(const struct core *core, const struct lock *lock, usec now);

/* Gives its lease an event, and tells no holder. So LEASE_TIME, LEASE_ANSWER, LEASE_HINT and
 * LEASE_SESSION_EXPIRED, which can end a hold, must go through lock_apply_event() instead. */
struct lease_outcome lock_step(struct core *core, struct lock *lock, const struct lease_event *event,
                               usec now);
/* The same for an event that has no arguments. */
void lock_notify(struct core *core, struct lock *lock, enum lease_event_kind kind, usec now);

/* Queues it for a batch, or sets its timer, as its lease needs. */
void lock_schedule(struct core *core, struct lock *lock, usec now);
/* The same, but frees it if neither this host nor Redis has anything of it left. */
void lock_schedule_or_free(struct core *core, struct lock *lock, usec now);

#endif
