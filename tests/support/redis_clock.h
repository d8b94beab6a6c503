/* A Redis whose wall clock the test can step or speed up.
 *
 *     struct redis *redis = redis_boot(redis_with_clock(redis_prepare(NULL)));
 *     redis_clock_step(redis, 35 * SEC);
 */
#ifndef LOCKD_TESTS_REDIS_CLOCK_H
#define LOCKD_TESTS_REDIS_CLOCK_H

#include "tests/support/redis.h"

/* Takes effect at its next boot. The clock starts true, and keeps its error through restarts. */
struct redis *redis_with_clock(struct redis *redis);
/* Forward, or back if negative. */
void redis_clock_step(struct redis *redis, usec by);
/* From now on it runs this much fast, or slow if negative. */
void redis_clock_gain(struct redis *redis, int percent);

#endif
