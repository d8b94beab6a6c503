/* Each hold's safe deadline: renewing it, and declaring the loss if that fails.
 *
 * One RENEW, for all holds, goes out when 1/18 of a hold's validity has passed. With no answer the hold is
 * lost when 1/7 is left for the program to stop in. The time between is over two thirds of the daemon's
 * lease. */
#include "client/lib/deadline.h"

#include "client/lib/call.h"
#include "client/lib/hold.h"
#include "client/lib/output.h"

/* This near the end of a fixed lease, another renewal would only race with that end. */
#define LEASE_END_MARGIN (300 * MSEC)
#define REPLY_TIMEOUT_MIN (50 * MSEC)
#define RENEW_PAUSE_MIN (10 * MSEC)
enum { RENEW_AFTER_DIVISOR = 18, STOP_TIME_DIVISOR = 7 };

void deadline_advance(struct lockd *lockd, struct hold *hold, const struct call *call) {
    bool fixed = hold->lease_end != NEVER;
    if (fixed && call->verb != VERB_RENEW)
        hold->lease_end = usec_max(hold->lease_end, usec_max(call->lease_end, call->deadline));
    hold->deadline = usec_max(hold->deadline, usec_min(call->deadline, hold->lease_end));
    usec from = call->sent + call->waited, valid = hold->deadline - from;
    /* A daemon without sessions does not say when a fixed lease ends. */
    bool ending = fixed && (valid < LEASE_END_MARGIN ||
                            (hold->deadline == hold->lease_end && !lockd->session.unsupported));
    hold->lose_when_due = ending;
    hold->report_loss_at = ending ? hold->deadline : hold->deadline - valid / STOP_TIME_DIVISOR;
    hold->due = ending ? hold->deadline : from + usec_max(valid / RENEW_AFTER_DIVISOR, RENEW_PAUSE_MIN);
    lockd->due = usec_min(lockd->due, hold->due);
}

enum loss deadline_loss_reason(const struct hold *hold, usec now) {
    return hold->lease_end <= now ? LOSS_EXPIRED : LOSS_UNREACHABLE;
}

usec deadline_reply_timeout(const struct hold *hold, usec now) {
    /* A deadline that has passed promises nothing either way, so the daemon gets time to say. */
    if (hold->deadline <= now)
        return SEC;
    /* A program that asks late still gives the daemon most of what is left. */
    return usec_max(hold->report_loss_at - now, usec_max((hold->deadline - now) * 3 / 4, REPLY_TIMEOUT_MIN));
}

/* With no connection, the reply to the next HOLD renews it instead. */
static void renewal_send(struct lockd *lockd, const struct hold *hold) {
    struct request_line request;
    if (lockd->socket < 0 || lockd->renew_pending)
        return;
    if (lockd->session.unsupported) {
        request_about(&request, VERB_CHECK, hold->name, hold->owner);
        call_start_internal(lockd, &request);
    } else {
        request_about(&request, VERB_RENEW, "", "");
        lockd->renew_pending = call_start_internal(lockd, &request);
    }
}

void deadline_enforce(struct lockd *lockd, struct hold *hold, usec now) {
    if (hold->lost)
        return;
    if (hold->deadline <= now || (hold->lose_when_due && hold->due <= now)) {
        hold_lose(lockd, hold, hold->deadline <= now ? deadline_loss_reason(hold, now) : LOSS_UNREACHABLE);
        return;
    }
    if (hold->due <= now) {
        renewal_send(lockd, hold);
        hold->lose_when_due = true;
        hold->due = usec_min(now + deadline_reply_timeout(hold, now), hold->deadline);
    }
    lockd->due = usec_min(lockd->due, hold->due);
}
