/* The names that share a hash in Redis, and so a session and its batches. */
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
    struct session_summary journaled;
    TAILQ_HEAD(, lock) queues[URGENCY_NONE];
    size_t queued[URGENCY_NONE];
    size_t unrecorded; /* leases that have yet to be written back */

    unsigned in_flight;
    size_t ops_in_flight, awaited_in_flight;
    size_t window; /* how many operations may be under way; it follows Redis's speed */
    usec pause_until;
    STAILQ_HEAD(, early_hint) early_hints; /* empty while no batch is under way */
    usec ledger_review_at;

    bool connected, first_use;
    bool was_granting, was_refusing; /* when the waiters last looked */
    char failure[TROUBLE_SIZE];      /* "" if the last batch was answered */
};

void bucket_init(struct core *core, struct bucket *bucket);
void bucket_destroy(struct bucket *bucket);
void bucket_enqueue(struct bucket *bucket, struct lock *lock, enum urgency urgency);
size_t bucket_backlog(const struct bucket *bucket);

#endif
