/* Requests about a lock that is held. */
#ifndef LOCKD_CORE_HOLDER_H
#define LOCKD_CORE_HOLDER_H

#include "daemon/core/request.h"

/* How long an answer waits for Redis to hear of the change, beyond the usual round trips. A stall that is
 * longer counts as a failure of the link anyway. */
#define HOLDER_TIMEOUT (2500 * MSEC)

void holder_advance(struct core *core, struct request *request, usec now);

#endif
