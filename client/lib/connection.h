/* The connection to the daemon: making it, making it again after the daemon has gone, and giving it up. */
#ifndef LOCKD_CLIENT_CONNECTION_H
#define LOCKD_CLIENT_CONNECTION_H

#include "client/lib/state.h"

/* The socket's receive time-out: how long a read may block with no poll() before it. */
#define READ_TIMEOUT (100 * MSEC)

/* Makes the first connection. It takes the mutex itself. */
enum lockd_status connection_open(struct lockd *lockd, const char *path);
/* For when the daemon's end has closed, and no thread is reading. Starts to reconnect if there is a session
 * to resume, and else fails the connection. */
void connection_on_close(struct lockd *lockd, usec now);
/* Connects again and resumes the session, if an attempt is due. Never blocks. */
void connection_retry(struct lockd *lockd, usec now);
/* Disconnects the handle for good: all holds are lost and all calls fail. `why` must outlive the handle's
 * use. */
void connection_fail(struct lockd *lockd, const char *why);

#endif
