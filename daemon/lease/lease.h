/* A lease: the places that this host holds in Redis on one name, and its entry in the queue there.
 *
 * A lease knows nothing of clients. The core tells it what is used and wanted, and lease_step() is the only
 * thing that changes it. A place is room for one holder, or for all local readers. The state has three parts:
 *
 *   hold    NONE --grant--> LAZY --held for long, or a TRY asks--> STRICT
 *            ^                |                                      |
 *            +----------------+-------- given up, or lost -----------+
 *
 *   want    NONE --answer--> UNJUDGED | RECALLING | BLOCKED | PAUSED --granted, or given up--> NONE
 *
 *   sync    CURRENT --change--> STALE --send--> SENT --answer--> CURRENT
 *                                ^  ^           |  |
 *                                |  +--failure--+  +--change--> SENT_STALE
 *                                +------------answer or failure-----+
 *
 * A grant can also be STRICT at once. lease_urgency() says when to send: when it is STALE, but also when it
 * is CURRENT and has a new waiter or an idle place.
 */
#ifndef LOCKD_LEASE_LEASE_H
#define LOCKD_LEASE_LEASE_H

#include "daemon/lease/session.h"

enum hold_state {
    HOLD_NONE,
    HOLD_LAZY,   /* others know that it may be idle, so a release need not wait for Redis */
    HOLD_STRICT, /* others may take it to be in use, so a release is not over until Redis knows */
};

enum want_state {
    WANT_NONE,
    WANT_UNJUDGED,  /* with no verdict yet on its present first waiter */
    WANT_RECALLING, /* these three are as in enum verdict */
    WANT_BLOCKED,
    WANT_PAUSED,
};

/* Whether Redis knows the lease's state. SENT_STALE: it has changed since the operation went out. */
enum sync_state { SYNC_CURRENT, SYNC_STALE, SYNC_SENT, SYNC_SENT_STALE };

enum lease_policy {
    POLICY_PLAIN,
    /* The name has a key in Redisson's layout too. That key has a TTL, so the lease needs renewals of its
     * own. It is taken and released for each holder, so the lease is never handed over, reused or left to
     * linger. */
    POLICY_REDISSON,
};

struct lease {
    uint64_t id;            /* the bucket's clock when Redis granted it */
    int64_t batch;          /* that carried its last operation */
    int64_t overdue;        /* the stamp of another host's hold whose TTL seems over, or 0 */
    usec until;             /* when its TTL ends, or NEVER if it lasts as long as the session */
    usec linger_until;      /* when idle places are given up */
    usec describe_at;       /* NEVER if Redis's description of the clients is current */
    usec rival_since;       /* when the first waiter on another host came, or NEVER */
    usec local_first_until; /* until then, local waiters go ahead of that one */
    usec recheck_at;        /* when to ask again if no hint comes; after a failure, not before then */
    uint32_t places;        /* how many it holds */
    uint32_t limit;         /* of a semaphore, else 0 */
    enum mode mode : 2;
    enum hold_state hold : 2;
    enum want_state want : 3;
    enum sync_state sync : 2;
    enum lease_policy policy : 1;
    bool needs_write_back : 1; /* it has yet to be written back in this epoch */
    bool final_ttl : 1;        /* its TTL outlasts its holders, so it needs no renewal */
    bool backing_off : 1;      /* its last operation got VERDICT_FAILED */
    unsigned recalled_ms : 16; /* how long a TRY has waited for a recall, since its first recheck */
};

/* What the local clients hold and want of the name. */
struct demand {
    uint32_t used;    /* places, by holders and keeps */
    usec used_since;  /* when the oldest holder began; 0 with a keep, and NEVER with neither */
    usec wants_since; /* when the first waiter came; NEVER if it does not need Redis */
    bool has_waiters;
    bool few_clients; /* DESCRIBE_BRIEFLY would list them all */
    bool awaited;     /* a request waits until Redis has heard of a change */
    bool stopping;    /* nothing may linger, as the daemon is about to stop */
};

enum lease_event_kind {
    LEASE_TIME,         /* time has passed */
    LEASE_WANT_CHANGED, /* the waiters are not the ones that Redis was told of */
    LEASE_KEEPS_CHANGED,
    LEASE_CLIENTS_CHANGED, /* `span` is how soon their description should follow */
    LEASE_HOLD_BEGAN,      /* with a fixed length, `span` */
    LEASE_HOLD_ENDED,      /* `span` is how long its place may linger */
    LEASE_DOWNGRADED,
    LEASE_SEND,    /* completes `op`, whose want and keeps are filled in; its places are needed for `span` */
    LEASE_ANSWER,  /* to `op` in `batch` */
    LEASE_FAILURE, /* `op` may or may not have been done */
    LEASE_HINT,
    LEASE_WAKE,           /* what blocked the want may have gone */
    LEASE_RESTORED,       /* from an earlier daemon; `hold` may add a place, which ends at `span` */
    LEASE_SESSION_JOINED, /* these two are as in enum session_change */
    LEASE_SESSION_EXPIRED,
};

struct lease_event {
    enum lease_event_kind kind;
    usec span; /* see each kind */
    struct op *op;
    const struct batch *batch;
    const union wire_hint *hint;
    const union wire_hold *hold;
};

/* What a step means for the lease's users. */
struct lease_outcome {
    bool granted; /* it has more places */
    bool lost;    /* it has none any more, for `reason` */
    enum loss reason;
    bool failing;         /* it cannot be renewed: tell holders that would outlast it */
    bool recalled_idle;   /* another host has had to wait for an idle place: see linger.h */
    int write_back_delta; /* +1 or -1 as `needs_write_back` changes */
};

struct lease_context {
    const struct session *session;
    struct demand demand;
    usec now;
};

/* Why a lease needs Redis. Every batch has room for each, so that none can starve another. */
enum urgency {
    URGENCY_RENEW,      /* it must be written back or renewed, or it will be lost */
    URGENCY_AWAITED,    /* a client, here or elsewhere, waits for the operation */
    URGENCY_BACKGROUND, /* the rest, such as releasing an idle lease */
    URGENCY_NONE,
};

/* lease.c: changes */

struct lease lease_new(enum lease_policy policy);
struct lease_outcome lease_step(struct lease *lease, const struct lease_event *event,
                                const struct lease_context *context);

/* lease_rules.c: questions */

/* `*next` is lowered to when the result may change, or LEASE_TIME may have an effect. */
enum urgency lease_urgency(const struct lease *lease, const struct lease_context *context, usec *next);
/* True if it lasts for a hold of this length, or NEVER, that begins now. */
bool lease_covers(const struct lease *lease, const struct session *session, usec span, usec now);
/* True if such a hold may begin without asking Redis, for a waiter of this kind that came at `since`. */
bool lease_can_serve(const struct lease *lease, const struct lease_context *context, enum mode mode,
                     uint32_t limit, usec since, usec span);
usec lease_valid_until(const struct lease *lease, const struct session *session);
/* True while an operation is under way. */
bool lease_is_sent(const struct lease *lease);
/* True if Redis has no entry for it, and nothing is to be sent. */
bool lease_is_absent(const struct lease *lease);
/* NULL, or the invariant that it breaks. */
const char *lease_fault(const struct lease *lease);

#endif
