/* The process between `lockctl run` and its job. */
#ifndef LOCKD_RUN_GUARDIAN_H
#define LOCKD_RUN_GUARDIAN_H

#include "client/lockctl/run/fd_store.h"
#include "client/lockctl/run/job.h"
#include "client/lockctl/run/startup.h"

/* Runs the job and releases the lock. Returns the exit code. All signals must be blocked. */
int guardian_main(struct lockd *lockd, const struct job *job, const struct startup *startup,
                  struct fd_store fd_store);

#endif
