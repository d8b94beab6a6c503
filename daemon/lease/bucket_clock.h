/* A host's view of a bucket's clock.
 *
 * The clock lives in Redis, and each batch moves it up to its sender's estimate. A wall clock sets it only
 * when no daemon has kept it going. It gives tokens and the order of waiters, and ends the keeps of sessions
 * that have ended. It may jump, so it never ends a lease. For that a host remembers when it saw which
 * reading, and counts on its own monotonic clock. */
#ifndef LOCKD_LEASE_BUCKET_CLOCK_H
#define LOCKD_LEASE_BUCKET_CLOCK_H

#include "proto/terms.h"

enum { CLOCK_SAMPLES = 512 };

struct bucket_clock {
    int64_t reading; /* the clock had reached this... */
    usec read_at;    /* ...at this time. 0 for a reading from `state_dir`, whose age is unknown */
    struct clock_sample {
        int64_t reading;
        usec seen_at;
    } samples[CLOCK_SAMPLES];
    size_t sample_count; /* ever taken; the array is a ring */
};

/* The least that the clock would show if this host sent a batch now. */
int64_t bucket_clock_estimate(const struct bucket_clock *clock, usec now);
void bucket_clock_raise(struct bucket_clock *clock, int64_t reading, usec now);
/* Keeps the estimate from creeping ahead of the wall clock, which tokens start from if all else is lost. */
void bucket_clock_slew(struct bucket_clock *clock, int64_t wall, usec now);

/* Remembers a reading. The samples reach back a little further than `span`. */
void bucket_clock_sample(struct bucket_clock *clock, int64_t reading, usec span, usec now);
/* The earliest sample that was taken after this stamp was made, or NULL. */
const struct clock_sample *bucket_clock_after(const struct bucket_clock *clock, int64_t stamp);

#endif
