/* Time on the client's side, on the clock that counts suspend. */
#ifndef LOCKD_CLIENT_CLOCK_H
#define LOCKD_CLIENT_CLOCK_H

#include "proto/terms.h"

#include <time.h>

static inline usec clock_read(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SEC + now.tv_nsec / 1000;
}

static inline usec boot_now(void) {
    return clock_read(CLOCK_BOOTTIME);
}

static inline usec usec_min(usec a, usec b) {
    return a < b ? a : b;
}

static inline usec usec_max(usec a, usec b) {
    return a > b ? a : b;
}

static inline struct timespec timespec_of(usec time) {
    return (struct timespec){time / SEC, time % SEC * 1000};
}

/* A time-out for poll(): rounded up, and an hour at most. */
static inline int poll_ms(usec duration) {
    return duration > 0 ? (int)((usec_min(duration, 3600 * SEC) + MSEC - 1) / MSEC) : 0;
}

/* Rounded down, and 0 if the moment has passed. */
static inline int64_t ms_until(usec moment, usec now) {
    return moment > now ? (moment - now) / MSEC : 0;
}

/* NEVER for a negative or an absurdly long one. */
static inline usec timeout_from_ms(int64_t ms) {
    return ms < 0 || ms > DURATION_MAX / MSEC ? NEVER : ms * MSEC;
}

#endif
