/* The socket's file: claiming its path, and giving it up. */
#ifndef LOCKD_SERVER_SOCKET_FILE_H
#define LOCKD_SERVER_SOCKET_FILE_H

#include "conf/conf.h"

/* Listens at `socket`, with its group and mode, making its folder and replacing a stale socket. Returns the
 * descriptor, and the file's inode in `inode`; or -1. */
int socket_file_listen(const struct conf *conf, uint64_t *inode, char error[CONF_ERROR_SIZE]);

/* Removes the file unless it has been replaced. Call it while still listening, so that no other daemon
 * takes the socket for stale meanwhile. */
void socket_file_remove(const char *path, uint64_t inode);

#endif
