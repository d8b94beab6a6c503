/* Takes a LOCK or TRY from its arrival to its answer. */
#ifndef LOCKD_CORE_ACQUIRE_H
#define LOCKD_CORE_ACQUIRE_H

#include "daemon/core/request.h"

/* Refuses it at once, or makes its request and a claim for each name. */
void acquire_start(struct core *core, struct client *client, const struct lock_args *args, usec now);
/* For a woken request: answers it if it can, and otherwise queues for the names that it lacks. */
void acquire_advance(struct core *core, struct request *request, usec now);
/* Its wait= has run out. */
void acquire_time_out(struct core *core, struct request *request, usec now);

#endif
