/* When a lease's keeps end, for Redis to go by if their host dies.
 *
 * It has a fixed size. Past that, an end is moved to the next later one, where that adds the least time. */
#ifndef LOCKD_LEASE_KEEP_ENDS_H
#define LOCKD_LEASE_KEEP_ENDS_H

#include "proto/terms.h"

enum { KEEP_ENDS_MAX = 16 };

/* Zeroed, it is empty. */
struct keep_ends {
    size_t count;
    struct keep_end {
        usec at;
        uint32_t places;
    } ends[KEEP_ENDS_MAX + 1]; /* earliest first; the last is room to add before merging */
};

void keep_ends_add(struct keep_ends *keeps, usec at);
/* Takes back one that was added with this time. */
void keep_ends_remove(struct keep_ends *keeps, usec at);
/* Forgets those that have passed. */
void keep_ends_prune(struct keep_ends *keeps, usec now);
/* 0 if there is none. */
usec keep_ends_last(const struct keep_ends *keeps);

#endif
