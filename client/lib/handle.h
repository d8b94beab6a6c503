/* What each public call does on its way into and out of a handle. */
#ifndef LOCKD_CLIENT_HANDLE_H
#define LOCKD_CLIENT_HANDLE_H

#include "client/lib/state.h"

/* Takes the mutex and defers thread cancellation. Returns the state that handle_leave() restores. */
int handle_enter(struct lockd *lockd);
/* Sends what has been queued, and releases the mutex. */
void handle_leave(struct lockd *lockd, int cancel_state);
/* LOCKD_OK, or LOCKD_DISCONNECTED with lockd_error() set. */
enum lockd_status handle_status(const struct lockd *lockd);

#endif
