/* A claim: one owner's hold on a name, or its wait for it. An owner belongs to one client. */
#ifndef LOCKD_CORE_CLAIM_H
#define LOCKD_CORE_CLAIM_H

#include "daemon/core/lock.h"

#define LOST_MESSAGE "the lock was lost; UNLOCK it before you ask again"
#define LIMIT_MESSAGE "the present holders of that lock use another limit"

/*  UNASKED -> WAITING -> HELD -> STOPPING -> LOST
 *              |  ^
 *              v  |           Until its request is answered, a claim can also fall back to UNASKED.
 *             REFUSED         A claim in any state may be freed. The journal stores these numbers. */
enum claim_state {
    CLAIM_UNASKED, /* not in the queue: it is new, or its request waits for an earlier name */
    CLAIM_REFUSED, /* it was tried without waiting, and could not be had */
    CLAIM_WAITING,
    CLAIM_HELD,
    CLAIM_STOPPING, /* it has been told LOST, but keeps its place until `ends` */
    CLAIM_LOST,     /* it has no place, and stays until its UNLOCK */
};

struct claim {
    struct table_node node; /* by client, lock and owner */
    struct timer ends;      /* when it gives up its place by itself */
    struct lock *lock;
    struct client *client;
    struct request *request;   /* the LOCK that is taking or re-entering it */
    TAILQ_ENTRY(claim) queue;  /* among the lock's holders or waiters */
    TAILQ_ENTRY(claim) by_age; /* among the core's holders or waiters */
    LIST_ENTRY(claim) link;    /* among the client's claims */
    usec since;                /* when it began to wait, or to hold */
    uint64_t token;
    uint32_t count; /* grants that the client has been told of, less its UNLOCKs */
    uint32_t limit;
    enum mode mode : 8;
    enum claim_state state : 8;
    bool no_wait : 1;   /* it waits only until it is known whether the lock is free */
    bool announced : 1; /* its EVENT_WAIT has been sent, or is not needed */
    bool journaled : 1;
    bool unconfirmed : 1; /* its client has not listed it, or asked again, since a restart */
    bool awaited : 1;     /* a daemon that is stopping waits for it to leave its place */
    char owner[];         /* followed by the note and the task */
};

/* Takes a NULL lock. */
struct claim *claim_find(struct core *core, struct client *client, struct lock *lock, const char *owner);
struct claim *claim_new(struct core *core, struct client *client, struct lock *lock,
                        const struct lock_args *args);
/* Changes its state, and with that moves it into or out of the waiters and the holders. */
void claim_move(struct core *core, struct claim *claim, enum claim_state state, usec now);
/* Tells the holder LOST. It keeps its place until `ends`. */
void claim_lose(struct core *core, struct claim *claim, enum loss reason, usec ends, usec now);
void claim_free(struct core *core, struct claim *claim, usec now);

/* For how long its hold is certain. */
usec claim_valid(const struct core *core, const struct claim *claim, usec now);
/* For how long a waiter will hold, from when it gets its place; NEVER if that is not known. */
usec claim_span(const struct claim *claim);

static inline bool claim_is_kind(const struct claim *claim, enum mode mode, uint32_t limit) {
    return claim->mode == mode && claim->limit == limit;
}

static inline const char *claim_note(const struct claim *claim) {
    return claim->owner + strlen(claim->owner) + 1;
}

static inline const char *claim_task(const struct claim *claim) {
    return claim_note(claim) + strlen(claim_note(claim)) + 1;
}

#endif
