/* A bucket: the names that share one Redis hash, and with it a session and its batches. */
#ifndef LOCKD_CORE_BUCKET_H
#define LOCKD_CORE_BUCKET_H

#include "daemon/core/batches.h"
#include "daemon/lease/lease.h"

struct lock;

/* The parts of a session whose changes the journal must have. */
struct session_summary {
    int64_t valid_until, fresh_until, epoch, longest, roster_version, generation;
};

/* Hints and answers come on two connections, so a hint can overtake the answer that it follows from. */
struct early_hint {
    STAILQ_ENTRY(early_hint) link;
    int64_t batch;
    char text[];
};

struct bucket {
    struct session session;
    struct session_summary journaled;        /* as the journal last had it */
    TAILQ_HEAD(, lock) queues[URGENCY_NONE]; /* the locks that have an operation to send, by urgency */
    size_t queued[URGENCY_NONE];
    size_t write_backs_due; /* leases that have yet to be written back */

    unsigned in_flight;                      /* batches */
    size_t ops_in_flight, awaited_in_flight; /* their operations: all, and those of URGENCY_AWAITED */
    size_t window;    /* how many operations may be under way; it follows Redis's speed */
    usec pause_until; /* no batch goes out before then */
    STAILQ_HEAD(, early_hint) early_hints; /* empty while no batch is under way */
    usec ledger_review_at;

    bool connected;
    bool first_use;                  /* tell Redis that this is a first use */
    bool was_granting, was_refusing; /* at the last queues_review() */
    char failure[TROUBLE_SIZE];      /* why the last batch or the connection failed; "" after an answer */
};

void bucket_init(struct core *core, struct bucket *bucket);
void bucket_destroy(struct bucket *bucket);
/* Moves the lock to that queue, or with URGENCY_NONE out of the one that it is in. */
void bucket_enqueue(struct bucket *bucket, struct lock *lock, enum urgency urgency);
size_t bucket_backlog(const struct bucket *bucket);

#endif
