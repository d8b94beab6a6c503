/* Scenarios: measurements that start their own Redis and daemons. Each runs in a process of its own, so
 * that all it started ends with it, and so that those which mostly wait can run side by side. */
#ifndef LOCKD_BENCH_SCENARIO_H
#define LOCKD_BENCH_SCENARIO_H

#include "tests/bench/bench.h"

/* A cost counts as the same as another up to this ratio. */
#define SAME_COST 1.5

struct scenario {
    const char *name;
    void (*run)(const void *parameters);
    const void *parameters;
};

/* Begins a table of scenarios. */
void scenario_table(const char *heading);
/* Runs those that the filters select, `at_once` at a time, and prints their rows in order. The list ends with
 * a row without a name. */
void scenarios_run(const struct options *options, const struct scenario *scenarios, int at_once);

/* These print a row under the name of the running scenario. */
void scenario_figure(const char *what, const char *value, const char *target);
/* The ratio has no target if `most` is 0. */
void scenario_ratio(const char *what, double value, double base, const char *unit, double most);
/* A count that should be zero. */
void scenario_mishaps(const char *what, int count);

#endif
