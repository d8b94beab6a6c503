/* The descriptor of lockd_fd(): an epoll of the socket and a timer. Until it is opened, the other calls do
 * nothing. */
#ifndef LOCKD_CLIENT_EVENT_FD_H
#define LOCKD_CLIENT_EVENT_FD_H

#include "client/lib/state.h"

/* Sets lockd_error() on failure. */
enum lockd_status event_fd_open(struct lockd *lockd);
/* Makes it readable no later than when there is work. */
void event_fd_update(struct lockd *lockd);
/* Makes the timer exact, so that it is not readable without work. The descriptor must be open. */
void event_fd_rearm(struct lockd *lockd);
/* For each new socket, and before each is closed. */
bool event_fd_add_socket(struct lockd *lockd);
void event_fd_remove_socket(struct lockd *lockd);

#endif
