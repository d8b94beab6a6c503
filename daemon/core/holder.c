/* Requests about a lock that is held: UNLOCK, CHECK, HOLD, RENEW, EXTEND and DOWNGRADE. */
#include "daemon/core/holder.h"

#include "daemon/core/records.h"

#define NOT_HELD_MESSAGE "this connection and owner do not hold that lock"

/* Fills `claims` in the order asked. ERROR_LOST if any is lost, ERROR_NOT_HELD if any is missing. */
static enum error_code find_claims(struct core *core, struct client *client, const struct lock_args *args,
                                   struct claim **claims, usec now) {
    enum error_code error = ERROR_NONE;
    for (size_t i = 0; i < args->name_count; i++) {
        claims[i] = claim_find(core, client, lock_find(core, args->names[i]), args->owner);
        if (!claims[i] || !claims[i]->count || claims[i]->unconfirmed)
            return ERROR_NOT_HELD;
        claim_expire(core, claims[i], now);
        if (claims[i]->state != CLAIM_HELD)
            error = ERROR_LOST;
    }
    return error;
}

/* True if all the names are held. If not, the client has its answer. */
static bool find_held(struct core *core, struct client *client, const struct lock_args *args,
                      struct claim **claims, usec now) {
    enum error_code error = find_claims(core, client, args, claims, now);
    if (error)
        answer_error(core, client, args->tag, error, error == ERROR_LOST ? LOST_MESSAGE : NOT_HELD_MESSAGE);
    return !error;
}

static void answer_check(struct core *core, struct client *client, const struct lock_args *args, usec now) {
    struct claim *claims[NAMES_MAX];
    if (!find_held(core, client, args, claims, now))
        return;
    uint64_t tokens[NAMES_MAX];
    struct answer answer = {.kind = ANSWER_GRANT,
                            .tokens = tokens,
                            .token_count = args->name_count,
                            .valid = NEVER,
                            .lease = NEVER};
    for (size_t i = args->name_count; i-- > 0;) {
        tokens[i] = claims[i]->token;
        answer.count = claims[i]->count;
        claim_limit_answer(core, claims[i], &answer, now);
    }
    core->sink.answer(client->conn, args->tag, &answer);
}

void core_check(struct core *core, struct client *client, const struct lock_args *args, usec now) {
    answer_check(core, client, args, now);
    core_process_changes(core, now);
}

/* The client's count is the one that matters: it repeats the requests that it has no answer to. */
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

/* A lease's TTL outlasts the fixed leases on it, so it limits only the holders that it does not. */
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

static struct request *await_redis(struct core *core, struct client *client, enum request_kind kind,
                                   const struct lock_args *args, usec now) {
    struct request *request = request_new(core, client, kind, args, now);
    usec round_trip = BUCKET_OF(core, request->parts[0].lock)->session.round_trip;
    timers_set(&core->timers, &request->deadline, now + HOLDER_TIMEOUT + 3 * round_trip);
    return request;
}

static void leave(struct core *core, struct claim *claim, const struct lock_args *args, usec now) {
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

static struct answer unlock_answer(bool lost, uint32_t count) {
    if (lost)
        return (struct answer){
            .kind = ANSWER_ERROR, .error = ERROR_LOST, .message = "the lock was lost before this UNLOCK"};
    return (struct answer){.kind = ANSWER_RELEASED, .count = count};
}

void core_unlock(struct core *core, struct client *client, const struct lock_args *args, usec now) {
    struct claim *claims[NAMES_MAX];
    enum error_code error = find_claims(core, client, args, claims, now);
    if (error == ERROR_NOT_HELD || !args->name_count) {
        answer_error(core, client, args->tag, ERROR_NOT_HELD, NOT_HELD_MESSAGE);
        core_process_changes(core, now);
        return;
    }
    uint32_t count = claims[0]->count - 1;
    bool strict = false;
    for (size_t i = 0; i < args->name_count; i++) {
        strict |= claims[i]->lock->lease.hold == HOLD_STRICT;
        leave(core, claims[i], args, now);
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
        struct answer answer = unlock_answer(error, count);
        core->sink.answer(client->conn, args->tag, &answer);
    }
}

void core_extend(struct core *core, struct client *client, const struct lock_args *args, usec now) {
    struct claim *claims[NAMES_MAX];
    if (find_held(core, client, args, claims, now)) {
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
            answer_check(core, client, args, now);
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
    if (find_held(core, client, args, claims, now)) {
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

/* A fixed lease is made longer only once Redis covers the new end. Returns false if it does not. */
static bool finish_extend(struct core *core, const struct request *request, const struct lock_args *args,
                          usec now) {
    struct claim *claims[NAMES_MAX];
    if (find_claims(core, request->client, args, claims, now))
        return true;
    for (size_t i = 0; i < args->name_count; i++)
        if (!lease_covers(&claims[i]->lock->lease, &BUCKET_OF(core, claims[i]->lock)->session, request->lease,
                          now))
            return false;
    for (size_t i = 0; i < args->name_count; i++) {
        timers_set(&core->timers, &claims[i]->ends, MAX(claims[i]->ends.at, now + request->lease));
        journal_claim(core, claims[i]);
    }
    return true;
}

void holder_advance(struct core *core, struct request *request, usec now) {
    struct lock_args args = {.tag = request->tag, .owner = request->owner, .name_count = request->part_count};
    for (const struct part *part = request->parts; part < request->parts + request->part_count; part++)
        args.names[part->position] = part->lock->name;
    bool done = !request_awaits_redis(request);
    if (!done && !request->no_wait)
        return;
    if (request->kind == REQUEST_UNLOCK) {
        struct answer answer = unlock_answer(request->error, request->count);
        request_end(core, request, &answer, now);
        return;
    }
    if (request->kind == REQUEST_EXTEND &&
        (request->error || !done || !finish_extend(core, request, &args, now)))
        request_refuse(core, request, REASON_REDIS, "Redis did not confirm the longer lease in time");
    struct answer failure = request_error(request);
    if (!request->error)
        answer_check(core, request->client, &args, now);
    request_end(core, request, request->error ? &failure : NULL, now);
}
