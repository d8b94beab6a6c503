/* Ends connections. Only the event loop and server_turn() do that, so a connection is never freed under a
 * command, a query's handler or the core. */
#ifndef LOCKD_SERVER_CONN_CLOSE_H
#define LOCKD_SERVER_CONN_CLOSE_H

#include "daemon/server/state.h"

/* Has the core release all that the client holds, and frees the connection. */
void conn_close(struct conn *conn);
/* Closes it if its input has ended, it has no lock, and no reply is due. */
void conn_close_if_done(struct conn *conn);
/* The event callback for `paused_epoll`. */
void conn_close_hung_up(evutil_socket_t paused_epoll, short what, void *context);
/* Frees it without telling the core, so that its locks stay held. */
void conn_free(struct conn *conn);

#endif
