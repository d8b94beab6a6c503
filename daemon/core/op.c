/* Turns a lock's state into an operation for Redis, and Redis's answer back into state. */
#include "daemon/core/model.h"

/* A lock with more holders than this is described when that falls due, not with every operation. */
enum { DESCRIBED_ALWAYS = 16 };
/* How often waiters ask while hints cannot reach this host, or after a failure. */
#define POLL (100 * MSEC)
/* How long a TRY waits for a late poll of the sentinels. */
#define DOUBT_PATIENCE SEC

/* What a grant may lose on its way from Redis. */
static usec slack(const struct core *core, const struct lock *lock) {
    return 20 * MSEC + 2 * BUCKET_OF(core, lock)->round_trip;
}

/* The TTL that leaves `span` of validity when the answer comes, in whole milliseconds. */
static usec ttl_for(const struct core *core, const struct lock *lock, usec span) {
    if (span >= core->config.lease)
        return core->config.lease;
    usec ttl = span + slack(core, lock);
    ttl += 2 * lease_margin(ttl);
    return MIN(ttl - ttl % MSEC, core->config.lease);
}

/* How long the holders may go on, as far as a lease can cover it. */
static usec hold_span(const struct core *core, const struct lock *lock, usec now) {
    usec span = lock->holder_count ? 0 : NEVER;
    for (const struct claim *claim = TAILQ_FIRST(&lock->holders); claim && span < core->config.lease;
         claim = TAILQ_NEXT(claim, queue))
        span = MAX(span, claim->ends.at - now);
    const struct part *part;
    LIST_FOREACH (part, &lock->contest->parts, link)
        if (part->request->kind == REQUEST_EXTEND)
            span = MAX(span, part->request->lease);
    return span;
}

/* After an upgrade that shortened the setting, the TTL must still cover what holders were promised. */
static usec hold_ttl(const struct core *core, const struct lock *lock, usec now) {
    usec ttl = ttl_for(core, lock, hold_span(core, lock, now)), promised = lock->valid_until - now;
    if (ttl < core->config.lease || promised + lease_margin(ttl) <= ttl)
        return ttl;
    ttl = promised + 2 * lease_margin(promised);
    return MAX(ttl - ttl % MSEC, core->config.lease);
}

/* Asks for the first waiter, and for those right behind it that could hold together with it. */
static void build_want(const struct core *core, const struct lock *lock, struct op *op) {
    const struct claim *first = TAILQ_FIRST(&lock->contest->waiters), *claim = first;
    usec span = 0;
    op->want = (struct op_places){.mode = first->mode, .limit = first->limit};
    op->arrival = first->since;
    op->keep = first->request->keep;
    op->hasty = lock->contest->hasty_count > 0;
    op->patient = lock->contest->hasty_count < lock->contest->waiter_count;
    uint32_t most = first->mode == MODE_SHARED ? UINT32_MAX : MAX(first->limit, 1);
    do {
        const struct request *request = claim->request;
        span = MAX(span, request->lease && request->part_count == 1 ? request->lease : NEVER);
        claim = TAILQ_NEXT(claim, queue);
    } while (++op->want.count < most && claim && claim->mode == first->mode && claim->limit == first->limit &&
             !op->keep && !claim->request->keep);
    if (claim && first->mode != MODE_EXCLUSIVE)
        op->barrier = claim->since;
    op->want.ttl = ttl_for(core, lock, span);
}

static enum op_kind kind_of(const struct core *core, const struct lock *lock, const struct op *op) {
    if (op->keeps || op->keep || op->redisson)
        return OP_SYNC;
    if (!op->hold.count && !op->want.count)
        return OP_DROP;
    if (!op->hold.count)
        return op->barrier ? OP_SYNC : OP_TAKE;
    bool unchanged = !lock->dirty && !lock->shrunk && op->hold.count == lock->places && !op->describe &&
                     !op->want.count && op->strict && lock->strict && op->hold.ttl == core->config.lease;
    return unchanged && lock->alone ? OP_RENEW : OP_SYNC;
}

/* Redis may act on it at any moment from now on, so all that it gives up is gone already. */
static void note_sent(struct core *core, struct lock *lock, const struct op *op, usec now) {
    lock->places = op->hold.count;
    if (!lock->places)
        lock->lease_token = 0;
    if (lock->places && op->hold.ttl < core->config.lease) {
        lock->valid_until = MIN(lock->valid_until, now + op->hold.ttl - lease_margin(op->hold.ttl));
        lock->brief = true;
    }
    if (op->hold.count || op->want.count || op->keeps)
        lock->forget_at = now + 2 * core->config.lease;
    if (op->describe)
        lock->describe_at = NEVER;
    lock->strict |= op->strict;
    lock->in_flight = true;
    lock->dirty = lock->shrunk = lock->reused = lock->recalled = false;
    lock->verdict = VERDICT_NONE;
    lock->contest->offer = 0;
    for (struct keep *keep = lock->contest->keeps; keep; keep = keep->next)
        keep->reported = !keep->attached;
    struct part *part;
    LIST_FOREACH (part, &lock->contest->parts, link)
        part->sent = true;
}

static void build_peek(struct lock *lock, struct op *op) {
    const struct claim *last = TAILQ_LAST(&lock->contest->waiters, claim_list);
    *op = (struct op){
        .lock = lock,
        .name = op->name,
        .name_size = op->name_size,
        .kind = OP_SYNC,
        .peek = true,
        .want = {last->mode, last->limit, 1, 0},
        .arrival = last->since,
    };
    lock->contest->peeks++;
}

/* Whatever a peek leaves undecided, the next operation decides. */
static void peek_end(struct core *core, const struct op *op) {
    op->lock->contest->peeks--;
    lock_touch(core, op->lock);
}

void op_build(struct core *core, struct lock *lock, struct op *op, usec now) {
    keep_prune(lock, false, now);
    *op = (struct op){
        .lock = lock,
        .name = lock->name,
        .name_size = lock->name_size,
        .redisson = lock->redisson,
        .token = lock->lease_token,
        .keeps = lock->contest->keeps,
    };
    lock->contest->asked_at = now;
    if (lock->in_flight) {
        build_peek(lock, op);
        return;
    }
    /* A Redisson name is let go between two local holders, or Redisson's clients would never get it. */
    bool let_go = lock->redisson && lease_spare(lock) && lock->verdict == VERDICT_NONE;
    if (queue_needs_redis(lock) && !let_go)
        build_want(core, lock, op);
    op->strict = op->keep || lease_should_be_strict(core, lock, now);

    /* A place that no waiter here may have goes back, and Redis decides whose turn it is. */
    bool lingers = !op->strict && !lock->strict && !lock->contest->waiter_count && now < lock->linger_until;
    uint32_t places = lock->places - (lingers ? 0 : lease_spare(lock));
    if (places)
        op->hold = (struct op_places){lock->mode, lock->limit, places, hold_ttl(core, lock, now)};
    /* One TTL serves the places held and those granted, so it must suit both. */
    if (places && op->want.count)
        op->want.ttl = MAX(op->want.ttl, op->hold.ttl);

    op->offer = !places && op->want.count == 1 && op->want.ttl == core->config.lease && !op->barrier &&
                !op->keep && !op->keeps && !op->redisson;

    bool contended = op->strict || lock->verdict != VERDICT_NONE;
    bool cheap =
        contended && lock->holder_count <= DESCRIBED_ALWAYS && (op->want.count || lock->describe_at != NEVER);
    op->describe = (lock->holder_count || lock->contest->waiter_count) && (cheap || lock->describe_at <= now);
    op->kind = kind_of(core, lock, op);
    note_sent(core, lock, op, now);
}

static void finish_parts(struct core *core, struct lock *lock, bool lost, const char *failure) {
    struct part *part;
    LIST_FOREACH (part, &lock->contest->parts, link) {
        if (!part->sent || part->done)
            continue;
        part->done = true;
        request_move(core, part->request);
        if (lost && part->request->kind == REQUEST_UNLOCK)
            request_fail(core, part->request, ERROR_LOST, "");
        if (failure && part->request->kind == REQUEST_EXTEND)
            request_fail(core, part->request, ERROR_UNAVAILABLE, failure);
    }
}

static void repeat(struct core *core, const struct op *op) {
    struct lock *lock = op->lock;
    lock->in_flight = lock->alone = false;
    if (op->describe)
        lock->describe_at = 0;
    lock_resend(core, lock);
}

void op_failed(struct core *core, const struct op *op, const char *cause) {
    if (op->peek) {
        peek_end(core, op);
        return;
    }
    finish_parts(core, op->lock, false, cause);
    repeat(core, op);
}

static void obey_breaks(struct core *core, struct lock *lock, const struct op_result *result, usec now) {
    for (const struct break_order *order = result->breaks; order < result->breaks + result->break_count;
         order++)
        for (struct claim *claim = TAILQ_FIRST(&lock->holders), *next; claim; claim = next) {
            next = TAILQ_NEXT(claim, queue);
            if (claim->token < order->first || claim->token > order->last ||
                (claim->state != CLAIM_HELD && !order->now))
                continue;
            keep_waive(lock, claim);
            claim_lose(core, claim, LOSS_BROKEN, order->now ? now : now + claim_valid(claim, now), now);
        }
}

/* Count from sending: Redis cannot have started the TTL earlier. A primary that has been deposed since
 * `trusted_at` confirms in vain, and its successor waits only one lease from then. */
static void confirm(struct core *core, struct lock *lock, const struct batch *batch, usec ttl) {
    usec lease = core->config.lease;
    usec until = MIN(batch->sent + ttl - lease_margin(ttl),
                     MIN(batch->result.trusted_at, batch->sent) + lease - lease_margin(lease));
    lock->valid_until = lock->places ? MAX(lock->valid_until, until) : until;
    lock->confirmed_at = batch->sent;
    lock->brief = ttl < lease;
    lock->warned = false;
}

/* A recall may have overtaken this news. */
static void take_rival(struct lock *lock, usec age, usec now) {
    usec since = age < 0 ? NEVER : now - age;
    lock->contest->rival_since = lock->recalled ? MIN(lock->contest->rival_since, since) : since;
}

static void take_tokens(struct lock *lock, uint64_t first, uint32_t count) {
    lock->token = MAX(lock->token, first - 1);
    lock->token_limit = first + count - 1;
}

static void take_places(struct core *core, struct lock *lock, const struct batch *batch, const struct op *op,
                        usec now) {
    const struct op_result *result = &op->result;
    /* An offer is made ready like a grant, for op_handed_over() to complete. */
    bool offered = op->offer && result->queued && !result->granted &&
                   failover_is_far(core, &batch->result, now + OFFER_SPAN);
    if (lock->places || result->granted || offered)
        confirm(core, lock, batch, result->granted || offered ? op->want.ttl : op->hold.ttl);
    if (result->granted || result->break_count)
        take_tokens(lock, batch->result.marker.mark, batch->tokens_wanted);
    if (!lock->places && (result->granted || offered)) {
        lock->mode = op->want.mode;
        lock->limit = op->want.limit;
        lock->lease_token = result->token;
    }
    if (offered)
        lock->contest->offer = batch->number;
    if (!result->granted)
        return;
    lock->places = lock->mode == MODE_SHARED ? 1 : lock->places + result->granted;
    lock->contest->turn_until = now + TURN;
}

static void take_verdict(struct core *core, struct lock *lock, const struct batch *batch, const struct op *op,
                         usec now) {
    const struct op_result *result = &op->result;
    const struct claim *first = TAILQ_FIRST(&lock->contest->waiters);
    if (result->verdict == VERDICT_RECALLING)
        heat_raise(core, lock, now);
    /* The verdict stands while this host keeps its place in the queue, or has reason to wait without one. */
    bool waits = result->queued || result->verdict == VERDICT_PAUSED || (op->redisson && result->granted);
    lock->verdict = waits && first ? result->verdict : VERDICT_NONE;
    lock->contest->recheck_at = now + (core->listening ? result->recheck : MIN(result->recheck, POLL));
    lock->contest->recheck_at = MIN(lock->contest->recheck_at, batch->sent + core->config.lease / 3);
    /* The queue has changed here since the operation was sent, or has moved up by this grant. */
    const struct claim *last = TAILQ_LAST(&lock->contest->waiters, claim_list);
    bool changed = !first || first->since != op->arrival || first->mode != op->want.mode ||
                   first->limit != op->want.limit || (lock->contest->hasty_count && !op->hasty) ||
                   (first->mode != MODE_EXCLUSIVE && last->since > batch->sent);
    if (waits && (changed || result->verdict == VERDICT_NONE) && (result->queued || first))
        lock->dirty = true;
}

void op_answered(struct core *core, const struct batch *batch, const struct op *op, usec now) {
    struct lock *lock = op->lock;
    const struct op_result *result = &op->result;
    if (op->peek) {
        peek_end(core, op);
        if (result->verdict == VERDICT_BLOCKED)
            queue_serve(core, lock, op, batch->sent, now);
        return;
    }
    lock_touch(core, lock);
    lease_watch(core, lock, now);
    /* An answer that comes after the lease has run out here revives nothing. */
    bool too_late = op->hold.count && lock->lease_token != op->token;
    if (too_late) {
        op_failed(core, op, "Redis did not answer in time");
        return;
    }
    if (result->verdict == VERDICT_REPEAT) {
        repeat(core, op);
        return;
    }
    bool failed = result->verdict == VERDICT_FAILED;
    const char *doubt = failover_doubt(core, &batch->result, op, now);
    if (failed || doubt) {
        const char *failure = failed ? batch->result.cause : doubt;
        op_failed(core, op, failure);
        if (failed || (op->want.count && now - op->arrival > DOUBT_PATIENCE))
            queue_refuse_hasty(core, lock, failure, now);
        lock->verdict = VERDICT_FAILED;
        lock->contest->recheck_at = now + MIN(POLL, core->config.lease / 20);
        return;
    }
    lock->in_flight = false;
    lock->alone = result->alone;
    lock->strict = op->strict;
    keep_prune(lock, true, now);
    finish_parts(core, lock, result->fate != HOLD_KEPT, NULL);
    if (result->fate != HOLD_KEPT && op->hold.count)
        lease_lose(core, lock, result->fate == HOLD_BROKEN ? LOSS_BROKEN : LOSS_TAKEN, now);

    take_rival(lock, result->rival_age, now);
    take_places(core, lock, batch, op, now);
    obey_breaks(core, lock, result, now);
    take_verdict(core, lock, batch, op, now);
    if (!lock->places) {
        lock->contest->rival_since = NEVER;
        lock->strict &= lock->contest->offer != 0;
        if (!result->queued && !lock->contest->keeps && !op->hold.count) {
            lock->forget_at = 0;
            lock->dirty &= lock->contest->waiter_count > 0;
        }
    }
    queue_serve(core, lock, op, batch->sent, now);
}

bool op_handed_over(struct core *core, struct lock *lock, const struct handover *handover, usec now) {
    if (!lock->contest->offer || lock->contest->offer != handover->batch || lock->dirty ||
        !lock->contest->waiter_count)
        return false;
    struct bucket *bucket = BUCKET_OF(core, lock);
    if (handover->clock > bucket_clock(bucket, now)) {
        bucket->clock = handover->clock;
        bucket->clock_at = now;
    }
    lock->contest->offer = 0;
    lock->verdict = VERDICT_NONE;
    lock->places = 1;
    lock->lease_token = handover->token;
    lock->contest->turn_until = now + TURN;
    take_tokens(lock, handover->token, 1);
    take_rival(lock, handover->rival_age, now);
    struct op op = {.want = {lock->mode, lock->limit, 1, 0},
                    .arrival = TAILQ_FIRST(&lock->contest->waiters)->since,
                    .result.granted = 1};
    queue_serve(core, lock, &op, lock->confirmed_at, now);
    return true;
}
