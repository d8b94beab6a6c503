/* The times that follow from the `lease` setting. */
#include "daemon/lease/timing.h"

#include <assert.h>
#include <sys/param.h>

struct timing timing_for(usec lease) {
    assert(lease >= LEASE_MIN);
    struct timing timing = {
        .lease = lease,
        .heartbeat = MIN(MAX(lease / 60, 20 * MSEC), 500 * MSEC),
        .idle_heartbeat = lease / 30,
        .validity = lease / 1000 * VALID_PERMILLE,
        .trusted_validity = lease / (100 + DRIFT_PERCENT) * 100,
        .notice = lease / 6 + lease / 300 + 10 * MSEC,
        .stale_dns = lease / 6,
        .check_gap = MAX(lease / 8, SEC),
        .congested = MIN(lease / 8, 250 * MSEC),
        .retry = MIN(lease / 100, POLL),
    };
    assert(timing.heartbeat <= timing.idle_heartbeat);
    /* Holders ride out two thirds of a lease, however late after a heartbeat the outage begins. */
    assert(timing.heartbeat + lease * 2 / 3 + timing.notice < timing.validity);
    /* A dead host's locks are free within a lease, though its last heartbeat is seen one heartbeat late. */
    assert(lease / 1000 * DEAD_PERMILLE + timing.idle_heartbeat <= lease);
    /* A holder that is not told to stop reaches the new primary before the old one can end its session. */
    assert(timing.stale_dns < timing.notice);
    return timing;
}
