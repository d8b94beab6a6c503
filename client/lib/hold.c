/* What the program holds, and each hold's safe deadline.
 *
 * One RENEW, for all holds, goes out when 1/18 of a hold's validity has passed. With no answer the hold is
 * lost when 1/7 is left for the program to stop in. The time between is over two thirds of the daemon's
 * lease. */
#include "client/lib/handle.h"

#include "proto/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* This near the end of a fixed lease, another renewal would only race with that end. */
#define LAST_STRETCH (300 * MSEC)
#define PATIENCE_MIN (50 * MSEC)
#define RENEW_PAUSE_MIN (10 * MSEC)
enum { RENEW_AFTER_PARTS = 18, NOTICE_PARTS = 7 };

struct hold *hold_find(const struct lockd *lockd, const char *name, const char *owner) {
    if (!lockd->holds.count)
        return NULL;
    uint64_t hash = entry_hash(name, owner);
    for (struct entry *entry = entries_chain(&lockd->holds, hash); entry; entry = entry->next) {
        struct hold *hold = (struct hold *)entry;
        if (entry->hash == hash && strcmp(hold->name, name) == 0 && strcmp(hold->owner, owner) == 0)
            return hold;
    }
    return NULL;
}

static struct hold *hold_new(struct lockd *lockd, const char *name, const char *owner) {
    struct hold *hold = malloc(sizeof *hold + strlen(name) + strlen(owner) + 2);
    if (!hold)
        return NULL;
    *hold = (struct hold){.entry.hash = entry_hash(name, owner)};
    char *after_name = stpcpy(hold->name, name) + 1;
    stpcpy(after_name, owner);
    hold->owner = after_name;
    entries_add(&lockd->holds, &hold->entry);
    return hold;
}

static void hold_free(struct lockd *lockd, struct hold *hold) {
    if (hold->notice.hold)
        TAILQ_REMOVE(&lockd->notices, &hold->notice, link);
    entries_remove(&lockd->holds, &hold->entry);
    free(hold);
}

void hold_lose(struct lockd *lockd, struct hold *hold, enum loss reason) {
    if (hold->lost)
        return;
    hold->lost = true;
    hold->reason = reason;
    hold->notice.hold = hold;
    TAILQ_INSERT_TAIL(&lockd->notices, &hold->notice, link);
}

void hold_hear_loss(struct lockd *lockd, const struct reply *notice, usec now) {
    const char *owner = reply_text(notice, "owner"), *word = reply_text(notice, "reason");
    struct hold *hold = hold_find(lockd, notice->name, owner ? owner : "");
    uint64_t token;
    if (!hold || (reply_number(notice, "token", &token) && token != hold->token))
        return;
    enum loss reason;
    usec valid;
    hold->deadline = usec_min(hold->deadline, reply_ms(notice, "valid_ms", &valid) ? now + valid : now);
    hold->told = true;
    hold_lose(lockd, hold, word && loss_parse(word, &reason) ? reason : LOSS_TAKEN);
}

void hold_give_back(struct lockd *lockd, struct hold *hold, usec keep) {
    struct request_line request;
    request_about(&request, VERB_UNLOCK, hold->name, hold->owner);
    request.args.keep = keep;
    while (hold->count > 1) {
        call_tell(lockd, &request);
        hold->count--;
        if (!hold->lost)
            return;
    }
    struct call *last = call_own(lockd, &request);
    if (last) {
        last->applied = true;
        last->tokens[0] = hold->token;
    }
    hold_free(lockd, hold);
}

static void hold_confirm(struct lockd *lockd, struct hold *hold, const struct call *call) {
    bool fixed = hold->end != NEVER;
    if (fixed && call->verb != VERB_RENEW)
        hold->end = usec_max(hold->end, usec_max(call->lease_end, call->deadline));
    hold->deadline = usec_max(hold->deadline, usec_min(call->deadline, hold->end));
    usec from = call->sent + call->waited, valid = hold->deadline - from;
    /* A daemon without sessions does not say when a fixed lease ends. */
    bool ending =
        fixed && (valid < LAST_STRETCH || (hold->deadline == hold->end && !lockd->session.unsupported));
    hold->renewing = ending;
    hold->notice_at = ending ? hold->deadline : hold->deadline - valid / NOTICE_PARTS;
    hold->due = ending ? hold->deadline : from + usec_max(valid / RENEW_AFTER_PARTS, RENEW_PAUSE_MIN);
    lockd->due = usec_min(lockd->due, hold->due);
}

/* Notes the reason for the program. */
static bool hold_fails_call(const struct hold *hold, struct call *call) {
    if (hold->lost && !call->done)
        snprintf(call->reason, sizeof call->reason, "%s", loss_word(hold->reason));
    return hold->lost;
}

static enum lockd_status holds_grant(struct lockd *lockd, struct call *call) {
    struct hold *holds[NAMES_MAX];
    for (size_t i = 0; i < call->name_count; i++) {
        holds[i] = hold_find(lockd, call->names[i], call->owner);
        /* A new grant must not hide the loss of the lock that the call was to re-enter. */
        if (holds[i] && hold_fails_call(holds[i], call))
            return LOCKD_LOST;
    }
    bool whole = true;
    for (size_t i = 0; i < call->name_count; i++) {
        struct hold *hold = holds[i];
        /* The reply to its UNLOCK has been overtaken. */
        if (hold && (hold->token != call->tokens[i] || (call->name_count == 1 && call->count == 1))) {
            hold_free(lockd, hold);
            hold = NULL;
        }
        holds[i] = hold ? hold : hold_new(lockd, call->names[i], call->owner);
        whole = whole && holds[i];
    }
    for (size_t i = 0; i < call->name_count; i++) {
        struct hold *hold = holds[i];
        if (whole) {
            if (!hold->count++) {
                hold->token = call->tokens[i];
                hold->granted_by = call->entry.hash;
                hold->end = call->lease ? 0 : NEVER;
            }
            hold_confirm(lockd, hold, call);
        } else if (hold && !hold->count) {
            hold_free(lockd, hold);
        }
    }
    return whole ? LOCKD_OK : LOCKD_SYSTEM;
}

struct renewal {
    struct lockd *lockd;
    const struct call *call;
};

static void hold_renew(void *context, struct entry *entry) {
    const struct renewal *renewal = context;
    struct hold *hold = (struct hold *)entry;
    if (!hold->lost && !hold->doubted)
        hold_confirm(renewal->lockd, hold, renewal->call);
}

/* NULL too if the name has been granted anew since the call was made. */
static struct hold *hold_of_call(const struct lockd *lockd, const struct call *call, size_t i) {
    struct hold *hold = hold_find(lockd, call->names[i], call->owner);
    return hold && hold->granted_by < call->entry.hash ? hold : NULL;
}

static enum loss hold_loss_at(const struct hold *hold, usec now) {
    return hold->end <= now ? LOSS_EXPIRED : LOSS_UNREACHABLE;
}

enum lockd_status holds_update(struct lockd *lockd, struct call *call, enum lockd_status status) {
    if (call->verb == VERB_LOCK)
        return status == LOCKD_OK ? holds_grant(lockd, call) : status;
    if (call->verb == VERB_RENEW) {
        lockd->renewing = false;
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
            hold->doubted = false;
        if ((call->verb == VERB_HOLD && status != LOCKD_OK) ||
            (call->verb == VERB_CHECK && status == LOCKD_TIMEOUT))
            hold_lose(lockd, hold, hold_loss_at(hold, boot_now()));
        lost = hold_fails_call(hold, call) || lost;
        if (call->verb != VERB_UNLOCK) {
            if (status == LOCKD_OK && !hold->lost)
                hold_confirm(lockd, hold, call);
        } else if (status == LOCKD_OK || status == LOCKD_LOST) {
            if (hold->told || !--hold->count)
                hold_free(lockd, hold);
        } else if (status == LOCKD_NOT_HELD && hold->lost && call->name_count == 1) {
            hold_free(lockd, hold); /* A restarted daemon has never heard of it. */
        }
    }
    return lost && (status == LOCKD_OK || status == LOCKD_NOT_HELD || call->verb == VERB_CHECK) ? LOCKD_LOST
                                                                                                : status;
}

enum lockd_status holds_unlock_early(struct lockd *lockd, struct call *call, usec now) {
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
            hold_lose(lockd, hold, hold_loss_at(hold, now));
        lost = hold_fails_call(hold, call) || lost;
        hold->count = hold->lost ? 0 : hold->count - 1;
        if (!i)
            call->count = hold->count;
        if (!hold->count) {
            call->tokens[i] = hold->token;
            hold_free(lockd, hold);
        }
    }
    return lost ? LOCKD_LOST : LOCKD_OK;
}

usec hold_patience(const struct hold *hold, usec now) {
    /* A deadline that has passed promises nothing either way, so the daemon gets time to say. */
    if (hold->deadline <= now)
        return SEC;
    /* A program that asks late still gives the daemon most of what is left. */
    return usec_max(hold->notice_at - now, usec_max((hold->deadline - now) * 3 / 4, PATIENCE_MIN));
}

/* With no connection, the answer to the next HOLD will do instead. */
static void renewal_ask(struct lockd *lockd, const struct hold *hold) {
    struct request_line request;
    if (lockd->socket < 0 || lockd->renewing)
        return;
    if (lockd->session.unsupported) {
        request_about(&request, VERB_CHECK, hold->name, hold->owner);
        call_own(lockd, &request);
    } else {
        request_about(&request, VERB_RENEW, "", "");
        lockd->renewing = call_own(lockd, &request);
    }
}

void hold_tend(struct lockd *lockd, struct hold *hold, usec now) {
    if (hold->lost)
        return;
    if (hold->deadline <= now || (hold->renewing && hold->due <= now)) {
        hold_lose(lockd, hold, hold->deadline <= now ? hold_loss_at(hold, now) : LOSS_UNREACHABLE);
        return;
    }
    if (hold->due <= now) {
        renewal_ask(lockd, hold);
        hold->renewing = true;
        hold->due = usec_min(now + hold_patience(hold, now), hold->deadline);
    }
    lockd->due = usec_min(lockd->due, hold->due);
}
