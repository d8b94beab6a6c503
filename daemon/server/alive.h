/* The files beside the socket in which each client with a session locks one byte. The kernel drops the lock
 * when the client ends, so a daemon that has just started can tell whether a client of the last one is still
 * there. A pid would not do: it means nothing across namespaces, and several processes may share a
 * connection. */
#ifndef LOCKD_SERVER_ALIVE_H
#define LOCKD_SERVER_ALIVE_H

#include "daemon/core/core.h"

/* Zeroed, it has no files. */
struct alive {
    char *folder;
    int fds[ALIVE_FILES];
    uint64_t identity; /* changes if the files are made anew; 0 without them */
};

/* Makes what is missing. A failure is logged, and only means that dead clients are waited for. */
void alive_open(struct alive *alive, const char *socket_path);
/* Whether some process has the byte numbered `slot` locked. */
enum liveness alive_probe(const struct alive *alive, uint32_t slot);
void alive_close(struct alive *alive, bool remove);

#endif
