/* The process between `lockctl run` and its job. */
#ifndef LOCKD_LOCKCTL_GUARDIAN_H
#define LOCKD_LOCKCTL_GUARDIAN_H

#include "client/lockctl/origin.h"
#include "client/lockctl/run.h"
#include "client/lockctl/tether.h"

#define GUARDIAN_NAME "lock-guardian"

/* Runs the job and releases the lock. Returns the exit code. All signals must be blocked. */
int guardian_main(struct lockd *lockd, const struct job *job, const struct origin *origin,
                  struct tether tether);

#endif
