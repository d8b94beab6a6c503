/* Serves a lock's local waiters from its lease, in order, and refuses those that cannot wait. */
#include "daemon/core/model.h"

static bool is_kind(const struct claim *claim, enum mode mode, uint32_t limit) {
    return claim->mode == mode && claim->limit == limit;
}

static bool holders_fill(const struct lock *lock) {
    return lock->holder_count && lock->mode != MODE_SHARED && lock->holder_count >= lock->limit;
}

static bool holders_block(const struct lock *lock, const struct claim *claim) {
    return holders_fill(lock) || (lock->holder_count && !is_kind(claim, lock->mode, lock->limit));
}

bool queue_stuck(const struct lock *lock) {
    const struct claim *first = TAILQ_FIRST(&lock->contest->waiters);
    return holders_block(lock, first) || (!first->hasty && lock->verdict == VERDICT_BLOCKED);
}

bool queue_needs_peek(const struct lock *lock) {
    const struct contest *contest = lock->contest;
    return lock->in_flight && !lock->places && contest->waiter_count &&
           contest->hasty_count == contest->waiter_count &&
           TAILQ_LAST(&contest->waiters, claim_list)->since > contest->asked_at;
}

bool queue_needs_redis(const struct lock *lock) {
    return lock->contest->waiter_count && !holders_fill(lock);
}

/* Tokens stay behind Redis's clock, or within what Redis reserved, so the next host's are higher. */
static bool has_token(const struct bucket *bucket, const struct lock *lock, usec now) {
    return lock->token < lock->token_limit || lock->token < bucket_clock(bucket, now);
}

static bool is_next(const struct lock *lock, const struct claim *claim, usec now) {
    return claim->since <= lock->contest->rival_since ||
           (claim->mode != MODE_SHARED && now < lock->contest->turn_until);
}

static bool can_serve(struct core *core, const struct lock *lock, const struct claim *claim, bool credited,
                      usec now) {
    const struct bucket *bucket = BUCKET_OF(core, lock);
    const struct request *request = claim->request;
    /* What a short fixed lease has left behind may be too little to ride out brief trouble. */
    usec enough = core->config.lease * (credited ? 1 : 2) / 3;
    if (request->lease && request->part_count == 1)
        enough = MIN(enough, request->lease);
    if (!lock->places || !is_kind(claim, lock->mode, lock->limit) ||
        (claim->mode != MODE_SHARED && !lease_spare(lock)) || lock->valid_until - now < enough ||
        !bucket_can_grant(bucket, now) || !has_token(bucket, lock, now) || core->stopping)
        return false;
    return credited || (now - lock->confirmed_at < FRESH && !request->keep && !lock->redisson &&
                        is_next(lock, claim, now));
}

static void serve(struct core *core, struct lock *lock, struct claim *claim, bool credited, usec now) {
    struct bucket *bucket = BUCKET_OF(core, lock);
    claim->token = ++lock->token;
    bucket->highest_token = MAX(bucket->highest_token, claim->token);
    claim->credited = credited;
    if (!credited) {
        lock->reused = true;
        core->counts.local_grants++;
    }
    if (claim->request->keep)
        keep_attach(lock, claim, now + claim->request->keep);
    claim_move(core, claim, CLAIM_HELD, now);
    request_move(core, claim->request);
}

static void refuse(struct core *core, struct claim *claim, const char *trouble, usec now) {
    if (trouble && claim->request->hasty)
        request_fail(core, claim->request, ERROR_UNAVAILABLE, trouble);
    claim_move(core, claim, CLAIM_REFUSED, now);
    request_move(core, claim->request);
}

void queue_refuse_hasty(struct core *core, struct lock *lock, const char *trouble, usec now) {
    struct claim *claim = TAILQ_LAST(&lock->contest->waiters, claim_list);
    while (lock->contest->hasty_count) {
        struct claim *previous = TAILQ_PREV(claim, claim_list, queue);
        if (claim->hasty)
            refuse(core, claim, trouble, now);
        claim = previous;
    }
}

/* Serves or refuses the first waiter, if it can be done now. */
static bool decide_first(struct core *core, struct lock *lock, const struct op *op, usec sent,
                         uint32_t *credit, usec now) {
    struct claim *claim = TAILQ_FIRST(&lock->contest->waiters);
    /* Redis's word says nothing about a request that came after the question went out. */
    bool covered =
        op && op->want.count && claim->since <= sent && is_kind(claim, op->want.mode, op->want.limit);
    /* Redis judged by the first waiter's arrival, so readers behind it may still be behind another host. */
    bool credited = covered && *credit && claim->request->keep == op->keep &&
                    claim->since <= MAX(op->arrival, lock->contest->rival_since);
    if (can_serve(core, lock, claim, credited, now)) {
        *credit -= credited;
        serve(core, lock, claim, credited, now);
    } else if (covered && op->result.verdict == VERDICT_CONFLICT) {
        request_fail(core, claim->request, ERROR_CONFLICT, LIMIT_MESSAGE);
        refuse(core, claim, NULL, now);
    } else if (claim->hasty &&
               (holders_block(lock, claim) || (covered && op->result.verdict == VERDICT_BLOCKED))) {
        refuse(core, claim, NULL, now);
    } else {
        return false;
    }
    return true;
}

static void announce_waiters(struct core *core, struct lock *lock, usec now) {
    for (struct claim *claim = TAILQ_LAST(&lock->contest->waiters, claim_list); claim && !claim->announced;
         claim = TAILQ_PREV(claim, claim_list, queue)) {
        claim->announced = true;
        if (!claim->hasty)
            claim_report(core, claim, EVENT_WAIT, now);
    }
}

void queue_serve(struct core *core, struct lock *lock, const struct op *op, usec sent, usec now) {
    const char *trouble =
        lock->contest->hasty_count ? bucket_trouble(core, BUCKET_OF(core, lock), now) : NULL;
    if (trouble)
        queue_refuse_hasty(core, lock, trouble, now);
    uint32_t credit = op && op->result.verdict == VERDICT_NONE ? op->result.granted : 0;
    uint32_t granted = credit;
    while (lock->contest->waiter_count && decide_first(core, lock, op, sent, &credit, now))
        ;
    /* Redis made a keep for a waiter that has gone. */
    if (granted && credit == granted && op->keep)
        lock->dirty = true;
    if (!lock->contest->waiter_count)
        return;
    bool stuck = queue_stuck(lock);
    if (stuck)
        queue_refuse_hasty(core, lock, NULL, now);
    if (stuck || lock->verdict != VERDICT_NONE)
        announce_waiters(core, lock, now);
}
