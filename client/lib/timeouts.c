/* The sweep that times calls out and enforces the holds' deadlines. */
#include "client/lib/timeouts.h"

#include "client/lib/call.h"
#include "client/lib/deadline.h"
#include "client/lib/outcome.h"

struct sweep {
    struct lockd *lockd;
    usec now;
};

static void call_sweep(void *context, struct entry *entry) {
    const struct sweep *sweep = context;
    struct call *call = (struct call *)entry;
    usec expiry = call_expiry(sweep->lockd, call);
    if (expiry <= sweep->now)
        outcome_time_out(sweep->lockd, call);
    else
        sweep->lockd->due = usec_min(sweep->lockd->due, expiry);
}

static void hold_sweep(void *context, struct entry *entry) {
    const struct sweep *sweep = context;
    deadline_enforce(sweep->lockd, (struct hold *)entry, sweep->now);
}

usec timeouts_next(const struct lockd *lockd) {
    return usec_min(lockd->due, lockd->retry_at);
}

void timeouts_sweep(struct lockd *lockd, usec now) {
    if (now < lockd->due)
        return;
    struct sweep sweep = {lockd, now};
    lockd->due = NEVER;
    entries_visit(&lockd->calls, call_sweep, &sweep);
    /* A program that takes no events cannot be notified of a loss, and may call too seldom to renew. */
    if (lockd->epoll >= 0)
        entries_visit(&lockd->holds, hold_sweep, &sweep);
    /* Sweeps of a large table are spaced out, by 20 ms for 100,000 entries. */
    usec earliest = now + (usec)(lockd->calls.count + lockd->holds.count) / 5;
    if (lockd->due < earliest)
        lockd->due = earliest;
}
