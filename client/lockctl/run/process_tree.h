/* This process's descendants. As a subreaper it keeps them all, whatever session or parent they move to. */
#ifndef LOCKD_RUN_PROCESS_TREE_H
#define LOCKD_RUN_PROCESS_TREE_H

#include <stdbool.h>
#include <sys/types.h>

enum { NO_PROCESS_GROUP = -1 };

/* Becomes a subreaper. False if that fails, or if /proc does not show this process's pid namespace. */
bool process_tree_adopt_orphans(void);
/* Sends TERM to every descendant outside that process group, and wakes all that are stopped. One born
 * meanwhile may be missed. */
void process_tree_terminate(pid_t spared_group);
/* Collects the children that have ended, and sets *status if `child` is among them. False if none is left. */
bool process_tree_reap(pid_t child, int *status);
/* Returns once no descendant is left, however long that takes. SIGCHLD must be blocked. */
void process_tree_kill(pid_t child, int *status);

#endif
