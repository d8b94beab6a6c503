/* Decides whether an idle lease lingers. That saves a round trip if this host takes the name again, and costs
 * one if another host does.
 *
 * A name that another host has wanted does not linger, for a period that doubles while that goes on. Nor does
 * any other name while recalls outnumber reuses, unless it is being taken in a tight loop. */
#ifndef LOCKD_LEASE_LINGER_H
#define LOCKD_LEASE_LINGER_H

#include "proto/terms.h"

#include <stdbool.h>

enum { LINGER_NAMES_MAX = 16384 };

/* It starts zeroed, and has a fixed size. */
struct linger {
    struct linger_pause {
        uint32_t hash; /* the top half of the name's */
        uint32_t span; /* the period, in microseconds */
        usec until;
    } names[LINGER_NAMES_MAX], all;
    unsigned excess; /* of recalls over reuses, lately */
};

/* `hash` is the name's. With `recalled`, the other host had to wait for an idle lease. */
void linger_note_moved(struct linger *linger, uint64_t hash, bool recalled, usec now);
void linger_note_reused(struct linger *linger);
/* For how long a lease should linger. */
usec linger_span(const struct linger *linger, uint64_t hash, bool tight_loop, usec now);

#endif
