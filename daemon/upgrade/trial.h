/* Before an upgrade, the new binary is run in a child, to see whether it could take over. */
#ifndef LOCKD_DAEMON_UPGRADE_TRIAL_H
#define LOCKD_DAEMON_UPGRADE_TRIAL_H

#include "daemon/daemon.h"

/* Names the descriptor that holds the state. */
#define TRIAL_VARIABLE "LOCKD_TRIAL"
/* The last line of a trial's output, if it passed. Old and new versions must agree on these. */
#define TRIAL_PASSED "lockd can take over"
#define TRIAL_PASSED_IF_IDLE "lockd can take over only if idle: "

enum trial_verdict { TRIAL_FAIL, TRIAL_PASS, TRIAL_PASS_IF_IDLE };

/* `reason` is why it failed, or what cannot change under held locks. The trial may be freed in the call. */
typedef void trial_handler(void *context, enum trial_verdict verdict, const char *reason);

/* The running daemon's side. It returns at once: the child saves the state from its copy of the memory.
 * It leaves the files that it has read in `tried`. NULL, with errno set, if there can be no child. */
struct trial *trial_start(struct daemon *daemon, const char *path, char *const *argv, int tried,
                          trial_handler *handler, void *context);
/* Ends the child, if it still runs. Takes NULL. */
void trial_free(struct trial *trial);

/* The new binary's side. `conf` is NULL if it could not be loaded, for the reason in `error`.
 * Returns the exit status. */
int trial_undergo(struct conf *conf, char error[CONF_ERROR_SIZE]);

#endif
