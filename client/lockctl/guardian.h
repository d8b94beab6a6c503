/* The process between `lockctl run` and its job. */
#ifndef LOCKD_LOCKCTL_GUARDIAN_H
#define LOCKD_LOCKCTL_GUARDIAN_H

#include "client/lockctl/run.h"

#include <signal.h>

/* lockctl queues this to have a signal passed on. The value is that signal, negated if it came from the
 * terminal and so has reached lockctl's whole process group. */
#define SIGNAL_RELAY SIGRTMIN

/* What lockctl was started with, and the job must find again. */
struct origin {
    pid_t pid, group;
    sigset_t mask;
    struct sigaction on_child;
};

/* Runs the job and releases the lock. Returns the exit code. All signals must be blocked. */
int guardian_main(struct lockd *lockd, const struct job *job, const struct origin *origin);

#endif
