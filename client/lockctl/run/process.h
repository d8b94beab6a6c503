/* What /proc says about a process. One that is gone has no parent, name or signals. */
#ifndef LOCKD_RUN_PROCESS_H
#define LOCKD_RUN_PROCESS_H

#include <stdbool.h>
#include <sys/types.h>

/* 0 if there is none. */
pid_t process_parent(pid_t pid);
bool process_is_ancestor(pid_t pid);
/* False for a zombie. */
bool process_is_running(pid_t pid);
bool process_is_named(pid_t pid, const char *name);
/* Whether the signal was sent to the process, and it has not taken it yet. */
bool process_has_pending(pid_t pid, int signal);

#endif
