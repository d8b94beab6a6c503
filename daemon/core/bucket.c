/* Gathers operations into batches, and tracks whether each bucket's Redis can grant. */
#include "daemon/core/model.h"

#include <stdio.h>

/* The marker is checked this often, at least. */
#define CHECK_INTERVAL (500 * MSEC)

enum {
    WINDOW = 8,            /* batches under way for a bucket */
    BACKGROUND_WINDOW = 2, /* the same while no client waits, so that the next one finds Redis free */
    CATCH_UP_WINDOW = 32,  /* the same while renewals are late, so that only Redis's own speed limits them */
    BACKLOG_MAX = 2048,    /* past this many operations, clients with many requests are slowed */
    SHARE_WHILE_LATE = 16,
};

static const size_t share[URGENCY_NONE] = {[URGENCY_RENEW] = 512, [URGENCY_ASK] = 256, [URGENCY_TIDY] = 256};

static const char *const grace_causes[GRACE_CAUSES] = {
    [GRACE_FIRST_USE] = "this Redis has not been used before",
    [GRACE_EMPTIED] = "Redis has lost its data",
    [GRACE_NEW_SERVER] = "Redis has restarted, failed over or moved a slot",
    [GRACE_EVICTED] = "Redis has evicted keys (set maxmemory-policy to noeviction, or give it more memory)",
    [GRACE_ROLLED_BACK] = "Redis has gone back to older data",
};

void bucket_enqueue(struct core *core, struct lock *lock, enum urgency urgency) {
    struct bucket *bucket = BUCKET_OF(core, lock);
    if (lock->urgency == urgency)
        return;
    if (lock->urgency != URGENCY_NONE) {
        TAILQ_REMOVE(&bucket->queues[lock->urgency], lock, queue);
        bucket->queued[lock->urgency]--;
    }
    if (urgency != URGENCY_NONE) {
        TAILQ_INSERT_TAIL(&bucket->queues[urgency], lock, queue);
        bucket->queued[urgency]++;
    }
    lock->urgency = urgency;
}

static size_t backlog(const struct bucket *bucket) {
    return bucket->queued[URGENCY_RENEW] + bucket->queued[URGENCY_ASK] + bucket->queued[URGENCY_TIDY];
}

uint64_t bucket_clock(const struct bucket *bucket, usec now) {
    return bucket->clock + (uint64_t)(now - bucket->clock_at) * 99 / 100;
}

bool bucket_can_grant(const struct bucket *bucket, usec now) {
    return bucket->answered && !*bucket->failure && !bucket->full && bucket->grace_until <= now;
}

static usec grace_left(const struct bucket *bucket, usec now) {
    return bucket->grace_cause == GRACE_FIRST_USE ? 0 : MAX(bucket->grace_until - now, 0);
}

const char *bucket_trouble(struct core *core, const struct bucket *bucket, usec now) {
    if (core->stopping)
        return "lockd is shutting down";
    if (*bucket->failure)
        return bucket->failure;
    if (bucket->full)
        return "Redis is out of memory (maxmemory), so it takes no new locks";
    usec tenths = (grace_left(bucket, now) + SEC / 10 - 1) / (SEC / 10);
    if (!tenths)
        return NULL;
    snprintf(core->trouble, sizeof core->trouble,
             "grants are paused for another %d.%d s of grace, while holders reclaim their locks: %s",
             (int)(tenths / 10), (int)(tenths % 10), grace_causes[bucket->grace_cause]);
    return core->trouble;
}

const char *core_trouble(struct core *core, usec now) {
    const char *starting = NULL;
    for (const struct bucket *bucket = core->buckets; bucket < core->buckets + core->bucket_count; bucket++) {
        const char *trouble = bucket_trouble(core, bucket, now);
        if (trouble)
            return trouble;
        if (!bucket_can_grant(bucket, now))
            starting = bucket->answered ? "starting: this Redis has not been used before"
                                        : "starting: connecting to Redis";
    }
    return starting;
}

usec core_grace_left(const struct core *core, usec now) {
    usec left = 0;
    for (unsigned i = 0; i < core->bucket_count; i++)
        left = MAX(left, grace_left(&core->buckets[i], now));
    return left;
}

bool core_congested(const struct core *core, const struct client *client) {
    for (unsigned i = 0; client->request_count > REQUESTS_FEW && i < core->bucket_count; i++)
        if (core->buckets[i].in_flight &&
            (core->buckets[i].late || backlog(&core->buckets[i]) > BACKLOG_MAX / core->bucket_count))
            return true;
    return false;
}

bool core_drained(const struct core *core) {
    for (const struct bucket *bucket = core->buckets; bucket < core->buckets + core->bucket_count; bucket++)
        if (bucket->linked && !*bucket->failure && (bucket->in_flight || backlog(bucket)))
            return false;
    return !core->counts.holders && LIST_EMPTY(&core->leavers);
}

/* The first in the queue fell due at a third of its lease, and has waited for a thirtieth since. */
static bool renewals_are_late(const struct core *core, const struct bucket *bucket, usec now) {
    const struct lock *first = TAILQ_FIRST(&bucket->queues[URGENCY_RENEW]);
    return first && now - first->confirmed_at > core->config.lease * 11 / 30;
}

static usec batch_at(const struct bucket *bucket) {
    /* Each batch has a fixed cost, so the more clients wait on those under way, the larger the next must be.
     */
    size_t asks = bucket->queued[URGENCY_ASK];
    bool worth_it = asks && 2 * asks + WINDOW > bucket->asks_in_flight;
    unsigned window = worth_it ? WINDOW : BACKGROUND_WINDOW;
    if (bucket->late && bucket->queued[URGENCY_RENEW] >= share[URGENCY_RENEW] / 4)
        window = CATCH_UP_WINDOW;
    if (!bucket->linked || bucket->in_flight >= (*bucket->failure ? 1 : window))
        return NEVER;
    if (*bucket->failure)
        return bucket->retry_at;
    return backlog(bucket) ? 0 : bucket->check_at;
}

usec core_next_batch_at(const struct core *core) {
    usec at = NEVER;
    for (unsigned i = 0; i < core->bucket_count; i++)
        at = MIN(at, batch_at(&core->buckets[i]));
    return at;
}

static struct batch *batch_build(struct core *core, struct bucket *bucket, usec now) {
    /* After a failure renewals go alone: while a slot moves, one new key has its whole batch refused. */
    size_t urgencies = *bucket->failure && bucket->queued[URGENCY_RENEW] ? URGENCY_RENEW + 1 : URGENCY_NONE;
    bucket->late = renewals_are_late(core, bucket, now);
    size_t count = 0, shares[URGENCY_NONE] = {0};
    for (size_t urgency = 0; urgency < urgencies; urgency++) {
        size_t most = bucket->late && urgency != URGENCY_RENEW ? SHARE_WHILE_LATE : share[urgency];
        count += shares[urgency] = MIN(bucket->queued[urgency], most);
    }
    struct batch *batch = must(malloc(sizeof *batch + count * sizeof(struct op)));
    *batch = (struct batch){
        .bucket = (unsigned)(bucket - core->buckets),
        .number = ++core->batch_number,
        .sent = now,
        .known = bucket->marker,
        .highest_token = bucket->highest_token,
        .tokens_wanted = 1,
    };
    for (size_t urgency = 0; urgency < urgencies; urgency++)
        for (size_t taken = 0; taken < shares[urgency]; taken++) {
            struct lock *lock = TAILQ_FIRST(&bucket->queues[urgency]);
            struct op *op = &batch->ops[batch->count++];
            bucket_enqueue(core, lock, URGENCY_NONE);
            lock_touch(core, lock);
            /* A lease that ran out while it stood in the queue must not be written back. */
            lease_watch(core, lock, now);
            op_build(core, lock, op, now);
            batch->tokens_wanted = MAX(batch->tokens_wanted, op->want.count);
        }
    batch->asks = shares[URGENCY_ASK];
    bucket->asks_in_flight += batch->asks;
    bucket->in_flight++;
    bucket->check_at = now + CHECK_INTERVAL;
    core_settle(core, now);
    return batch;
}

struct batch *core_next_batch(struct core *core, usec now) {
    for (unsigned i = 0; i < core->bucket_count; i++)
        if (batch_at(&core->buckets[i]) <= now)
            return batch_build(core, &core->buckets[i], now);
    return NULL;
}

static void batch_free(struct core *core, struct batch *batch, usec now) {
    core->buckets[batch->bucket].in_flight--;
    core->buckets[batch->bucket].asks_in_flight -= batch->asks;
    for (size_t i = 0; i < batch->count; i++)
        free(batch->ops[i].result.breaks);
    free(batch);
    core_settle(core, now);
}

static void note_failure(struct core *core, struct bucket *bucket, const char *cause) {
    if (!*bucket->failure)
        core_touch_awaited(core, false);
    snprintf(bucket->failure, sizeof bucket->failure, "%s", cause);
}

void core_batch_failed(struct core *core, struct batch *batch, const char *cause, usec now) {
    struct bucket *bucket = &core->buckets[batch->bucket];
    note_failure(core, bucket, cause);
    bucket->retry_at = now + MIN(core->config.lease / 40, 100 * MSEC);
    for (size_t i = 0; i < batch->count; i++)
        op_failed(core, &batch->ops[i], cause);
    batch_free(core, batch, now);
}

struct reclaim {
    struct core *core;
    const struct bucket *bucket;
    bool at_once; /* else with the next renewal, which is still within the grace */
};

static void reclaim(void *context, struct table_node *node) {
    const struct reclaim *scope = context;
    struct lock *lock = CONTAINER_OF(node, struct lock, node);
    if (BUCKET_OF(scope->core, lock) != scope->bucket || !lock->forget_at)
        return;
    lock->alone = false;
    if (!scope->at_once)
        return;
    lock->describe_at = 0;
    lock_resend(scope->core, lock);
}

/* A Redis that keeps evicting reports a loss with every answer, and must not get every lease back each time.
 */
static void note_loss(struct core *core, const struct bucket *bucket, const struct batch_result *result) {
    bool was_evicting = bucket->grace_until && bucket->grace_cause == GRACE_EVICTED;
    bool is_evicting = result->grace && result->grace_cause == GRACE_EVICTED;
    if (result->marker.epoch != bucket->marker.epoch || was_evicting != is_evicting)
        table_each(&core->locks, reclaim, &(struct reclaim){core, bucket, !was_evicting || !is_evicting});
}

static void note_answer(struct core *core, struct bucket *bucket, const struct batch *batch, usec now) {
    const struct batch_result *result = &batch->result;
    bool could_grant = bucket_can_grant(bucket, now), was_full = bucket->full;
    bool had_grace = grace_left(bucket, now) > 0;
    note_loss(core, bucket, result);
    usec round_trip = now - batch->sent;
    bucket->round_trip = bucket->answered ? (3 * bucket->round_trip + round_trip) / 4 : round_trip;
    bucket->answered = true;
    bucket->failure[0] = '\0';
    bucket->full = result->full;
    bucket->marker = result->marker;
    bucket->clock = result->clock;
    bucket->clock_at = now;
    bucket->grace_until = result->grace ? now + result->grace : 0;
    bucket->grace_cause = result->grace_cause;
    if (result->grace)
        bucket->check_at = MIN(bucket->check_at, bucket->grace_until);
    if (could_grant != bucket_can_grant(bucket, now) || was_full != bucket->full ||
        had_grace != (grace_left(bucket, now) > 0))
        core_touch_awaited(core, was_full);
}

void core_batch_answered(struct core *core, struct batch *batch, usec now) {
    if (batch->result.trusted_at < now - core->config.lease / 2) {
        core_batch_failed(core, batch, UNVOUCHED_MESSAGE, now);
        return;
    }
    note_answer(core, &core->buckets[batch->bucket], batch, now);
    for (size_t i = 0; i < batch->count; i++)
        op_answered(core, batch, &batch->ops[i], now);
    batch_free(core, batch, now);
}

static void dequeue(void *core, struct table_node *node) {
    bucket_enqueue(core, CONTAINER_OF(node, struct lock, node), URGENCY_NONE);
    lock_resend(core, CONTAINER_OF(node, struct lock, node));
}

void core_set_buckets(struct core *core, unsigned count, usec now) {
    if (count == core->bucket_count)
        return;
    table_each(&core->locks, dequeue, core);
    /* Names move to other markers. Each takes over the memory, so a change of topology brings grace. */
    for (unsigned i = 1; core->buckets[0].answered && i < count; i++)
        core->buckets[i].marker = core->buckets[0].marker;
    core->bucket_count = count;
    core_settle(core, now);
}

void core_set_link(struct core *core, unsigned index, const char *trouble, usec now) {
    struct bucket *bucket = &core->buckets[index];
    if (!trouble && !bucket->linked)
        bucket->retry_at = bucket->check_at = now;
    bucket->linked = !trouble;
    if (trouble && *trouble)
        note_failure(core, bucket, trouble);
    core_settle(core, now);
}

void core_set_listening(struct core *core, bool listening, usec now) {
    core->listening = listening;
    core_touch_awaited(core, true);
    core_settle(core, now);
}

struct marker_memory *core_marker(struct core *core, unsigned bucket) {
    return &core->buckets[bucket].marker;
}
