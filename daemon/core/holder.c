/* Finds a client's held locks, and finishes its UNLOCK, EXTEND or DOWNGRADE. */
#include "daemon/core/holder.h"

#include "daemon/core/answer.h"
#include "daemon/core/loss.h"
#include "daemon/core/save.h"

enum error_code holder_find(struct core *core, struct client *client, const struct lock_args *args,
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

bool holder_find_or_answer(struct core *core, struct client *client, const struct lock_args *args,
                           struct claim **claims, usec now) {
    enum error_code error = holder_find(core, client, args, claims, now);
    if (error)
        answer_error(core, client, args->tag, error, error == ERROR_LOST ? LOST_MESSAGE : NOT_HELD_MESSAGE);
    return !error;
}

void holder_answer_check(struct core *core, struct client *client, const struct lock_args *args, usec now) {
    struct claim *claims[NAMES_MAX];
    if (!holder_find_or_answer(core, client, args, claims, now))
        return;
    uint64_t tokens[NAMES_MAX];
    struct answer answer = answer_grant(tokens, args->name_count);
    for (size_t i = args->name_count; i-- > 0;) {
        tokens[i] = claims[i]->token;
        answer.count = claims[i]->count;
        answer_cap_validity(core, claims[i], &answer, now);
    }
    core->sink.answer(client->conn, args->tag, &answer);
}

struct answer holder_unlock_answer(bool lost, uint32_t count) {
    if (lost)
        return (struct answer){
            .kind = ANSWER_ERROR, .error = ERROR_LOST, .message = "the lock was lost before this UNLOCK"};
    return (struct answer){.kind = ANSWER_RELEASED, .count = count};
}

/* Makes the fixed leases longer, or returns false if Redis does not cover the new end. A lock that has been
 * lost meanwhile is left to holder_answer_check(). */
static bool finish_extend(struct core *core, const struct request *request, const struct lock_args *args,
                          usec now) {
    struct claim *claims[NAMES_MAX];
    if (holder_find(core, request->client, args, claims, now))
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
        struct answer answer = holder_unlock_answer(request->error, request->count);
        request_end(core, request, &answer, now);
        return;
    }
    if (request->kind == REQUEST_EXTEND &&
        (request->error || !done || !finish_extend(core, request, &args, now)))
        request_refuse(core, request, REASON_REDIS, "Redis did not confirm the longer lease in time");
    struct answer failure = request_error(request);
    if (!request->error)
        holder_answer_check(core, request->client, &args, now);
    request_end(core, request, request->error ? &failure : NULL, now);
}
