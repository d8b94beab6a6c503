/* Turns a lock into an operation for Redis, and applies the answers and hints to it. */
#ifndef LOCKD_CORE_OP_H
#define LOCKD_CORE_OP_H

#include "daemon/core/lock.h"

void op_build(struct core *core, struct lock *lock, const struct batch *batch, struct op *op);
void op_answered(struct core *core, const struct batch *batch, struct op *op, usec now);
/* With a NULL `cause` it need only be sent again, so the requests that wait for it go on waiting. */
void op_failed(struct core *core, struct op *op, const char *cause, usec now);
void op_hinted(struct core *core, const struct hint *hint, usec now);

#endif
