/* LOCK and TRY. */
#ifndef LOCKD_CORE_ACQUIRE_H
#define LOCKD_CORE_ACQUIRE_H

#include "daemon/core/request.h"

void acquire_advance(struct core *core, struct request *request, usec now);
void acquire_time_out(struct core *core, struct request *request, usec now);

#endif
