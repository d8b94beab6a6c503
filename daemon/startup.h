/* Starts a daemon: afresh, from the journal, or from the state that an upgrade has passed on. */
#ifndef LOCKD_DAEMON_STARTUP_H
#define LOCKD_DAEMON_STARTUP_H

#include "daemon/daemon.h"

/* Makes every part, ready for daemon_run(). Call daemon_close() afterwards, even if it has failed with the
 * reason in `error`, and upgrade_free() before that. */
bool daemon_open(struct daemon *daemon, struct conf *conf, struct upgrade *upgrade,
                 char error[CONF_ERROR_SIZE]);

#endif
