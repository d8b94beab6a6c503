/* What the kernel says about the other end of a socket. */
#ifndef LOCKD_SERVER_PEER_H
#define LOCKD_SERVER_PEER_H

#include "daemon/core/core.h"

#include <sys/types.h>

/* Sets the pid and uid from the socket's credentials. */
bool peer_identify(struct peer *peer, int fd);
/* Sets the names of the user and the program. */
void peer_describe(struct peer *peer, const char *user_name);
/* Root, the daemon's user, or in `admin_gid` when it connected. */
bool peer_is_admin(int fd, gid_t admin_gid);

#endif
