/* Drives a handle: reads, writes and runs its timers, in the threads that call the library. */
#ifndef LOCKD_CLIENT_IO_H
#define LOCKD_CLIENT_IO_H

#include "client/lib/state.h"

/* Does all that needs no waiting. */
void io_poll(struct lockd *lockd);
/* Returns once the call is done or has rows, with the time then. Releases the mutex while it blocks. */
usec io_await(struct lockd *lockd, struct call *call);

#endif
