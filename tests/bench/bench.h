/* What the parts of the benchmark share. */
#ifndef LOCKD_BENCH_H
#define LOCKD_BENCH_H

#include "tests/support/support.h"

enum { HOSTS = 3 };
#define NETWORK_DELAY (MSEC / 4) /* each way */

struct options {
    int runs;
    usec duration; /* of one run */
    const char *const *filters;
};

/* A way to reach Redis, and daemons that use it. */
struct site {
    const char *name;
    struct redis *redis;
    int port;
    struct host *hosts[HOSTS];
};

enum { NETWORK, LOOPBACK, SITES };

/* True if the filters ask for the row with this name. */
bool options_select(const struct options *options, const char *row);

/* Each runs its selected rows and prints their table. */
void cycles_run(const struct options *options, const struct site sites[SITES], const char *chart_path);
void latency_run(const struct options *options, const struct site sites[SITES]);
void java_run(const struct options *options, const struct site sites[SITES]);
void python_run(const struct options *options, const struct site sites[SITES]);
void scale_run(const struct options *options);
void growth_run(const struct options *options);
void fleets_run(const struct options *options);
void operators_run(const struct options *options);
void eviction_run(const struct options *options);
void recovery_run(const struct options *options);
void restart_run(const struct options *options);

#endif
