/* What `lockctl run` was started with. */
#ifndef LOCKD_LOCKCTL_ORIGIN_H
#define LOCKD_LOCKCTL_ORIGIN_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

/* How lockctl's own processes talk to each other. */
#define SIGNAL_RELAY SIGRTMAX      /* its value is another signal's number */
#define SIGNAL_HELD (SIGRTMAX - 1) /* a question from `lockctl held`, or the answer */

struct origin {
    pid_t pid, group;
    char *arguments, *arguments_end; /* the memory that ps shows as the command line */
    sigset_t relayed;                /* the signals that lockctl passes on */
    /* The job must find these again. */
    sigset_t mask;
    struct sigaction on_child;
};

/* Points `argv` at a copy of its words, to make room for origin_rename(). False if memory is short. */
bool origin_read(struct origin *origin, int argc, char **argv);
/* Replaces this process's name and command line. */
void origin_rename(const struct origin *origin, const char *name);
/* For the time before the job starts. As pid 1, exits on the signals that end any other process, and leaves
 * no zombies. */
void origin_wait_as_init(const struct origin *origin);

#endif
