/* Carries a lock's side of its lease's operations and hints: what its clients want, and what they get. */
#ifndef LOCKD_CORE_OP_H
#define LOCKD_CORE_OP_H

#include "daemon/core/lock.h"

void op_build(struct core *core, struct lock *lock, const struct batch *batch, struct op *op);
void op_answered(struct core *core, const struct batch *batch, struct op *op, usec now);
/* With a NULL `cause` it was not done, and those who wait for it go on waiting. */
void op_failed(struct core *core, struct op *op, const char *cause, usec now);
void op_hinted(struct core *core, const struct hint *hint, usec now);

#endif
