/* The lock table, as Redis sees it: batches go out, and answers and hints come back. */
#ifndef LOCKD_CORE_BATCHES_H
#define LOCKD_CORE_BATCHES_H

#include "daemon/core/core.h"
#include "daemon/lease/ledger.h"
#include "daemon/lease/session.h"

/* batches.c: batches and hints */

/* The next batch to send, or NULL. Each must come back through one of the two calls below, which free it.
 * `wall` is this host's wall clock. */
struct batch *core_next_batch(struct core *core, usec now, int64_t wall);
/* When core_next_batch() may have more, apart from what other calls cause. */
usec core_next_batch_at(const struct core *core);
/* False if it has counted as a failure, since the server may no longer be the primary. */
bool core_batch_answered(struct core *core, struct batch *batch, usec now);
void core_batch_failed(struct core *core, struct batch *batch, const char *cause, usec now);

/* Takes what a script has published. False if it is neither a hint nor a request for a heartbeat. */
bool core_take_message(struct core *core, const char *message, usec now);
/* A Redisson client released a name, which this host may or may not want. */
void core_wake_waiters(struct core *core, const char *name, usec now);

/* After core_shutdown(): true once no holder is awaited, and Redis has been told all that it can be told. */
bool core_drained(const struct core *core);

/* link.c: the connections, and what `state_dir` keeps */

/* `count` is 1 or BUCKETS_MAX. It is 1 at first, and changes only before the first batch. */
void core_set_buckets(struct core *core, unsigned count, usec now);
struct link_news {
    const char *trouble; /* NULL when the bucket's Redis is connected, and "" while that is not known yet */
    bool behind_dns;     /* it is reached by a DNS name, which may go on leading to a replaced server */
};
void core_set_link(struct core *core, unsigned index, struct link_news news, usec now);
/* While hints cannot arrive, heartbeats come more often and fetch them. */
void core_set_listening(struct core *core, bool listening, usec now);

const struct session *core_session(const struct core *core, unsigned bucket);
void core_restore_session(struct core *core, unsigned bucket, struct session_known known);
struct ledger *core_ledger(struct core *core);

#endif
