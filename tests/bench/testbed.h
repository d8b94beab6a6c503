/* A Redis and any number of daemons on default settings, with one client on each. */
#ifndef LOCKD_BENCH_TESTBED_H
#define LOCKD_BENCH_TESTBED_H

#include "tests/support/support.h"

struct testbed {
    struct redis *redis; /* NULL unless there is only one server */
    int size;
    struct host **hosts;
    struct talk **talks;
};

/* Both return once every daemon has granted a lock. */
struct testbed *testbed_start(int size);
struct testbed *testbed_start_with(const char *const *flags, int size);
/* Kills the daemons, which is much quicker than having them release all that they hold. */
void testbed_kill(struct testbed *bed);

/* Keeps the daemons off Redis's core. Else hundreds of them take turns with it in the middle of a script. */
void testbed_reserve_core(const struct testbed *bed);
/* How many scripts Redis has run. */
int64_t testbed_script_calls(const struct testbed *bed);
/* Sleeps, and returns the share of a core that Redis used meanwhile. */
double testbed_redis_load(const struct testbed *bed, usec duration);
/* Prints a row with the longest command in Redis's SLOWLOG. */
void testbed_report_longest_script(const struct testbed *bed);
/* How many LOST notices the clients have been sent. Drops all else that they have not read. */
int testbed_count_losses(const struct testbed *bed);

/* What a LIST adds up to. */
struct listing {
    int64_t holders; /* kept places too */
    int64_t waiters; /* right only for locks with one holder */
};
struct listing list_locks(struct talk *talk, const char *prefix);

/* Fails unless the next line is a grant. */
void expect_grant(struct talk *talk);
/* Pipelines LOCK requests for the names `prefix`0, `prefix`1 and so on, and reads their grants. */
void take_names(struct talk *talk, const char *prefix, int count);
/* Likewise for one name, each time as another owner. `terms` is the name and any options. */
void take_as_owners(struct talk *talk, const char *terms, int count);

#endif
