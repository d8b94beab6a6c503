/* Reads connections, splits their lines, and serves them in order. */
#ifndef LOCKD_SERVER_INPUT_H
#define LOCKD_SERVER_INPUT_H

#include "daemon/server/state.h"

/* From now on the event loop reads it, and serves its requests as they come. */
void input_start(struct conn *conn);
/* Serves the backlog of each connection in the serve queue, up to `names_per_turn`. */
void input_serve_queued(struct server *server);

#endif
