/* Clients that take and release locks of every kind at random, and hold each answer to lockd's promises. */
#ifndef LOCKD_TESTS_WORKER_H
#define LOCKD_TESTS_WORKER_H

#include "tests/unit/sim/actor.h"

/* What a schedule lets the workers expect, beyond exclusion, rising tokens and early notice. */
struct expectations {
    bool no_loss;   /* trouble is brief */
    bool fairness;  /* there is no trouble: released means free, and first come is first served */
    bool keeps;     /* no host stays away, or forgets: keeps hold, and are common and long */
    bool leisurely; /* holds are long and few, as of jobs */
    bool sessions;  /* every client has one; otherwise half do, if daemons keep a journal */
    bool violation; /* the run is meant to break a promise, and then exits with EXIT_VIOLATED */
};

enum { EXIT_VIOLATED = 42 };

struct tally {
    uint64_t grants, busy, unavailable, losses, redisson_grants, resumed;
};

void workers_start(uint64_t seed, struct expectations expectations, struct tally *tally);
/* Runs the world with them at work. */
void workers_run(usec duration);
/* Runs until each has had its answer and let go, and fails if that takes longer than `limit`. */
void workers_finish(usec limit);
/* For when a daemon has ended: its workers with a session resume once another runs there. The rest go on to
 * the end of what they were promised, and new ones take their place. */
void workers_orphan(const struct site *site);

#endif
