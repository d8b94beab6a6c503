/* How lockctl's own processes recognise and signal each other. */
#ifndef LOCKD_RUN_IPC_H
#define LOCKD_RUN_IPC_H

#include <signal.h>

/* The guardian's process name. */
#define GUARDIAN_NAME "lock-guardian"

/* Its value is the number of a signal that the guardian is to pass on, or the signal probe to discard. */
#define SIGNAL_RELAY SIGRTMAX
/* From `lockctl held` its value is the hash of a name. From the guardian it is the answer, 1 or 0. */
#define SIGNAL_HELD (SIGRTMAX - 1)

#endif
