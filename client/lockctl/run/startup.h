/* The state that lockctl was started in: its process ids, command line and signal settings. */
#ifndef LOCKD_RUN_STARTUP_H
#define LOCKD_RUN_STARTUP_H

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

struct startup {
    pid_t pid, group;
    char *arguments, *arguments_end; /* the memory that ps shows as the command line */
    sigset_t relayed;                /* the signals that lockctl passes on */
    /* lockctl changes these, and restores them for the job. */
    sigset_t mask;
    struct sigaction sigchld_action;
};

/* Also points `argv` at a copy of its words, since startup_set_title() overwrites them. False if memory is
 * short. */
bool startup_save(struct startup *startup, int argc, char **argv);
/* Replaces this process's name and command line. */
void startup_set_title(const struct startup *startup, const char *name);
/* For the time before the job starts. As pid 1, exits on the signals that end any other process, and leaves
 * no zombies. */
void startup_act_as_init(const struct startup *startup);

#endif
