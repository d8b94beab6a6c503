/* The socket's file: claiming its path, and giving it up. */
#ifndef LOCKD_SERVER_SOCKET_FILE_H
#define LOCKD_SERVER_SOCKET_FILE_H

#include "conf/conf.h"

/* Listens at `path` with mode 0660, making its folder and replacing a stale socket. `group` may be
 * (gid_t)-1. Returns the descriptor, and the file's inode in `inode`; or -1. */
int socket_file_listen(const char *path, gid_t group, uint64_t *inode, char error[CONF_ERROR_SIZE]);

/* Removes the file unless it has been replaced. Call it while still listening, so that no other daemon
 * takes the socket for stale meanwhile. */
void socket_file_remove(const char *path, uint64_t inode);

#endif
