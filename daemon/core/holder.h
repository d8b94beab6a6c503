/* Requests about a lock that is held. */
#ifndef LOCKD_CORE_HOLDER_H
#define LOCKD_CORE_HOLDER_H

#include "daemon/core/request.h"

void holder_advance(struct core *core, struct request *request, usec now);

#endif
