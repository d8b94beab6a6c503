/* The one clock that the daemon reads: it counts suspend, and nobody can set it. */
#ifndef LOCKD_BASE_CLOCK_H
#define LOCKD_BASE_CLOCK_H

#include "proto/terms.h"

#include <time.h>

static inline usec clock_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * SEC + now.tv_nsec / 1000;
}

#endif
