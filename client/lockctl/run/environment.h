/* The variables that a job sees, and what they say about the runs around this process. */
#ifndef LOCKD_RUN_ENVIRONMENT_H
#define LOCKD_RUN_ENVIRONMENT_H

#include "client/lockctl/run/job.h"

/* Sets them in this process, for the job to inherit. False if out of memory. */
bool environment_export(const struct job *job);
/* The guardian above this process whose run holds the name, or 0. */
pid_t environment_guardian(const char *name);
/* The first of the job's names that a `lockctl run` above this process holds, or NULL. */
const char *environment_held_name(const struct job *job);

#endif
