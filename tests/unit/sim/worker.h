/* Clients that take and release locks of every kind at random, and hold each answer to lockd's promises. */
#ifndef LOCKD_TESTS_WORKER_H
#define LOCKD_TESTS_WORKER_H

#include "tests/unit/sim/actor.h"

/* What a schedule lets the workers expect, beyond exclusion, rising tokens and early notice. */
struct expectations {
    bool no_loss;  /* trouble is brief */
    bool fairness; /* there is no trouble: released means free, first come is first served, and keeps hold */
};

struct tally {
    uint64_t grants, busy, unavailable, losses;
};

void workers_start(uint64_t seed, struct expectations expectations, struct tally *tally);
/* Runs the world with them at work. */
void workers_run(usec duration);
/* Runs until each has had its answer and let go, and fails if that takes longer than `limit`. */
void workers_finish(usec limit);
/* After site_crash(): its workers go on to the end of what they were promised, as new ones take their place.
 */
void workers_orphan(const struct site *site);

#endif
