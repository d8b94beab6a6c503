/* The guardian's side of `lockctl held`: the processes that have been promised the lock until they end. */
#ifndef LOCKD_RUN_DEPENDENTS_H
#define LOCKD_RUN_DEPENDENTS_H

#include "client/lockctl/run/job.h"

struct dependents {
    pid_t *pids;
    size_t count;
};

/* Stands for a name in the value of a SIGNAL_HELD. */
int dependents_name_hash(const char *name);
/* Answers a SIGNAL_HELD. If the answer is yes, the asker's parent becomes a dependent. */
void dependents_answer(struct dependents *dependents, const struct job *job, pid_t asker, int name_hash);
/* Forgets those that have ended. False if none is left. */
bool dependents_remain(struct dependents *dependents);

#endif
