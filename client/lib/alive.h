/* The lock on a byte of SOCKET.alive/N, from which a restarted daemon sees that this client lives. */
#ifndef LOCKD_CLIENT_ALIVE_H
#define LOCKD_CLIENT_ALIVE_H

#include "client/lib/state.h"

/* Call it for each connection. On failure `session.alive_fd` is -1, and the session goes without. */
void alive_lock(struct lockd *lockd);
/* With no connection and nothing left to resume, lets the daemon free what it still has of the session. */
void alive_unlock_if_idle(struct lockd *lockd);

#endif
