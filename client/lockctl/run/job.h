/* A command to run under a lock, as the command line of `lockctl run` describes it. */
#ifndef LOCKD_RUN_JOB_H
#define LOCKD_RUN_JOB_H

#include "client/lib/lockd.h"
#include "proto/terms.h"

struct job {
    const char *names[NAMES_MAX + 1]; /* ended by NULL */
    char id[17];                      /* random; for JOB and LOCKD_JOBS */
    struct lockd_options lock;
    usec wait, max_hold, kill_after; /* the first two may be NEVER */
    bool free_on_failure, verbose;
    bool hide_fd_store; /* --close: the job does not inherit it */
    int busy_code;      /* the exit code if someone else has the lock */
    char **argv;
    struct lockd_grant grant;
};

#endif
