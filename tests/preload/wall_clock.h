/* What a test shares, through a mapped file, with a program whose wall clock it steers. */
#ifndef LOCKD_TESTS_WALL_CLOCK_H
#define LOCKD_TESTS_WALL_CLOCK_H

#include <stdint.h>

/* The environment variable that names the file. */
#define WALL_CLOCK_FILE "LOCKD_TEST_WALL_CLOCK"

/* The program sees the true time, plus the offset, plus the gain since `gaining_since_us`. */
struct wall_clock {
    _Atomic int64_t offset_us;
    _Atomic int64_t gain_percent, gaining_since_us;
};

static inline int64_t wall_clock_gain_us(const struct wall_clock *clock, int64_t true_us) {
    int64_t percent = clock->gain_percent;
    return percent * ((true_us - clock->gaining_since_us) / 100);
}

#endif
