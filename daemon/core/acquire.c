/* Takes a LOCK or TRY from its arrival to its answer.
 *
 * Several names are tried all at once, which costs one round trip when they are free. The request then
 * waits for the first, in byte order, that it did not get, and holds only the names before that one. No two
 * requests can wait for each other that way. */
#include "daemon/core/acquire.h"

#include "daemon/core/answer.h"
#include "daemon/core/keep.h"
#include "daemon/core/loss.h"
#include "daemon/core/queue.h"
#include "daemon/core/resume.h"
#include "daemon/core/save.h"
#include "daemon/core/trouble.h"
#include "daemon/core/view.h"

struct rejection {
    enum error_code error;
    const char *message;
};

static struct rejection check_reentry(const struct claim *claim, const struct lock_args *args) {
    if (claim->request)
        return (struct rejection){ERROR_CONFLICT, "this owner is still waiting for that lock"};
    if (claim->state != CLAIM_HELD)
        return (struct rejection){ERROR_LOST, LOST_MESSAGE};
    if (!claim_is_kind(claim, args->mode, args->limit))
        return (struct rejection){ERROR_CONFLICT, "this owner holds that lock in another mode or limit"};
    if (*args->tag && !*args->owner)
        return (struct rejection){ERROR_CONFLICT,
                                  "this connection holds that lock; give each task its own owner="};
    if (claim->count == UINT32_MAX)
        return (struct rejection){ERROR_LIMIT, "that lock has been re-entered too many times"};
    return (struct rejection){0};
}

static struct rejection check_new(const struct core *core, const char *name, const struct lock *lock,
                                  const struct lock_args *args) {
    if ((args->mode != MODE_EXCLUSIVE || args->keep > 0) && core_is_redisson(core, name))
        return (struct rejection){ERROR_BAD_REQUEST, "that name is shared with Redisson (redisson_names), so "
                                                     "mode=shared, limit= and keep= cannot be used with it"};
    if (lock && lock_used(lock) && lock->lease.limit && args->limit && lock->lease.limit != args->limit)
        return (struct rejection){ERROR_CONFLICT, LIMIT_MESSAGE};
    return (struct rejection){0};
}

static struct rejection check_limits(const struct core *core, const struct usage *usage, size_t new_claims) {
    const struct core_limits *limits = &core->config.limits;
    if (usage->claims + new_claims > limits->user_locks)
        return (struct rejection){ERROR_LIMIT, "this user has too many locks (max_user_locks)"};
    if (core->claims.count + core->counts.keeps + new_claims > limits->locks)
        return (struct rejection){ERROR_LIMIT, "this host has too many locks (max_locks)"};
    if (usage->requests >= limits->user_waiters)
        return (struct rejection){ERROR_LIMIT, "this user has too many waiting requests (max_user_waiters)"};
    if (core->request_count >= limits->waiters)
        return (struct rejection){ERROR_LIMIT, "this host has too many waiting requests (max_waiters)"};
    return (struct rejection){0};
}

static struct rejection check_request(struct core *core, struct client *client, const struct lock_args *args,
                                      usec now) {
    size_t new_claims = 0;
    for (size_t i = 0; i < args->name_count; i++) {
        struct lock *lock = lock_find(core, args->names[i]);
        struct claim *claim = claim_find(core, client, lock, args->owner);
        if (claim)
            claim_expire(core, claim, now);
        struct rejection rejection = claim && !claim->unconfirmed
                                         ? check_reentry(claim, args)
                                         : check_new(core, args->names[i], lock, args);
        if (rejection.error)
            return rejection;
        new_claims += !claim;
    }
    return new_claims ? check_limits(core, client->usage, new_claims) : (struct rejection){0};
}

void acquire_start(struct core *core, struct client *client, const struct lock_args *args, usec now) {
    struct rejection rejection = check_request(core, client, args, now);
    if (rejection.error) {
        answer_error(core, client, args->tag, rejection.error, rejection.message);
    } else if (core->stopping && !client->secret) {
        core->sink.answer(
            client->conn, args->tag,
            &(struct answer){ANSWER_ERROR, ERROR_UNAVAILABLE, REASON_SHUTDOWN, .message = SHUTDOWN_MESSAGE});
    } else {
        struct request *request = request_new(core, client, REQUEST_LOCK, args, now);
        request->no_wait = args->wait == 0;
        if (args->wait != 0 && args->wait != NEVER)
            timers_set(&core->timers, &request->deadline, now + args->wait);
        for (struct part *part = request->parts; part < request->parts + request->part_count; part++) {
            part->claim = claim_find(core, client, part->lock, args->owner);
            if (part->claim && part->claim->unconfirmed)
                part->claim = claim_take_over(core, part->claim, args, now);
            if (!part->claim)
                part->claim = claim_new(core, client, part->lock, args);
            part->claim->request = request;
        }
    }
}

/* True if Redis has the request's keeps; otherwise makes them. A keep must survive this daemon from the
 * moment of the grant, so Redis hears of it first. It counts from the grant, so Redis is told a little more,
 * and is told again if its answer took longer than that. */
static bool keeps_are_recorded(struct core *core, struct request *request, usec now) {
    if (!request->keep || request_awaits_redis(request) || request->kept_until >= now + request->keep)
        return !request_awaits_redis(request);
    usec round_trip = BUCKET_OF(core, request->parts[0].lock)->session.round_trip;
    request->kept_until = now + request->keep + TTL_SLACK + 4 * round_trip;
    for (struct part *part = request->parts; part < request->parts + request->part_count; part++) {
        if (part->claim->count)
            continue;
        struct claim_view view = claim_view(part->claim, now);
        keep_free(core, keep_of(core, part->claim), now);
        keep_new(core, part->lock, &view, request->kept_until, now);
        part_set(core, part, PART_UNSENT);
    }
    return !request_awaits_redis(request);
}

/* A fixed lease and a keep count from the moment that the client has all its names. */
static void start_hold(struct core *core, struct claim *claim, usec now) {
    const struct request *request = claim->request;
    struct keep *keep = keep_of(core, claim);
    lock_touch(core, claim->lock);
    if (keep)
        keep_end_at(core, keep, now + request->keep);
    if (request->lease) {
        /* It has an end already if an earlier daemon granted it, and the client never heard. */
        timers_set(&core->timers, &claim->ends, MIN(claim->ends.at, now + request->lease));
        usec span = MAX(request->lease, request->keep);
        lock_step(core, claim->lock, &(struct lease_event){LEASE_HOLD_BEGAN, .span = span}, now);
    }
    journal_claim(core, claim);
    claim_report(core, claim, EVENT_GRANT, now);
}

static void grant(struct core *core, struct request *request, usec now) {
    uint64_t tokens[NAMES_MAX];
    struct answer answer = answer_grant(tokens, request->part_count);
    answer.waited = now - request->arrival;
    for (const struct part *part = request->parts; part < request->parts + request->part_count; part++) {
        struct claim *claim = part->claim;
        if (claim->count++ == 0)
            start_hold(core, claim, now);
        tokens[part->position] = claim->token;
        answer_cap_validity(core, claim, &answer, now);
        if (part->position == 0)
            answer.count = claim->count;
    }
    request_end(core, request, &answer, now);
}

static void enqueue(struct core *core, struct claim *claim, bool no_wait, usec now) {
    claim->no_wait = no_wait;
    claim->announced = false;
    claim_move(core, claim, CLAIM_WAITING, now);
}

/* The first part that is not held, or the end. */
static struct part *first_missing(struct core *core, struct request *request, usec now) {
    struct part *part = request->parts;
    for (; part < request->parts + request->part_count; part++) {
        /* A name that was taken earlier may have run out since. */
        if (request->part_count > 1 && part->claim->state == CLAIM_HELD)
            claim_expire(core, part->claim, now);
        if (part->claim->state != CLAIM_HELD)
            break;
    }
    return part;
}

void acquire_advance(struct core *core, struct request *request, usec now) {
    struct part *end = request->parts + request->part_count;
    struct part *missing = request->error ? end : first_missing(core, request, now);
    if (request->error) { /* which first_missing() may have caused */
        struct answer answer = request_error(request);
        request_end(core, request, &answer, now);
        return;
    }
    if (missing == end) {
        if (!request->dormant && keeps_are_recorded(core, request, now))
            grant(core, request, now);
        return;
    }
    request->kept_until = 0;
    enum claim_state state = missing->claim->state;
    if (state == CLAIM_WAITING && missing->claim->no_wait)
        return;
    if (state == CLAIM_REFUSED && request->no_wait) {
        request_end(core, request, &(struct answer){.kind = ANSWER_BUSY}, now);
        return;
    }
    /* The first time, all names are tried. After that it waits for one, and gives back the later ones. */
    bool try_all = state == CLAIM_UNASKED && (request->no_wait || missing + 1 < end);
    if (state != CLAIM_WAITING)
        enqueue(core, missing->claim, try_all, now);
    for (struct part *later = missing + 1; later < end; later++) {
        if (later->claim->count)
            continue;
        claim_move(core, later->claim, CLAIM_UNASKED, now);
        if (try_all)
            enqueue(core, later->claim, true, now);
    }
}

/* From now on it is treated as a TRY: it gets BUSY only if someone surely has the lock. */
void acquire_time_out(struct core *core, struct request *request, usec now) {
    struct part *missing = first_missing(core, request, now);
    if (missing == request->parts + request->part_count) {
        for (size_t i = 0; i < request->part_count; i++)
            lock_touch(core, request->parts[i].lock);
        return;
    }
    struct claim *claim = missing->claim;
    struct lock *lock = claim->lock;
    enum reason reason = bucket_reason(BUCKET_OF(core, lock), now);
    if (reason) {
        request_refuse(core, request, reason, bucket_trouble(core, BUCKET_OF(core, lock), reason, now));
    } else if (claim->state == CLAIM_WAITING && queue_is_blocked(lock)) {
        claim_move(core, claim, CLAIM_REFUSED, now);
    } else if (claim->state == CLAIM_WAITING && !claim->no_wait) {
        claim->no_wait = true;
        lock->contention->no_wait_count++;
        lock_touch(core, lock);
        lock_notify(core, lock, LEASE_WANT_CHANGED, now);
    }
}
