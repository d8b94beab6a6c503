/* What the program holds, and each hold's safe deadline.
 *
 * CHECK goes out when a third of the validity has passed. If three quarters of the rest pass with no reply,
 * the hold is lost: that leaves the program a sixth to stop in, as the daemon's own notice would. */
#include "client/lib/handle.h"

#include "proto/words.h"

#include <stdlib.h>
#include <string.h>

/* This near the end of a fixed lease, another CHECK would only race with that end. */
#define LAST_STRETCH (300 * MSEC)
#define PATIENCE_MIN (50 * MSEC)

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
    do
        call_tell(lockd, VERB_UNLOCK, hold->name, hold->owner, keep);
    while (--hold->count && hold->lost);
    if (!hold->count)
        hold_free(lockd, hold);
}

static void hold_confirm(struct lockd *lockd, struct hold *hold, const struct call *call) {
    if (hold->deadline < call->deadline)
        hold->deadline = call->deadline;
    usec valid = hold->deadline - (call->sent + call->waited);
    hold->checking = hold->fixed && valid < LAST_STRETCH;
    hold->due = hold->checking ? hold->deadline : hold->deadline - valid * 2 / 3;
    lockd->due = usec_min(lockd->due, hold->due);
}

static enum lockd_status holds_grant(struct lockd *lockd, const struct call *call) {
    struct hold *holds[NAMES_MAX];
    bool whole = true;
    for (size_t i = 0; i < call->name_count; i++) {
        struct hold *hold = hold_find(lockd, call->names[i], call->owner);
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
                hold->fixed = call->fixed;
            }
            hold_confirm(lockd, hold, call);
        } else if (hold && !hold->count) {
            hold_free(lockd, hold);
        }
    }
    return whole ? LOCKD_OK : LOCKD_SYSTEM;
}

enum lockd_status holds_update(struct lockd *lockd, const struct call *call, enum lockd_status status) {
    if (call->verb == VERB_LOCK)
        return status == LOCKD_OK ? holds_grant(lockd, call) : status;
    bool lost = false;
    for (size_t i = 0; i < call->name_count; i++) {
        struct hold *hold = hold_find(lockd, call->names[i], call->owner);
        if (!hold || hold->granted_by > call->entry.hash)
            continue;
        if (call->verb == VERB_CHECK && status == LOCKD_TIMEOUT)
            hold_lose(lockd, hold, LOSS_UNREACHABLE);
        lost = lost || hold->lost;
        if (call->verb != VERB_UNLOCK) {
            if (status == LOCKD_OK && !hold->lost)
                hold_confirm(lockd, hold, call);
        } else if ((status == LOCKD_OK || status == LOCKD_LOST) && (hold->told || !--hold->count)) {
            hold_free(lockd, hold);
        }
    }
    return lost && (status == LOCKD_OK || call->verb == VERB_CHECK) ? LOCKD_LOST : status;
}

usec hold_patience(const struct hold *hold, usec now) {
    /* A deadline that has passed promises nothing either way, so the daemon gets time to say. */
    if (hold->deadline <= now)
        return SEC;
    usec patience = (hold->deadline - now) * 3 / 4;
    return patience > PATIENCE_MIN ? patience : PATIENCE_MIN;
}

void hold_tend(struct lockd *lockd, struct hold *hold, usec now) {
    if (hold->lost)
        return;
    if (hold->deadline <= now || (hold->checking && hold->due <= now)) {
        hold_lose(lockd, hold, hold->fixed && hold->deadline <= now ? LOSS_EXPIRED : LOSS_UNREACHABLE);
        return;
    }
    if (hold->due <= now) {
        struct request check;
        struct call *call;
        request_init(&check, VERB_CHECK);
        check.ask.names[0] = hold->name;
        check.ask.name_count = 1;
        check.ask.owner = hold->owner;
        call_start(lockd, &check, NULL, AUDIENCE_NONE, NEVER, &call);
        hold->checking = true;
        hold->due = usec_min(now + hold_patience(hold, now), hold->deadline);
    }
    lockd->due = usec_min(lockd->due, hold->due);
}
