/* Remembers, in a fixed amount of memory, which names move between hosts. A recall costs more than lingering
 * saves, so their leases are given up at once, for a time that doubles with each recall. */
#ifndef LOCKD_LEASE_HEAT_H
#define LOCKD_LEASE_HEAT_H

#include "proto/terms.h"

#include <stdbool.h>

enum { HEAT_SLOTS = 16384 };

struct heat {
    struct heat_slot {
        uint32_t hash, span;
        usec until;
    } slots[HEAT_SLOTS];
};

/* `hash` is the name's. */
void heat_raise(struct heat *heat, uint64_t hash, usec now);
bool heat_is_high(const struct heat *heat, uint64_t hash, usec now);

#endif
