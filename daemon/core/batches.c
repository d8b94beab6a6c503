/* Gathers operations into batches, no faster than Redis takes them, and hands out the answers. */
#include "daemon/core/batches.h"

#include "daemon/core/changes.h"
#include "daemon/core/loss.h"
#include "daemon/core/op.h"
#include "daemon/core/queue.h"
#include "daemon/core/save.h"

enum {
    BATCH_MAX = 128,            /* operations, which keeps a script to a few milliseconds */
    SHARE_MIN = 32,             /* of a batch, for each urgency */
    BATCHES_MAX = 16,           /* under way for a bucket */
    BACKGROUND_BATCHES_MAX = 4, /* the same while no client waits, so that the next one finds Redis free */
    SINGLE_OPS_MAX = 8,         /* with about this many operations under way, the next are gathered */
    WINDOW_MIN = 32,
    WINDOW_MAX = BATCHES_MAX * BATCH_MAX,
    BACKLOG_MAX = 2048, /* past this many operations, clients with many requests are slowed */
};

bool core_congested(const struct core *core, const struct client *client) {
    for (unsigned i = 0; client->request_count > REQUESTS_FEW && i < core->bucket_count; i++)
        if (core->buckets[i].in_flight &&
            bucket_backlog(&core->buckets[i]) > BACKLOG_MAX / core->bucket_count)
            return true;
    return false;
}

static bool is_written_back(const struct core *core, const struct bucket *bucket) {
    return !bucket->write_backs_due && !core->ledger.restoring[bucket_index(core, bucket)];
}

static bool is_ready_to_leave(const struct core *core, const struct bucket *bucket) {
    return core->ending_sessions && bucket->session.valid_until && bucket->session.state != SESSION_JOINING &&
           !bucket_backlog(bucket) && is_written_back(core, bucket);
}

bool core_drained(const struct core *core) {
    for (const struct bucket *bucket = core->buckets; bucket < core->buckets + core->bucket_count; bucket++) {
        bool has_unsent = core->ending_sessions ? bucket->in_flight || bucket->session.valid_until
                                                : bucket->ops_in_flight || bucket_backlog(bucket);
        if (has_unsent && bucket->connected && !*bucket->failure)
            return false;
    }
    return !core->awaited_holders && LIST_EMPTY(&core->leavers);
}

static enum session_stage stage_of(const struct core *core, const struct bucket *bucket) {
    if (is_ready_to_leave(core, bucket))
        return core->counts.keeps ? STAGE_ABANDON : STAGE_LEAVE;
    bool reports = bucket->session.state == SESSION_RECLAIMING && is_written_back(core, bucket);
    return reports ? STAGE_REPORT : STAGE_ROUTINE;
}

/* How many operations of this urgency may go now. Until Redis answers again, it gets only heartbeats. */
static size_t sendable(const struct core *core, const struct bucket *bucket, enum urgency urgency) {
    if (*bucket->failure || bucket->session.state == SESSION_JOINING || bucket->session.state == SESSION_LEFT)
        return 0;
    size_t waiting = bucket->queued[urgency];
    if (urgency == URGENCY_RENEW && !TAILQ_EMPTY(&core->ledger.unrestored[bucket_index(core, bucket)]))
        waiting += SHARE_MIN; /* for the ledger's keeps */
    size_t under_way = urgency == URGENCY_AWAITED ? bucket->awaited_in_flight : bucket->ops_in_flight;
    size_t window = MAX(bucket->window, WINDOW_MIN);
    return MIN(waiting, window - MIN(under_way, window));
}

/* When the bucket's next batch is due. */
static usec batch_at(const struct core *core, const struct bucket *bucket) {
    if (!bucket->connected || bucket->session.state == SESSION_LEFT ||
        bucket->in_flight >= (*bucket->failure || is_ready_to_leave(core, bucket) ? 1 : BATCHES_MAX))
        return NEVER;
    /* A batch has a fixed cost, so the next waits until it is about half as large as what is under way. */
    size_t awaited = sendable(core, bucket, URGENCY_AWAITED);
    bool large_enough = awaited && 2 * awaited + SINGLE_OPS_MAX > bucket->awaited_in_flight;
    size_t others = sendable(core, bucket, URGENCY_RENEW) + sendable(core, bucket, URGENCY_BACKGROUND);
    bool background =
        awaited + others && (bucket->in_flight < BACKGROUND_BATCHES_MAX / 2 ||
                             (bucket->in_flight < BACKGROUND_BATCHES_MAX && others >= BATCH_MAX));
    bool at_once = large_enough || background || *bucket->failure ||
                   (!bucket->in_flight && stage_of(core, bucket) != STAGE_ROUTINE);
    return MAX(at_once ? 0 : bucket->session.heartbeat_at,
               MAX(bucket->pause_until, bucket->session.silent_until));
}

usec core_next_batch_at(const struct core *core) {
    usec at = NEVER;
    for (unsigned i = 0; i < core->bucket_count; i++)
        at = MIN(at, batch_at(core, &core->buckets[i]));
    return at;
}

/* Divides the next batch among the urgencies. Returns the sum of the shares. */
static size_t plan_shares(const struct core *core, const struct bucket *bucket, size_t shares[URGENCY_NONE]) {
    size_t wanted[URGENCY_NONE], count = 0;
    for (enum urgency urgency = 0; urgency < URGENCY_NONE; urgency++) {
        wanted[urgency] = sendable(core, bucket, urgency);
        count += shares[urgency] = MIN(wanted[urgency], SHARE_MIN);
    }
    for (enum urgency urgency = 0; urgency < URGENCY_NONE; urgency++) {
        size_t more = MIN(wanted[urgency] - shares[urgency], BATCH_MAX - count);
        shares[urgency] += more;
        count += more;
    }
    return count;
}

static usec heartbeat_period(const struct core *core, unsigned index) {
    const struct timing *timing = &core->config.timing;
    if (!core->listening)
        return core->locks.count ? MIN(POLL, timing->heartbeat) : timing->heartbeat;
    return core->bucket_count > 1 && !core->lock_counts[index] ? timing->idle_heartbeat : timing->heartbeat;
}

static struct batch *batch_build(struct core *core, struct bucket *bucket, usec now, int64_t wall) {
    size_t shares[URGENCY_NONE], most = plan_shares(core, bucket, shares);
    unsigned index = bucket_index(core, bucket);
    struct batch *batch = must(malloc(sizeof *batch + most * sizeof(struct op)));
    *batch = (struct batch){
        .sent = now, .awaited = shares[URGENCY_AWAITED], .header.number = ++core->batch_number};
    bucket_apply_change(core, bucket, session_send(&bucket->session, batch, stage_of(core, bucket), wall),
                        now);
    if (core->journal.note_batch)
        core->journal.note_batch(core->journal.context, core->batch_number);
    batch->header.bucket = index;
    batch->header.buckets = core->bucket_count;
    batch->header.init = bucket->first_use;
    session_heartbeat_by(&bucket->session, now + heartbeat_period(core, index));

    for (enum urgency urgency = 0; urgency < URGENCY_NONE; urgency++)
        for (size_t taken = 0; taken < shares[urgency]; taken++) {
            struct op *op = &batch->ops[batch->count];
            struct lock *lock = TAILQ_FIRST(&bucket->queues[urgency]);
            if (lock) {
                bucket_enqueue(bucket, lock, URGENCY_NONE);
                op_build(core, lock, batch, op);
            } else if (!ledger_next_op(&core->ledger, index, op)) {
                break;
            }
            batch->verify |= op->want.proof_stamp > 0;
            batch->count++;
        }
    assert(batch->count <= BATCH_MAX);
    bucket->awaited_in_flight += batch->awaited;
    bucket->ops_in_flight += batch->count;
    bucket->in_flight++;
    core_process_changes(core, now);
    return batch;
}

struct batch *core_next_batch(struct core *core, usec now, int64_t wall) {
    if (now >= core->buckets_expire_at) {
        buckets_expire(core, now);
        core_process_changes(core, now);
    }
    for (unsigned i = 0; i < core->bucket_count; i++)
        if (batch_at(core, &core->buckets[i]) <= now)
            return batch_build(core, &core->buckets[i], now, wall);
    return NULL;
}

static void hint_apply(struct core *core, const struct hint *hint, usec now) {
    if (hint->body.bucket < core->bucket_count &&
        session_accept(&core->buckets[hint->body.bucket].session, hint, now))
        op_hinted(core, hint, now);
}

static void hint_take(struct core *core, const char *text, usec now) {
    struct hint hint;
    if (hint_parse(text, &hint))
        hint_apply(core, &hint, now);
}

/* True if a hint follows from a batch whose answer has yet to come. */
static bool is_early(const struct bucket *bucket, int64_t batch) {
    return bucket->in_flight && batch > bucket->session.answered;
}

static void early_hint_add(struct bucket *bucket, int64_t batch, const char *text) {
    size_t size = strlen(text) + 1;
    struct early_hint *hint = must(malloc(sizeof *hint + size));
    hint->batch = batch;
    memcpy(hint->text, text, size);
    STAILQ_INSERT_TAIL(&bucket->early_hints, hint, link);
}

static void early_hints_take(struct core *core, struct bucket *bucket, usec now) {
    for (struct early_hint *hint;
         (hint = STAILQ_FIRST(&bucket->early_hints)) && !is_early(bucket, hint->batch);) {
        STAILQ_REMOVE_HEAD(&bucket->early_hints, link);
        hint_take(core, hint->text, now);
        core_process_changes(core, now);
        free(hint);
    }
}

/* With a `cause` the operations have failed. With `repeat` they must simply be sent again. */
static void batch_end(struct core *core, struct batch *batch, const char *cause, bool repeat, usec now) {
    unsigned index = (unsigned)batch->header.bucket;
    struct bucket *bucket = &core->buckets[index];
    assert(bucket->in_flight && bucket->ops_in_flight >= batch->count);
    bucket->in_flight--;
    bucket->awaited_in_flight -= batch->awaited;
    bucket->ops_in_flight -= batch->count;
    for (struct op *op = batch->ops; op < batch->ops + batch->count; op++) {
        bool done = !cause && !repeat && op->result.verdict != VERDICT_REPEAT;
        if (op->kind == OP_RESTORE)
            ledger_op_ended(&core->ledger, index, op, done ? batch->status.epoch : 0);
        else if (done)
            op_answered(core, batch, op, now);
        else
            op_failed(core, op, cause, now);
    }
    batch_free(batch);
    queues_review(core, bucket, now);
    core_process_changes(core, now);
    early_hints_take(core, bucket, now);
}

void core_batch_failed(struct core *core, struct batch *batch, const char *cause, usec now) {
    struct bucket *bucket = &core->buckets[batch->header.bucket];
    buckets_expire(core, now);
    snprintf(bucket->failure, sizeof bucket->failure, "%s", cause);
    bucket->pause_until = now + core->config.timing.retry;
    bucket->window = WINDOW_MIN;
    batch_end(core, batch, cause, false, now);
}

/* The window grows while it is what holds work back, and halves when Redis is slow to answer. So a fleet that
 * has much to send shares Redis's time, and heartbeats still get through. */
static void window_adjust(const struct core *core, struct bucket *bucket, const struct batch *batch,
                          usec now) {
    size_t window = bucket->window;
    if (now - batch->sent > core->config.timing.congested)
        window /= 2;
    else if (bucket_backlog(bucket))
        window += batch->count;
    else if (!batch->count && !bucket->ops_in_flight)
        window = BATCH_MAX;
    bucket->window = MIN(MAX(window, WINDOW_MIN), WINDOW_MAX);
}

bool core_batch_answered(struct core *core, struct batch *batch, usec now) {
    struct bucket *bucket = &core->buckets[batch->header.bucket];
    struct session *session = &bucket->session;
    if (batch->trusted_at < batch->sent - core->config.timing.lease / 3) {
        static const char in_doubt[] = "no majority of Redis's sentinels or nodes has vouched for it lately";
        core_batch_failed(core, batch, *batch->cause ? batch->cause : in_doubt, now);
        return false;
    }
    buckets_expire(core, now);
    bucket->failure[0] = '\0';
    window_adjust(core, bucket, batch, now);
    enum session_change change = session_answered(session, batch, now);
    bucket_apply_change(core, bucket, change, now);
    buckets_plan_expiry(core);
    bucket->first_use &= session_in_first_use(session) || core->config.first_use;
    if (batch->status.standing == STANDING_IGNORED)
        bucket->pause_until = now + MSEC;
    bool stale = change == SESSION_IGNORED || change == SESSION_EXPIRED;
    for (size_t i = 0; !stale && i < batch->hint_count; i++)
        hint_take(core, batch->hints[i], now);
    if (!stale && batch->status.hints > session->hints)
        session_heartbeat_by(session, now + MSEC);
    batch_end(core, batch, NULL, stale, now);
    return true;
}

/* "#BUCKET" asks for a heartbeat, as when a roll call begins or ends. Any other message is a hint. */
bool core_take_message(struct core *core, const char *message, usec now) {
    if (*message == '#') {
        unsigned long index = strtoul(message + 1, NULL, 10);
        if (index < core->bucket_count)
            session_heartbeat_by(&core->buckets[index].session, now);
        return true;
    }
    struct hint hint;
    if (!hint_parse(message, &hint))
        return false;
    struct bucket *bucket = &core->buckets[hint.body.bucket % core->bucket_count];
    buckets_expire(core, now);
    if (is_early(bucket, hint.body.batch) || !STAILQ_EMPTY(&bucket->early_hints))
        early_hint_add(bucket, hint.body.batch, message);
    else
        hint_apply(core, &hint, now);
    core_process_changes(core, now);
    return true;
}

void core_wake_waiters(struct core *core, const char *name, usec now) {
    struct lock *lock = lock_find(core, name);
    if (!lock || !lock->contention->waiter_count)
        return;
    buckets_expire(core, now);
    lock_touch(core, lock);
    lock_notify(core, lock, LEASE_WAKE, now);
    core_process_changes(core, now);
}
