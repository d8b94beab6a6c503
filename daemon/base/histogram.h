/* Counts durations in fixed buckets, for the metrics. */
#ifndef LOCKD_BASE_HISTOGRAM_H
#define LOCKD_BASE_HISTOGRAM_H

#include "proto/terms.h"

enum { HISTOGRAM_BUCKETS = 16 };

struct histogram {
    uint64_t buckets[HISTOGRAM_BUCKETS]; /* each duration counts in one bucket only */
    double sum_s;
};

/* The longest duration that a bucket takes; NEVER for the last. */
static inline usec histogram_bound(size_t bucket) {
    static const usec bounds[HISTOGRAM_BUCKETS] = {
        100,        250, 500,     MSEC,     2500,     5 * MSEC,  10 * MSEC,  25 * MSEC,
        100 * MSEC, SEC, 5 * SEC, 30 * SEC, 60 * SEC, 600 * SEC, 3600 * SEC, NEVER,
    };
    return bounds[bucket];
}

static inline void histogram_add(struct histogram *histogram, usec duration) {
    size_t bucket = 0;
    while (duration > histogram_bound(bucket))
        bucket++;
    histogram->buckets[bucket]++;
    histogram->sum_s += (double)duration / SEC;
}

#endif
