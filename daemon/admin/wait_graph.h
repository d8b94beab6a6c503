/* Finds deadlocks among holds and waits. It does no I/O. */
#ifndef LOCKD_ADMIN_WAIT_GRAPH_H
#define LOCKD_ADMIN_WAIT_GRAPH_H

#include "proto/terms.h"

#include <stdbool.h>

/* A task waits for a name, or a name is held by a task. Both are known by a hash. */
struct wait_edge {
    uint64_t task, name;
    bool waiting;
    enum mode mode;
    uint32_t limit;
    int64_t arrival; /* when it began, on the clock of the name's bucket, which all hosts share */
    char *text;      /* the caller's own */

    /* The findings. */
    uint32_t deadlock; /* counts from 1; 0 if it is on no cycle */
    uint32_t order;    /* of its task, along the cycle */
    bool to_break;     /* breaking all the holds that have this ends their deadlock */
};

/* Returns how many deadlocks there are. It sorts the edges by deadlock and task, with those on no cycle last.
 */
uint32_t wait_graph_solve(struct wait_edge *edges, size_t count);

#endif
