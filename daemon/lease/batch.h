/* One call of the script: a session's heartbeat, and operations on some of its leases.
 *
 * An operation states all that this host holds and wants of one name, so a repeat is harmless. A name has
 * one operation under way at most, apart from peeks, which change nothing. */
#ifndef LOCKD_LEASE_BATCH_H
#define LOCKD_LEASE_BATCH_H

#include "daemon/lease/keep_ends.h"
#include "daemon/lease/wire.h"

#include <stdbool.h>

enum { BUCKETS_MAX = 16, TROUBLE_SIZE = 320, GAPS_MAX = 7 };

/* How much an operation says of the name's clients. A brief description lists only the first few. */
enum description { DESCRIBE_NOTHING, DESCRIBE_BRIEFLY, DESCRIBE_FULLY };
enum { BRIEF_PLACES = 16, BRIEF_WAITERS = 2 };

struct op {
    void *subject; /* the lock, or for OP_RESTORE the ledger's entry */
    const char *name;
    size_t name_size;
    enum op_kind kind;
    enum description description;
    bool redisson;
    union wire_hold hold;
    struct keep_ends *keeps; /* or NULL; freed with the batch */
    union wire_want want;    /* with a count of 0 if there is none */
    usec gaps[GAPS_MAX];     /* between the arrivals of a semaphore's first waiters */
    size_t gap_count;
    const char *session; /* that OP_RESTORE is about */
    union wire_result result;
};

/* A message from a script to one session, about one name. */
struct hint {
    char session[SESSION_LENGTH + 1];
    union wire_hint body;
    const char *name;
};

struct batch {
    usec sent;
    char session[SESSION_LENGTH + 1];
    union wire_header header;
    const char *roster_copy; /* from STAGE_REPORT on; it lives until the next call to the core */
    bool verify;             /* a proof waits for a newer check that the server is still the primary */

    /* The answer. All that it points to is freed with the batch. */
    union wire_status status;
    usec trusted_at; /* when the server was last known to be the primary; NEVER if it cannot be replaced */
    char *roster;    /* if it is newer than the copy */
    char *missing;   /* the hosts for which grants wait */
    char **hints;    /* hints that the session had not acknowledged */
    size_t hint_count;
    char cause[TROUBLE_SIZE]; /* of VERDICT_FAILED, or of a `trusted_at` that is falling behind */

    size_t awaited; /* how many of the operations have URGENCY_AWAITED */
    size_t count;
    struct op ops[];
};

/* Which of `bucket_count` buckets a name is in; the same on every host. */
unsigned bucket_of_name(const char *name, unsigned bucket_count);
void batch_free(struct batch *batch);
/* False if the text is no hint. The name points into the text. */
bool hint_parse(const char *text, struct hint *hint);

#endif
