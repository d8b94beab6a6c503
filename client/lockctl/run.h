/* `lockctl run`: what its parts share. */
#ifndef LOCKD_LOCKCTL_RUN_H
#define LOCKD_LOCKCTL_RUN_H

#include "client/lockctl/lockctl.h"
#include "client/lockctl/origin.h"

struct job {
    const char *names[NAMES_MAX + 1]; /* ended by NULL */
    char id[17];                      /* by which the daemon knows it */
    struct lockd_options lock;
    usec wait, max_hold, kill_after; /* the first two may be NEVER */
    bool free_on_failure, untethered, verbose;
    int busy_code;
    char **argv;
    struct lockd_grant grant;
};

/* Connects, and waits for the job's lock as its options say. False, with the exit code, if it was not
 * granted. The caller closes *lockd either way. */
bool job_acquire(struct lockd **lockd, struct job *job, int *code);

/* Runs the job under the lock that it has been granted, and returns lockctl's exit code. */
int job_supervise(struct lockd *lockd, const struct job *job, const struct origin *origin);

/* Tells the job of its lock, through this process's environment. */
bool environment_export(const struct job *job);
/* The guardian above this process whose run holds the name, or 0. */
pid_t environment_guardian(const char *name);
/* The first of its names that a `lockctl run` above this one holds, or NULL. */
const char *job_nested_name(const struct job *job);

#endif
