/* The public functions for clients' commands on locks: each answers at once, or starts a request. */
#include "daemon/core/acquire.h"
#include "daemon/core/answer.h"
#include "daemon/core/changes.h"
#include "daemon/core/holder.h"
#include "daemon/core/keep.h"
#include "daemon/core/loss.h"
#include "daemon/core/save.h"

void core_lock(struct core *core, struct client *client, const struct lock_args *args, usec now) {
    buckets_expire(core, now);
    acquire_start(core, client, args, now);
    core_process_changes(core, now);
}

bool core_cancel(struct core *core, struct client *client, const char *tag, usec now) {
    struct request *request = request_find(core, client, tag);
    if (!request)
        return false;
    buckets_expire(core, now);
    request_fail(core, request, ERROR_CANCELLED, "the request was cancelled");
    core_process_changes(core, now);
    return true;
}

void core_check(struct core *core, struct client *client, const struct lock_args *args, usec now) {
    holder_answer_check(core, client, args, now);
    core_process_changes(core, now);
}

/* The client's count replaces the saved one: the client repeats the requests that it has no answer to. */
void core_confirm(struct core *core, struct client *client, const struct lock_args *args, uint64_t token,
                  uint32_t count, usec now) {
    struct claim *claim = claim_find(core, client, lock_find(core, args->names[0]), args->owner);
    if (!claim || !claim->count || claim->token != token) {
        answer_error(core, client, args->tag, ERROR_LOST,
                     "this session does not hold that lock with that token");
        return;
    }
    if (claim->unconfirmed)
        claim->count = count;
    claim->unconfirmed = false;
    core_check(core, client, args, now);
}

/* A lease's TTL counts only if it ends before the hold does. Otherwise it is there for a fixed lease. */
usec core_renew(struct core *core, struct client *client, usec now) {
    usec valid = NEVER;
    struct claim *claim;
    LIST_FOREACH (claim, &client->claims, link) {
        if (claim->state == CLAIM_HELD && claim->count)
            claim_expire(core, claim, now);
        if (claim->state != CLAIM_HELD || !claim->count)
            continue;
        const struct lease *lease = &claim->lock->lease;
        valid = MIN(valid, BUCKET_OF(core, claim->lock)->session.valid_until - now);
        if (lease->until < claim->ends.at)
            valid = MIN(valid, lease->until - now);
    }
    core_process_changes(core, now);
    return valid == NEVER ? 0 : valid;
}

/* Makes a request that is answered once Redis has heard of the change. */
static struct request *await_redis(struct core *core, struct client *client, enum request_kind kind,
                                   const struct lock_args *args, usec now) {
    struct request *request = request_new(core, client, kind, args, now);
    usec round_trip = BUCKET_OF(core, request->parts[0].lock)->session.round_trip;
    timers_set(&core->timers, &request->deadline, now + HOLDER_TIMEOUT + 3 * round_trip);
    return request;
}

/* Undoes one grant. The last frees the claim. */
static void unlock_claim(struct core *core, struct claim *claim, const struct lock_args *args, usec now) {
    if (args->keep == 0)
        keep_free(core, keep_of(core, claim), now);
    lock_touch(core, claim->lock);
    if (claim->count > 1 && claim->state == CLAIM_HELD) {
        claim->count--;
        return;
    }
    struct request *reentry = claim->request;
    if (reentry) {
        request_fail(core, reentry, ERROR_CANCELLED, "a lock that this request re-enters was released");
        for (size_t i = 0; i < reentry->part_count; i++)
            if (reentry->parts[i].claim == claim)
                reentry->parts[i].claim = NULL;
    }
    claim_free(core, claim, now);
}

void core_unlock(struct core *core, struct client *client, const struct lock_args *args, usec now) {
    assert(args->name_count);
    struct claim *claims[NAMES_MAX];
    enum error_code error = holder_find(core, client, args, claims, now);
    if (error == ERROR_NOT_HELD) {
        answer_error(core, client, args->tag, ERROR_NOT_HELD, NOT_HELD_MESSAGE);
        core_process_changes(core, now);
        return;
    }
    uint32_t count = claims[0]->count - 1;
    bool strict = false;
    for (size_t i = 0; i < args->name_count; i++) {
        strict |= claims[i]->lock->lease.hold == HOLD_STRICT;
        unlock_claim(core, claims[i], args, now);
    }
    /* Other hosts take a strict lease to be in use, so it is not free until Redis knows. */
    if (strict) {
        struct request *request = await_redis(core, client, REQUEST_UNLOCK, args, now);
        request->count = count;
        request->error = error;
        for (size_t i = 0; i < request->part_count; i++)
            if (request->parts[i].lock->lease.hold != HOLD_STRICT)
                part_set(core, &request->parts[i], PART_DONE);
    }
    core_process_changes(core, now);
    if (!strict) {
        struct answer answer = holder_unlock_answer(error, count);
        core->sink.answer(client->conn, args->tag, &answer);
    }
}

void core_extend(struct core *core, struct client *client, const struct lock_args *args, usec now) {
    struct claim *claims[NAMES_MAX];
    if (holder_find_or_answer(core, client, args, claims, now)) {
        bool fixed = true, longer = false;
        for (size_t i = 0; i < args->name_count; i++) {
            fixed &= claims[i]->ends.at != NEVER;
            longer |= claims[i]->ends.at < now + args->lease;
        }
        if (!fixed)
            answer_error(core, client, args->tag, ERROR_CONFLICT,
                         "the watchdog keeps that lock; only one taken with lease= can be extended");
        else if (longer)
            await_redis(core, client, REQUEST_EXTEND, args, now);
        else
            holder_answer_check(core, client, args, now);
    }
    core_process_changes(core, now);
}

static const char *downgrade_obstacle(const struct claim *claim) {
    if (claim->mode != MODE_EXCLUSIVE && !(claim->mode == MODE_SHARED && claim->client->resuming))
        return "only an exclusive lock can step down to a shared one";
    if (claim->lock->lease.policy == POLICY_REDISSON)
        return "that name is shared with Redisson (redisson_names), so it cannot be a shared lock";
    return claim->request ? "this owner is still waiting to re-enter that lock" : NULL;
}

void core_downgrade(struct core *core, struct client *client, const struct lock_args *args, usec now) {
    struct claim *claims[NAMES_MAX];
    if (holder_find_or_answer(core, client, args, claims, now)) {
        const char *obstacle = NULL;
        for (size_t i = 0; i < args->name_count && !obstacle; i++)
            obstacle = downgrade_obstacle(claims[i]);
        for (size_t i = 0; i < args->name_count && !obstacle; i++) {
            claims[i]->mode = MODE_SHARED;
            journal_claim(core, claims[i]);
            lock_notify(core, claims[i]->lock, LEASE_DOWNGRADED, now);
        }
        if (obstacle)
            answer_error(core, client, args->tag, ERROR_CONFLICT, obstacle);
        else
            await_redis(core, client, REQUEST_DOWNGRADE, args, now);
    }
    core_process_changes(core, now);
}
