/* The sweep that times calls out and enforces the holds' deadlines. */
#ifndef LOCKD_CLIENT_TIMEOUTS_H
#define LOCKD_CLIENT_TIMEOUTS_H

#include "client/lib/state.h"

/* When a sweep or an attempt to reconnect is next due, or NEVER. */
usec timeouts_next(const struct lockd *lockd);
/* Does nothing if no sweep is due. */
void timeouts_sweep(struct lockd *lockd, usec now);

#endif
