/* Carries the files that a trial has read through the exec, so that the new daemon starts on the settings
 * that were tried, whatever has become of those files. They go in a memory file that the old daemon makes,
 * the trial fills and the new daemon reads. */
#ifndef LOCKD_DAEMON_UPGRADE_TRIED_H
#define LOCKD_DAEMON_UPGRADE_TRIED_H

#include "conf/inputs.h"

/* Names its descriptor. */
#define TRIED_VARIABLE "LOCKD_TRIED"

/* Returns the descriptor, or -1 with errno. */
int tried_new(void);
/* Whether the process before the exec has passed one. A lockd of state format 1 does not. */
bool tried_is_passed(void);

/* In the trial. False, with errno, if it cannot. */
bool tried_save(const struct inputs *inputs);
/* In the new daemon. Empty if none was passed. */
struct inputs tried_load(void);

#endif
