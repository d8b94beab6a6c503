/* Decides whether idle leases linger. That saves a round trip if this host takes the name again, and costs
 * one if another host does. So when recalls outnumber reuses, lingering pauses, for a period that doubles
 * while they do. */
#ifndef LOCKD_LEASE_LINGER_H
#define LOCKD_LEASE_LINGER_H

#include "proto/terms.h"

#include <stdbool.h>

/* It starts zeroed. */
struct linger {
    unsigned excess; /* of recalls over reuses, lately */
    usec pause;      /* the length of the last pause */
    usec paused_until;
};

/* Another host had to wait for an idle lease. */
void linger_note_recalled(struct linger *linger, usec now);
void linger_note_reused(struct linger *linger);
/* For how long a lease should linger. One that is taken in a tight loop always does. */
usec linger_span(const struct linger *linger, bool tight_loop, usec now);

#endif
