/* Serves a lock's local waiters from its lease, in order, and refuses those that cannot wait. */
#ifndef LOCKD_CORE_QUEUE_H
#define LOCKD_CORE_QUEUE_H

#include "daemon/core/claim.h"

/* What Redis has just said: the answer to `op`, which went out at `sent`; or a hint, if `op` is NULL. */
struct op_answer {
    const struct op *op;
    usec sent;
};

/* `reply` is NULL unless Redis has just spoken of this lock. */
void queue_serve(struct core *core, struct lock *lock, const struct op_answer *reply, usec now);
/* Refuses the waiters that cannot wait: with BUSY, or given a `reason` with that error and sentence. */
void queue_refuse_no_wait(struct core *core, struct lock *lock, enum reason reason, const char *trouble,
                          usec now);
/* True if the first waiter surely has to wait for someone. */
bool queue_is_blocked(const struct lock *lock);
/* Touches the locks that requests wait for, if the bucket has begun or ceased to grant or to refuse. */
void queues_review(struct core *core, struct bucket *bucket, usec now);

#endif
