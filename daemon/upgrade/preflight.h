/* Before an upgrade, the new binary is run in a child, to see whether it could take over. */
#ifndef LOCKD_UPGRADE_PREFLIGHT_H
#define LOCKD_UPGRADE_PREFLIGHT_H

#include "daemon/daemon.h"

/* The last line of the child's output, if it has passed. Every version of lockd must use these very words. */
#define PREFLIGHT_PASSED_LINE "lockd can take over"
#define PREFLIGHT_IF_IDLE_LINE "lockd can take over only if idle: "

enum preflight_result { PREFLIGHT_RUNNING, PREFLIGHT_FAILED, PREFLIGHT_PASSED, PREFLIGHT_PASSED_IF_IDLE };

/* Returns at once: the child saves the state from its copy of the memory. NULL, with errno, on failure. */
struct preflight *preflight_start(struct daemon *daemon, const char *path, char *const *argv,
                                  int settings_fd);
/* Call it until it is over. `reason` gets why it failed, or what cannot change under held locks. */
enum preflight_result preflight_poll(struct preflight *preflight, char reason[CONF_ERROR_SIZE]);
/* Ends the child, if it still runs. Takes NULL. */
void preflight_free(struct preflight *preflight);

#endif
