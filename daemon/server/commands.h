/* Sends each verb to the code that answers it. */
#ifndef LOCKD_SERVER_COMMANDS_H
#define LOCKD_SERVER_COMMANDS_H

#include "daemon/server/state.h"
#include "proto/request.h"

/* Checks access, and runs it. The reply may come later. */
void command_run(struct conn *conn, const struct request_line *request);
/* True for an operator's verb, which a handler outside the server answers. */
bool command_is_query(enum verb verb);

#endif
