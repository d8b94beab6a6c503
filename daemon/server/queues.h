/* The queues of connections that wait to be served, or to be written to. input.c and output.c empty them.
 * Adding a connection twice, or removing one that is not there, does nothing. */
#ifndef LOCKD_SERVER_QUEUES_H
#define LOCKD_SERVER_QUEUES_H

#include "daemon/server/state.h"

/* Queues its backlog of requests for a coming turn. Does nothing if it has none, or is blocked. */
void serve_queue_add(struct conn *conn);
void serve_queue_remove(struct conn *conn);

/* Queues its output for the next output_flush(). */
void write_queue_add(struct conn *conn);
void write_queue_remove(struct conn *conn);

#endif
