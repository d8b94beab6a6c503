/* What the outcome of a call does to the holds: a reply, a time-out, or an unlock with the daemon away. */
#include "client/lib/outcome.h"

#include "client/lib/call.h"
#include "client/lib/deadline.h"
#include "client/lib/hold.h"
#include "proto/words.h"

#include <stdio.h>

/* True if the hold is lost, and the call then has the reason for the program. */
static bool loss_copy_to_call(const struct hold *hold, struct call *call) {
    if (hold->lost && !call->done)
        snprintf(call->reason, sizeof call->reason, "%s", loss_word(hold->reason));
    return hold->lost;
}

static enum lockd_status holds_grant(struct lockd *lockd, struct call *call) {
    struct hold *holds[NAMES_MAX];
    size_t name_count = call->name_count;
    for (size_t i = 0; i < name_count; i++) {
        holds[i] = hold_find(lockd, call->names[i], call->owner);
        /* A new grant must not hide the loss of the lock that the call was to re-enter. */
        if (holds[i] && loss_copy_to_call(holds[i], call))
            return LOCKD_LOST;
    }
    bool allocated = true;
    for (size_t i = 0; i < name_count; i++) {
        struct hold *hold = holds[i];
        /* A new grant, which has overtaken the reply to the old hold's UNLOCK. */
        if (hold && (hold->token != call->tokens[i] || (name_count == 1 && call->count == 1))) {
            hold_remove(lockd, hold);
            hold = NULL;
        }
        holds[i] = hold ? hold : hold_add(lockd, call->names[i], call->owner);
        allocated = allocated && holds[i];
    }
    for (size_t i = 0; i < name_count; i++) {
        struct hold *hold = holds[i];
        if (allocated) {
            if (!hold->count++) {
                hold->token = call->tokens[i];
                hold->granted_by = call->entry.hash;
                hold->lease_end = call->lease ? 0 : NEVER;
            }
            deadline_advance(lockd, hold, call);
        } else if (hold && !hold->count) {
            hold_remove(lockd, hold);
        }
    }
    return allocated ? LOCKD_OK : LOCKD_SYSTEM;
}

struct renewal {
    struct lockd *lockd;
    const struct call *call;
};

static void hold_renew(void *context, struct entry *entry) {
    const struct renewal *renewal = context;
    struct hold *hold = (struct hold *)entry;
    if (!hold->lost && !hold->resuming)
        deadline_advance(renewal->lockd, hold, renewal->call);
}

/* NULL too if the name has been granted anew since the call was made. */
static struct hold *hold_of_call(const struct lockd *lockd, const struct call *call, size_t i) {
    struct hold *hold = hold_find(lockd, call->names[i], call->owner);
    return hold && hold->granted_by < call->entry.hash ? hold : NULL;
}

enum lockd_status outcome_apply(struct lockd *lockd, struct call *call, enum lockd_status status) {
    if (call->verb == VERB_LOCK)
        return status == LOCKD_OK ? holds_grant(lockd, call) : status;
    if (call->verb == VERB_RENEW) {
        lockd->renew_pending = false;
        if (status == LOCKD_OK)
            entries_visit(&lockd->holds, hold_renew, &(struct renewal){lockd, call});
        return status;
    }
    bool lost = false;
    for (size_t i = 0; i < call->name_count; i++) {
        struct hold *hold = hold_of_call(lockd, call, i);
        if (!hold)
            continue;
        if (call->verb == VERB_HOLD)
            hold->resuming = false;
        if ((call->verb == VERB_HOLD && status != LOCKD_OK) ||
            (call->verb == VERB_CHECK && status == LOCKD_TIMEOUT))
            hold_lose(lockd, hold, deadline_loss_reason(hold, boot_now()));
        lost = loss_copy_to_call(hold, call) || lost;
        if (call->verb != VERB_UNLOCK) {
            if (status == LOCKD_OK && !hold->lost)
                deadline_advance(lockd, hold, call);
        } else if (status == LOCKD_OK || status == LOCKD_LOST) {
            if (hold->lost_at_daemon || !--hold->count)
                hold_remove(lockd, hold);
        } else if (status == LOCKD_NOT_HELD && hold->lost && call->name_count == 1) {
            hold_remove(lockd, hold); /* A restarted daemon does not know it. */
        }
    }
    return lost && (status == LOCKD_OK || status == LOCKD_NOT_HELD || call->verb == VERB_CHECK) ? LOCKD_LOST
                                                                                                : status;
}

void outcome_time_out(struct lockd *lockd, struct call *call) {
    if (call->verb == VERB_LOCK || call->verb == VERB_RAW)
        call_send_cancel(lockd, call);
    enum lockd_status status = outcome_apply(lockd, call, LOCKD_TIMEOUT);
    call_fail(lockd, call, status,
              status == LOCKD_LOST  ? "the lock is lost: lockd does not answer"
              : lockd->reconnecting ? "lockd has gone, and has not come back"
                                    : "lockd does not answer");
}

/* Applies an UNLOCK ahead of its reply. LOCKD_TIMEOUT, with nothing done, if only the daemon can judge it. */
static enum lockd_status holds_unlock_early(struct lockd *lockd, struct call *call, usec now) {
    for (size_t i = 0; i < call->name_count; i++) {
        const struct hold *hold = hold_find(lockd, call->names[i], call->owner);
        /* Past its deadline a lock may be held or not. If there is a daemon to ask, it will say. */
        if (!hold || (hold == hold_of_call(lockd, call, i) && hold->deadline <= now && !hold->lost &&
                      lockd->socket >= 0))
            return LOCKD_TIMEOUT;
    }
    bool lost = false;
    call->applied = true;
    for (size_t i = 0; i < call->name_count; i++) {
        struct hold *hold = hold_of_call(lockd, call, i);
        if (!hold)
            continue;
        if (hold->deadline <= now)
            hold_lose(lockd, hold, deadline_loss_reason(hold, now));
        lost = loss_copy_to_call(hold, call) || lost;
        hold->count = hold->lost ? 0 : hold->count - 1;
        if (!i)
            call->count = hold->count;
        if (!hold->count) {
            call->tokens[i] = hold->token;
            hold_remove(lockd, hold);
        }
    }
    return lost ? LOCKD_LOST : LOCKD_OK;
}

void outcome_unlock_early(struct lockd *lockd, struct call *call, usec now) {
    if (call->verb != VERB_UNLOCK || !call->reply_pending || call->applied)
        return;
    enum lockd_status status = holds_unlock_early(lockd, call, now);
    if (status != LOCKD_TIMEOUT)
        call_fail(lockd, call, status, "the lock was lost before this unlock");
}
