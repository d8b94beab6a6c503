/* Logs lost locks, but only the first few of a flood. */
#ifndef LOCKD_SERVER_LOSS_LOG_H
#define LOCKD_SERVER_LOSS_LOG_H

#include "daemon/core/core.h"

/* Each reason has its own allowance, so that a client's short leases cannot hide an outage. */
struct loss_log {
    struct loss_period {
        usec ends;
        unsigned count;
    } periods[LOSSES];
};

void loss_log_add(struct loss_log *log, const struct lock_event *event, usec now);

#endif
