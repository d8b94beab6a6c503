/* A host's view of a bucket's clock. */
#include "daemon/lease/bucket_clock.h"

#include <sys/param.h>

/* More than any real clock gains, and little enough not to matter otherwise. */
enum { SLEW_ONE_IN = 1000 };

int64_t bucket_clock_estimate(const struct bucket_clock *clock, usec now) {
    return clock->reading + (clock->read_at ? now - clock->read_at : 0);
}

void bucket_clock_raise(struct bucket_clock *clock, int64_t reading, usec now) {
    if (reading <= bucket_clock_estimate(clock, now))
        return;
    clock->reading = reading;
    clock->read_at = now;
}

void bucket_clock_slew(struct bucket_clock *clock, int64_t wall, usec now) {
    int64_t estimate = bucket_clock_estimate(clock, now);
    if (!clock->read_at || estimate <= wall || now - clock->read_at < SEC)
        return;
    clock->reading = estimate - MIN((now - clock->read_at) / SLEW_ONE_IN, estimate - wall);
    clock->read_at = now;
}

void bucket_clock_sample(struct bucket_clock *clock, int64_t reading, usec span, usec now) {
    const struct clock_sample *last = &clock->samples[(clock->sample_count - 1) % CLOCK_SAMPLES];
    if (!clock->sample_count ||
        (now - last->seen_at >= span / (CLOCK_SAMPLES * 3 / 4) && reading > last->reading))
        clock->samples[clock->sample_count++ % CLOCK_SAMPLES] = (struct clock_sample){reading, now};
}

const struct clock_sample *bucket_clock_after(const struct bucket_clock *clock, int64_t stamp) {
    size_t low = clock->sample_count - MIN(clock->sample_count, CLOCK_SAMPLES), high = clock->sample_count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (clock->samples[middle % CLOCK_SAMPLES].reading < stamp)
            low = middle + 1;
        else
            high = middle;
    }
    return low < clock->sample_count ? &clock->samples[low % CLOCK_SAMPLES] : NULL;
}
