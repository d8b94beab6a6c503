/* The core's deadlines: an intrusive binary heap on whatever clock the caller passes in. */
#ifndef LOCKD_CORE_TIMERS_H
#define LOCKD_CORE_TIMERS_H

#include "proto/terms.h"

enum timer_kind { TIMER_LOCK, TIMER_CLAIM, TIMER_REQUEST, TIMER_KEEP };

struct timer {
    usec at;        /* NEVER while it is not set */
    uint32_t index; /* its place in the heap */
    enum timer_kind kind;
};

struct timers {
    struct timer **heap;
    uint32_t count, capacity;
};

static inline struct timer timer_unset(enum timer_kind kind) {
    return (struct timer){.at = NEVER, .kind = kind};
}

/* NEVER clears it. */
void timers_set(struct timers *timers, struct timer *timer, usec at);
/* The earliest, or NULL. */
struct timer *timers_first(const struct timers *timers);

#endif
