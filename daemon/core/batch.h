/* The lock table, as Redis sees it: batches of operations go out, and results and hints come back.
 *
 * An operation states all that this host holds and wants of one name, so a repeat is harmless. A name has
 * one operation under way at most, apart from peeks, which change nothing. */
#ifndef LOCKD_CORE_BATCH_H
#define LOCKD_CORE_BATCH_H

#include "daemon/core/core.h"

#include <sys/queue.h>

enum { BUCKETS_MAX = 16, BREAKS_MAX = 16, TROUBLE_SIZE = 320 };

struct lock;

/* A place that stays taken until `until`. While attached, it is one of the host's held places. */
struct keep {
    struct keep *next;
    uint64_t token;
    usec until;
    enum mode mode;
    uint32_t limit;
    bool attached;
    bool reported; /* the operation under way says that it is detached */
};

/* The others are common cases of OP_SYNC, which Redis can do faster. */
enum op_kind {
    OP_DROP, /* nothing held or wanted */
    OP_TAKE, /* nothing held, and a plain want */
    OP_SYNC,
    OP_RENEW, /* the only entry, unchanged */
};

enum verdict {
    VERDICT_NONE,
    VERDICT_BLOCKED,   /* someone surely holds it, or waits ahead */
    VERDICT_RECALLING, /* only leases that may be idle are in the way */
    VERDICT_PAUSED,    /* Redis grants nothing now */
    VERDICT_CONFLICT,  /* its holders have another limit */
    VERDICT_REPEAT,    /* not done: send it again, as OP_SYNC */
    VERDICT_FAILED,    /* may or may not be done; see the batch's `cause` */
};

enum hold_fate { HOLD_KEPT, HOLD_TAKEN, HOLD_BROKEN };

/* An operator's order to stop, for the holders with tokens in this range. */
struct break_order {
    uint64_t first, last;
    bool now;
};

struct op_result {
    enum verdict verdict;
    enum hold_fate fate;
    uint32_t granted; /* how many of the waiters may start */
    uint64_t token;   /* the lease's */
    bool queued;      /* this host has an entry in the queue */
    bool alone;       /* OP_RENEW would do */
    usec rival_age;   /* how long the first waiter that another host has blocked has waited, or -1 */
    usec recheck;     /* when to ask again, if no hint comes */
    uint32_t break_count;
    struct break_order *breaks; /* freed with the batch */
};

struct op_places {
    enum mode mode;
    uint32_t limit, count;
    usec ttl;
};

struct op {
    struct lock *lock;
    const char *name;
    size_t name_size;
    enum op_kind kind;
    bool strict;   /* all that is held is in use, and a release will reach Redis before it is answered */
    bool describe; /* publish the holders and waiters */
    bool offer;    /* Redis may hand the wanted place over without being asked again */
    bool peek;     /* only asks whether the want is surely blocked */
    bool redisson;
    uint64_t token; /* of the lease that this host had until now, or 0 */
    struct op_places hold, want;
    usec arrival;             /* of the first waiter */
    usec barrier;             /* arrival of the first waiter of another kind, or 0 */
    usec keep;                /* the first waiter's */
    bool patient, hasty;      /* whether any waiter is a LOCK, and any a TRY */
    const struct keep *keeps; /* like `name` in core_visit(), read it before the next call to the core */
    struct op_result result;
};

/* What a daemon remembers of a bucket's marker. An epoch of 0 means nothing. */
struct marker_memory {
    uint64_t epoch, mark;
    usec longest_lease;
};

enum grace_cause {
    GRACE_FIRST_USE,
    GRACE_EMPTIED,
    GRACE_NEW_SERVER,
    GRACE_EVICTED,
    GRACE_ROLLED_BACK,
    GRACE_CAUSES
};

struct batch_result {
    struct marker_memory marker; /* `mark` is the first of the tokens reserved */
    uint64_t clock;              /* Redis's, in microseconds */
    usec grace;                  /* time left */
    enum grace_cause grace_cause;
    bool full; /* at maxmemory */
    usec trusted_at;
    char cause[TROUBLE_SIZE];
};

struct batch {
    unsigned bucket;
    uint64_t number; /* rises, so that Redis can ignore a batch that was overtaken */
    usec sent;
    struct marker_memory known;
    uint64_t highest_token;
    uint32_t tokens_wanted;
    struct batch_result result;
    size_t asks; /* how many of the operations a client waits for */
    size_t count;
    struct op ops[];
};

/* The next batch to send, or NULL. Each must come back through one of the two calls below, which free it. */
struct batch *core_next_batch(struct core *core, usec now);
/* When core_next_batch() may have more, apart from what other calls cause. */
usec core_next_batch_at(const struct core *core);
void core_batch_answered(struct core *core, struct batch *batch, usec now);
void core_batch_failed(struct core *core, struct batch *batch, const char *cause, usec now);

/* Which of `bucket_count` buckets a name is in; the same on every host. */
unsigned core_bucket_of(const char *name, unsigned bucket_count);
/* `count` is 1 or BUCKETS_MAX. It is 1 at first. */
void core_set_buckets(struct core *core, unsigned count, usec now);
/* `trouble` is NULL when the bucket's Redis is connected, and "" while that is not known yet. */
void core_set_link(struct core *core, unsigned index, const char *trouble, usec now);
/* Waiters poll while hints cannot arrive. */
void core_set_listening(struct core *core, bool listening, usec now);
struct marker_memory *core_marker(struct core *core, unsigned bucket);

/* Another host has waited `age` for a name that this host has. With `answer`, a TRY there needs to know
 * whether the name is in use. */
void core_recall(struct core *core, const char *name, usec age, bool answer, usec now);
struct handover {
    uint64_t batch; /* whose operation asked for it */
    uint64_t token, clock;
    usec rival_age;
};
/* Redis has turned this host's want into a lease. */
void core_hand_over(struct core *core, const char *name, const struct handover *handover, usec now);
/* There is news of a name that Redis has this host down for. */
void core_wake(struct core *core, const char *name, usec now);
/* A Redisson client released a name, which this host may or may not want. */
void core_wake_waiters(struct core *core, const char *name, usec now);

/* After core_shutdown(): true once no lock is held and Redis has been told all that it can be told. */
bool core_drained(const struct core *core);

#endif
