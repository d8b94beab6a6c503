/* libevent's timers, in the daemon's unit of time. */
#ifndef LOCKD_BASE_TIMER_H
#define LOCKD_BASE_TIMER_H

#include "proto/terms.h"

#include <event2/event.h>

/* Replaces the timer's earlier setting. With a delay that is over, it fires in the loop's next turn. */
static inline void timer_set(struct event *timer, usec delay) {
    if (delay < 0)
        delay = 0;
    evtimer_add(timer, (&(struct timeval){.tv_sec = delay / SEC, .tv_usec = delay % SEC}));
}

#endif
