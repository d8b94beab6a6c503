/* Processes the woken requests and the touched locks.
 *
 * Code that changes a request or a lock only marks it, with request_wake() or lock_touch(). The public call
 * then ends with core_process_changes(), which grants, answers and frees. So the lower files never call the
 * higher ones, and no lock is freed under a caller. */
#ifndef LOCKD_CORE_CHANGES_H
#define LOCKD_CORE_CHANGES_H

#include "daemon/core/state.h"

/* Returns when nothing is marked any more. Only the public functions call it. */
void core_process_changes(struct core *core, usec now);

#endif
