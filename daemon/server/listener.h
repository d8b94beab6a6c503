/* Accepts connections, and refuses those past a limit. */
#ifndef LOCKD_SERVER_LISTENER_H
#define LOCKD_SERVER_LISTENER_H

#include "daemon/server/state.h"

/* Takes over the listening socket. `inode` is that of its file, or 0 if the file is not ours to remove. */
void listener_start(struct server *server, int fd, uint64_t inode);
/* Closes the socket, if there is one, and removes its file. */
void listener_stop(struct server *server);

#endif
