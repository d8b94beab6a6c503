/* The process that the caller started, once it has the lock. */
#ifndef LOCKD_RUN_SUPERVISE_H
#define LOCKD_RUN_SUPERVISE_H

#include "client/lockctl/run/job.h"
#include "client/lockctl/run/startup.h"

/* Runs the job under the lock that it has been granted, and returns lockctl's exit code. */
int job_supervise(struct lockd *lockd, const struct job *job, const struct startup *startup);

#endif
