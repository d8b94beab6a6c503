/* Looks for deadlocks across the fleet.
 *
 * Hosts answer at different moments, so their answers may show a cycle that never was. If they show one, they
 * are asked again, and only the holds and waits that both answers have count: those all stood at one moment.
 */
#ifndef LOCKD_ADMIN_DEADLOCK_SEARCH_H
#define LOCKD_ADMIN_DEADLOCK_SEARCH_H

#include "daemon/admin/state.h"
#include "daemon/admin/wait_graph.h"
#include "daemon/redis/inspect/seen.h"

struct deadlock_search {
    /* The findings. Each edge's text has the fields of a row of SHOW. */
    uint32_t deadlocks;
    struct wait_edge *edges; /* those on a cycle come first */
    size_t edge_count;
    char trouble[TROUBLE_SIZE]; /* why some may have been missed, or "" */

    struct admin *admin;
    void (*done)(struct deadlock_search *search);
    struct fleet_wait wait;
    struct buffer text;
    struct seen first_answers;
    bool confirming;
};

/* `done` runs once, from the event loop, and may destroy the search. */
void deadlock_search_start(struct deadlock_search *search, struct admin *admin,
                           void (*done)(struct deadlock_search *search));
/* At any time, and also if it is still zeroed. */
void deadlock_search_destroy(struct deadlock_search *search);

/* This host's answer. */
fleet_describer blocked_describe;

#endif
