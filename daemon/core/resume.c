/* Looks after the claims that an earlier daemon left, until their client confirms them. */
#include "daemon/core/resume.h"

#include "daemon/core/answer.h"
#include "daemon/core/keep.h"

void claim_wait_dormant(struct core *core, struct claim *claim, usec now) {
    struct lock_args args = {.tag = "", .owner = claim->owner, .names = {claim->lock->name}, .name_count = 1};
    struct request *request = request_new(core, claim->client, REQUEST_LOCK, &args, now);
    request->dormant = true;
    request->parts[0].claim = claim;
    claim->request = request;
}

void claim_drop(struct core *core, struct claim *claim, usec now) {
    if (claim->request) {
        request_end(core, claim->request, NULL, now);
        return;
    }
    if (claim->state == CLAIM_HELD)
        keep_free(core, keep_of(core, claim), now);
    claim_free(core, claim, now);
}

struct claim *claim_take_over(struct core *core, struct claim *claim, const struct lock_args *args,
                              usec now) {
    bool usable = claim->state == CLAIM_HELD || (claim->state == CLAIM_WAITING && args->wait);
    if (!usable || !claim_is_kind(claim, args->mode, args->limit)) {
        claim_drop(core, claim, now);
        return NULL;
    }
    if (claim->request) {
        claim->request->parts[0].claim = NULL;
        request_end(core, claim->request, NULL, now);
    }
    claim->request = NULL;
    claim->unconfirmed = false;
    claim->count = 0;
    return claim;
}
