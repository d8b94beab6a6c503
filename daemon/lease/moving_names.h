/* Remembers, in a fixed amount of memory, which names have lately moved between hosts. A recall costs more
 * than lingering saves, so their leases do not linger, for a period that doubles while the recalls go on. */
#ifndef LOCKD_LEASE_MOVING_NAMES_H
#define LOCKD_LEASE_MOVING_NAMES_H

#include "proto/terms.h"

#include <stdbool.h>

enum { MOVING_NAMES_MAX = 16384 };

struct moving_names {
    struct moving_name {
        uint32_t hash; /* the top half of the name's */
        uint32_t span; /* the period, in microseconds */
        usec until;
    } slots[MOVING_NAMES_MAX];
};

/* `hash` is the name's. */
void moving_names_add(struct moving_names *names, uint64_t hash, usec now);
bool moving_names_has(const struct moving_names *names, uint64_t hash, usec now);

#endif
