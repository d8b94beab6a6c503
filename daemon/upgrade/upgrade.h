/* UPGRADE and SIGHUP: replaces this process with the installed binary, keeping every connection and lock. */
#ifndef LOCKD_DAEMON_UPGRADE_H
#define LOCKD_DAEMON_UPGRADE_H

#include "daemon/daemon.h"

/* Reads the head of the state that the process before the exec left, if any. `argv` must outlive it. */
struct upgrade *upgrade_new(char *const *argv, char error[CONF_ERROR_SIZE]);
/* True if there is such a state, until upgrade_attach() has loaded it. */
bool upgrade_has_state(const struct upgrade *upgrade);
/* The host's id before the exec, if its sessions carry over; else NULL. */
const char *upgrade_host_id(const struct upgrade *upgrade);
/* Loads the rest of that state into a daemon that is otherwise ready, and from then on takes requests. */
bool upgrade_attach(struct upgrade *upgrade, struct daemon *daemon, char error[CONF_ERROR_SIZE]);
/* Call it between passes of the loop, before server_turn(). It does not return if an upgrade succeeds. */
void upgrade_turn(struct upgrade *upgrade);
/* Takes NULL. */
void upgrade_free(struct upgrade *upgrade);

#endif
