/* The keeps that Redis has confirmed to this host, so that they can be written back after a loss of data
 * even if the session that made them has ended, or the daemon. */
#ifndef LOCKD_LEASE_LEDGER_H
#define LOCKD_LEASE_LEDGER_H

#include "daemon/base/table.h"
#include "daemon/lease/batch.h"

#include <sys/queue.h>

/* One session's keeps on one name. */
struct ledger_record {
    const char *session, *name;
    int64_t epoch; /* in which Redis last confirmed them */
    uint64_t token;
    enum mode mode;
    uint32_t limit;
    struct keep_ends keeps; /* empty when the record is being removed */
};

typedef void ledger_visitor(void *context, const struct ledger_record *record);

struct ledger {
    struct table entries;
    uint64_t seed;
    TAILQ_HEAD(ledger_queue, ledger_entry) unrestored[BUCKETS_MAX];
    size_t restoring[BUCKETS_MAX]; /* how many are in `unrestored`, or under way */
    ledger_visitor *changed;       /* called for each change; may be NULL */
    void *context;
};

void ledger_init(struct ledger *ledger, uint64_t seed);
void ledger_destroy(struct ledger *ledger);

/* Adds, replaces or removes a record, and copies its strings. */
void ledger_put(struct ledger *ledger, const struct ledger_record *record);
/* Notes what an operation of this session has told Redis. */
void ledger_note(struct ledger *ledger, const struct batch *batch, const struct op *op);
void ledger_each(const struct ledger *ledger, ledger_visitor *visit, void *context);

/* A bucket, and its present session and epoch. */
struct ledger_scope {
    unsigned bucket, bucket_count;
    const char *session;
    int64_t epoch;
    usec now;
};
/* Queues the bucket's records of other sessions that this epoch may lack, and drops those that have ended. */
void ledger_review(struct ledger *ledger, const struct ledger_scope *scope);
/* Makes an OP_RESTORE for the next that is queued. False if there is none. */
bool ledger_next_op(struct ledger *ledger, unsigned bucket, struct op *op);
/* Each such operation must come back through this. With an `epoch` of 0 it has failed. */
void ledger_op_ended(struct ledger *ledger, unsigned bucket, const struct op *op, int64_t epoch);

#endif
