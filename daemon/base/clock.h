/* The daemon's clocks. */
#ifndef LOCKD_BASE_CLOCK_H
#define LOCKD_BASE_CLOCK_H

#include "proto/terms.h"

#include <time.h>

/* All deadlines are on this one: it counts suspend, and nobody can set it. */
static inline usec clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * SEC + now.tv_nsec / 1000;
}

/* Unix time. It may step, so it decides nothing about who holds a lock. */
static inline usec clock_wall(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * SEC + now.tv_nsec / 1000;
}

#endif
