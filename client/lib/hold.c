/* The table of locks that the program holds, or has lost and not yet unlocked. */
#include "client/lib/hold.h"

#include "client/lib/call.h"
#include "client/lib/output.h"
#include "client/lib/status.h"
#include "proto/words.h"

#include <stdlib.h>
#include <string.h>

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

struct hold *hold_add(struct lockd *lockd, const char *name, const char *owner) {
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

void hold_remove(struct lockd *lockd, struct hold *hold) {
    if (hold->event.hold)
        TAILQ_REMOVE(&lockd->events, &hold->event, link);
    entries_remove(&lockd->holds, &hold->entry);
    free(hold);
}

void hold_lose(struct lockd *lockd, struct hold *hold, enum loss reason) {
    if (hold->lost)
        return;
    hold->lost = true;
    hold->reason = reason;
    hold->event.hold = hold;
    TAILQ_INSERT_TAIL(&lockd->events, &hold->event, link);
}

enum lockd_status hold_loss_status(const struct hold *hold) {
    status_fail(LOCKD_LOST, "the lock %.300s is lost (%s)", hold->name, loss_word(hold->reason));
    status_set_reason(loss_word(hold->reason));
    return LOCKD_LOST;
}

void hold_unlock(struct lockd *lockd, struct hold *hold, usec keep) {
    struct request_line request;
    request_about(&request, VERB_UNLOCK, hold->name, hold->owner);
    request.args.keep = keep;
    while (hold->count > 1) {
        output_send(lockd, &request);
        hold->count--;
        if (!hold->lost)
            return;
    }
    struct call *last = call_start_internal(lockd, &request);
    if (last) {
        last->applied = true;
        last->tokens[0] = hold->token;
    }
    hold_remove(lockd, hold);
}
