/* The guardian's side of `lockctl held`: the processes that were told that they run under the lock. */
#ifndef LOCKD_LOCKCTL_HELD_H
#define LOCKD_LOCKCTL_HELD_H

#include "client/lockctl/run.h"

struct dependents {
    pid_t *pids;
    size_t count;
};

/* Answers a SIGNAL_HELD. If the answer is yes, the asker's parent becomes a dependent. */
void dependents_answer(struct dependents *dependents, const struct job *job, pid_t asker, int question);
/* Forgets those that have ended. False if none is left. */
bool dependents_remain(struct dependents *dependents);

#endif
