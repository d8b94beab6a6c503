/* The two kinds of run. Each prints its result, and returns whether it passed. */
#ifndef LOCKD_TORTURE_RUNS_H
#define LOCKD_TORTURE_RUNS_H

#include "tests/torture/world.h"

struct options {
    uint64_t seed;
    int faults; /* for each topology, as is the next */
    size_t grants;
    const char *only; /* draw only faults whose name contains this, or one of its parts between bars */
    usec soak;        /* how long to soak, or 0 to torture */
    bool verbose;
};

bool torture_run(enum shape shape, const struct options *options);
bool soak_run(enum shape shape, const struct options *options);

#endif
