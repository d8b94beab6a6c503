/* The event loop: what each turn does, when the next is due, and how it stops. */
#ifndef LOCKD_DAEMON_LOOP_H
#define LOCKD_DAEMON_LOOP_H

#include "daemon/daemon.h"

/* Adds the loop's own timer, and the handlers of SIGTERM and SIGINT. */
bool loop_add_events(struct daemon *daemon, char error[CONF_ERROR_SIZE]);
/* Serves until it is told to stop. Returns the exit status. */
int daemon_run(struct daemon *daemon);

#endif
