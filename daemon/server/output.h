/* Writes the replies that each connection has gathered, in one system call. */
#ifndef LOCKD_SERVER_OUTPUT_H
#define LOCKD_SERVER_OUTPUT_H

#include "daemon/server/state.h"

/* Empties the write queues. It may close any connection. */
void output_flush(struct server *server);

#endif
