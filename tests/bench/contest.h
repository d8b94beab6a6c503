/* Workers on many hosts take turns on one name. One thread drives them all, and checks exclusion. */
#ifndef LOCKD_BENCH_CONTEST_H
#define LOCKD_BENCH_CONTEST_H

#include "tests/bench/testbed.h"

struct contest {
    int workers_a_host;
    int limit;       /* a semaphore's places, or 0 */
    int write_every; /* if not 0, only one in this many requests is exclusive, and the rest are readers */
    usec hold;
    usec warm_up, duration;
};

/* All are of the time after the warm-up. */
struct contest_result {
    double grants_per_sec;
    double scripts_per_sec;
    double redis_load; /* as a share of a core */
    double mean_holders;
};

struct contest_result contest_run(const struct testbed *bed, const struct contest *contest);

#endif
