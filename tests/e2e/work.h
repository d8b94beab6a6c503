/* Counts the work that Redis does, which unlike its speed does not depend on the machine. */
#ifndef LOCKD_TESTS_WORK_H
#define LOCKD_TESTS_WORK_H

#include "tests/support/support.h"

struct work {
    int64_t scripts;
    int64_t commands; /* those inside scripts too */
    int64_t bytes;    /* received from clients, plus written to keys */
};

/* A Redis that logs its writes, which is how their size is known. */
struct redis *work_redis_start(void);
/* All since it started. */
struct work work_total(struct redis *redis);
struct work work_since(struct redis *redis, struct work before);
/* How often it has run this command, given in lower case. */
int64_t work_calls(struct redis *redis, const char *command);

/* Fails if this took more than `factor` times the commands or the bytes of the base. */
void work_expect_within(struct work work, double factor, struct work base);

#endif
