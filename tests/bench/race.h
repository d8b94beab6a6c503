/* One timed run: threads take and release locks through a driver, while exclusion is checked. */
#ifndef LOCKD_BENCH_RACE_H
#define LOCKD_BENCH_RACE_H

#include "tests/bench/driver.h"

enum pattern {
    PATTERN_OWN,    /* each thread takes its own name again and again */
    PATTERN_FRESH,  /* a new name each cycle */
    PATTERN_HOT,    /* one name for all */
    PATTERN_ZIPF,   /* a thousand names, the k-th wanted in proportion to 1/k */
    PATTERN_MOVING, /* each thread's own name, taken on the next host each cycle */
    PATTERN_PASSED, /* a new name, taken once on each host in turn */
    PATTERN_BUSY,   /* tries on a name that another host holds throughout */
};

struct workload {
    enum pattern pattern;
    int threads;
    int hosts; /* how many daemons the threads use; 0 means one */
    enum kind kind;
    usec hold;
    usec period; /* each thread starts a cycle this often; with 0, as soon as it can */
};

enum measure {
    CYCLES_PER_SEC,
    WAIT_P50,
    WAIT_P99,
    WAIT_MAX,
    REDIS_CPU_PER_CYCLE,
    DAEMON_CPU_PER_CYCLE,
    MEASURES
};

/* Times are in microseconds. */
void race_run(const struct site *site, const struct driver *driver, const struct workload *workload,
              usec duration, double result[MEASURES]);

#endif
