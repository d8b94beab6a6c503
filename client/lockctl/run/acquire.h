/* Getting the job's lock. */
#ifndef LOCKD_RUN_ACQUIRE_H
#define LOCKD_RUN_ACQUIRE_H

#include "client/lockctl/run/job.h"

/* Connects, and waits for the job's lock as its options say. False, with the exit code, if it was not
 * granted. The caller closes *lockd either way. */
bool job_acquire(struct lockd **lockd, struct job *job, int *code);

#endif
