/* Turns a lock into an operation for Redis, and applies the answers and hints to it. */
#include "daemon/core/op.h"

#include "daemon/core/keep.h"
#include "daemon/core/loss.h"
#include "daemon/core/queue.h"
#include "daemon/core/request.h"
#include "daemon/core/save.h"

/* The most waiters that one operation asks for. */
enum { WANT_MAX = 1024 };

/* For how long the places in use are needed. Past the `lease` setting it is not exact. */
static usec hold_span(const struct core *core, const struct lock *lock, usec now) {
    const struct contention *contention = lock->contention;
    usec span = contention->keep_ends ? keep_ends_last(contention->keep_ends) - now : 0;
    for (const struct claim *claim = TAILQ_FIRST(&lock->holders); claim && span < core->config.timing.lease;
         claim = TAILQ_NEXT(claim, queue))
        span = MAX(span, claim->ends.at - now);
    const struct part *part;
    LIST_FOREACH (part, &contention->parts, link)
        if (part->request->kind == REQUEST_EXTEND)
            span = MAX(span, part->request->lease);
    return span;
}

/* Asks for the first waiter, and for those right behind it that could hold together with it. Returns the
 * longest claim_span() among them. */
static usec want_build(const struct lock *lock, struct op *op, usec now) {
    const struct contention *contention = lock->contention;
    const struct claim *first = TAILQ_FIRST(&contention->waiters), *claim = first;
    op->want = (union wire_want){{
        .mode = first->mode,
        .limit = first->limit,
        .no_wait = contention->no_wait_count > 0,
        .can_wait = contention->no_wait_count < contention->waiter_count,
        .waiter_id = 1 + first->since % 1000000000,
        .age = now - first->since,
    }};
    usec span = 0, last = first->since;
    int64_t most = first->mode == MODE_SHARED ? WANT_MAX : MIN(MAX(first->limit, 1), WANT_MAX);
    for (; claim && op->want.count < most && claim_is_kind(claim, first->mode, first->limit);
         claim = TAILQ_NEXT(claim, queue)) {
        span = MAX(span, claim_span(claim));
        if (op->want.count++ && first->mode == MODE_SEMAPHORE && op->gap_count < GAPS_MAX)
            op->gaps[op->gap_count++] = claim->since - last;
        last = claim->since;
    }
    if (claim && first->mode != MODE_EXCLUSIVE)
        op->want.next_kind = MAX(claim->since - first->since, 1);
    return span;
}

static void peek_build(struct lock *lock, struct op *op) {
    const struct claim *last = TAILQ_LAST(&lock->contention->waiters, claim_list);
    op->kind = OP_PEEK;
    op->want = (union wire_want){{.mode = last->mode, .limit = last->limit, .count = 1}};
    lock->contention->peeks++;
}

void op_build(struct core *core, struct lock *lock, const struct batch *batch, struct op *op) {
    usec now = batch->sent;
    lock_touch(core, lock);
    lock_expire(core, lock, now);
    struct contention *contention = lock->contention;
    *op = (struct op){.subject = lock, .name = lock->name, .name_size = lock->name_size};
    contention->asked_at = now;
    if (lease_is_sent(&lock->lease)) {
        peek_build(lock, op);
        return;
    }
    usec span = hold_span(core, lock, now);
    if (lock_needs_redis(core, lock)) {
        usec wanted = want_build(lock, op, now);
        span = MAX(span, wanted);
    }
    if (contention->keep_ends)
        op->keeps = memory_copy(contention->keep_ends, sizeof *op->keeps);
    lock_step(core, lock, &(struct lease_event){LEASE_SEND, .span = span, .op = op, .batch = batch}, now);
    struct part *part;
    LIST_FOREACH (part, &contention->parts, link)
        if (part->state == PART_UNSENT)
            part->state = PART_SENT;
}

static void parts_finish(struct core *core, struct lock *lock, bool lost, const char *failure) {
    struct part *part;
    LIST_FOREACH (part, &lock->contention->parts, link)
        if (part->state == PART_SENT)
            part_finish(core, part, lost, failure);
}

static struct lock *op_end(struct core *core, const struct op *op) {
    struct lock *lock = op->subject;
    lock_touch(core, lock);
    assert(op->kind != OP_PEEK || lock->contention->peeks);
    lock->contention->peeks -= op->kind == OP_PEEK;
    return lock;
}

void op_failed(struct core *core, struct op *op, const char *cause, usec now) {
    struct lock *lock = op_end(core, op);
    if (op->kind == OP_PEEK)
        return; /* the next operation decides instead */
    lock_step(core, lock, &(struct lease_event){LEASE_FAILURE, .op = op}, now);
    if (cause)
        parts_finish(core, lock, false, cause);
}

void op_answered(struct core *core, const struct batch *batch, struct op *op, usec now) {
    struct lock *lock = op_end(core, op);
    struct op_answer reply = {op, batch->sent};
    if (op->kind == OP_PEEK) {
        queue_serve(core, lock, &reply, now);
        return;
    }
    ledger_note(&core->ledger, batch, op);
    lock_expire(core, lock, now);
    bool failed = op->result.verdict == VERDICT_FAILED;
    parts_finish(core, lock, op->result.taken, failed ? batch->cause : NULL);
    lock_apply_event(core, lock, &(struct lease_event){LEASE_ANSWER, .op = op, .batch = batch}, now);
    struct claim *holder = TAILQ_FIRST(&lock->holders);
    if (op->redisson && holder && holder->count)
        journal_claim(core, holder); /* with the key's new TTL */
    if (failed)
        queue_refuse_no_wait(core, lock, REASON_REDIS, batch->cause, now);
    else
        queue_serve(core, lock, &reply, now);
}

/* Carries out an operator's `break`. */
static void holders_break(struct core *core, struct lock *lock, const union wire_hint *order, usec now) {
    keeps_free(core, lock, (uint64_t)order->target, now);
    for (struct claim *claim = TAILQ_FIRST(&lock->holders), *next; claim; claim = next) {
        next = TAILQ_NEXT(claim, queue);
        if ((!order->target || claim->token == (uint64_t)order->target) &&
            (claim->state == CLAIM_HELD || order->urgent))
            claim_lose(core, claim, LOSS_BROKEN, order->urgent ? now : now + claim_valid(core, claim, now),
                       now);
    }
}

/* A name that this host has forgotten is gone from Redis too, or will be by an operation under way. */
void op_hinted(struct core *core, const struct hint *hint, usec now) {
    struct lock *lock = lock_find(core, hint->name);
    if (!lock)
        return;
    const union wire_hint *body = &hint->body;
    core->counts.recalls += body->kind == HINT_RECALL;
    lock_touch(core, lock);
    lock_expire(core, lock, now);
    if (lock_apply_event(core, lock, &(struct lease_event){LEASE_HINT, .hint = body}, now).granted)
        queue_serve(core, lock, &(struct op_answer){0}, now);
    if (body->kind == HINT_BREAK && lock->lease.id == (uint64_t)body->lease_id)
        holders_break(core, lock, body, now);
}
