/* Applies the end of a lease, a session or a fixed hold to the holders. */
#include "daemon/core/loss.h"

#include "daemon/core/keep.h"
#include "daemon/core/save.h"

/* Tells the holders that would outlast the lease. */
static void holders_warn(struct core *core, struct lock *lock, usec now) {
    usec until = lease_valid_until(&lock->lease, &BUCKET_OF(core, lock)->session);
    for (struct claim *claim = TAILQ_FIRST(&lock->holders), *next; claim; claim = next) {
        next = TAILQ_NEXT(claim, queue);
        if (claim->state == CLAIM_HELD && claim->ends.at > until)
            claim_lose(core, claim, LOSS_UNREACHABLE, until, now);
    }
}

/* The keeps go too. If it is the session that has ended, Redis and the ledger still have them. */
static void holders_lose(struct core *core, struct lock *lock, enum loss reason, usec now) {
    lock_touch(core, lock);
    keeps_free(core, lock, 0, now);
    while (lock->holder_count)
        claim_lose(core, TAILQ_FIRST(&lock->holders), reason, now, now);
}

struct lease_outcome lock_apply_event(struct core *core, struct lock *lock, const struct lease_event *event,
                                      usec now) {
    struct lease_outcome outcome = lock_step(core, lock, event, now);
    if (outcome.lost)
        holders_lose(core, lock, outcome.reason, now);
    else if (outcome.failing)
        holders_warn(core, lock, now);
    return outcome;
}

void lock_expire(struct core *core, struct lock *lock, usec now) {
    if (lock->lease.until != NEVER)
        lock_apply_event(core, lock, &(struct lease_event){.kind = LEASE_TIME}, now);
}

struct change_visit {
    struct core *core;
    const struct bucket *bucket;
    enum session_change kind;
    usec now;
};

static void apply_to_lock(void *context, struct table_node *node) {
    const struct change_visit *change = context;
    struct core *core = change->core;
    struct lock *lock = CONTAINER_OF(node, struct lock, node);
    if (BUCKET_OF(core, lock) != change->bucket)
        return;
    if (change->kind == SESSION_WARNED) {
        holders_warn(core, lock, change->now);
    } else if (change->kind == SESSION_EXPIRED) {
        lock_touch(core, lock);
        lock_apply_event(core, lock, &(struct lease_event){.kind = LEASE_SESSION_EXPIRED}, change->now);
    } else {
        lock_notify(core, lock, LEASE_SESSION_JOINED, change->now);
        lock_schedule(core, lock, change->now);
    }
}

void bucket_apply_change(struct core *core, struct bucket *bucket, enum session_change change, usec now) {
    const struct session *session = &bucket->session;
    journal_session(core, bucket);
    if (change != SESSION_SAME && change != SESSION_IGNORED)
        table_each(&core->locks, apply_to_lock, &(struct change_visit){core, bucket, change, now});
    if (change == SESSION_JOINED || (session->state == SESSION_ADMITTED && now >= bucket->ledger_review_at)) {
        bucket->ledger_review_at = now + core->config.timing.lease;
        ledger_review(&core->ledger, &(struct ledger_scope){bucket_index(core, bucket), core->bucket_count,
                                                            session->id, session->known.epoch, now});
    }
}

void buckets_plan_expiry(struct core *core) {
    core->buckets_expire_at = NEVER;
    for (unsigned i = 0; i < core->bucket_count; i++)
        core->buckets_expire_at =
            MIN(core->buckets_expire_at, session_next_expiry(&core->buckets[i].session));
}

void buckets_expire(struct core *core, usec now) {
    if (now < core->buckets_expire_at)
        return;
    for (struct bucket *bucket = core->buckets; bucket < core->buckets + core->bucket_count; bucket++)
        bucket_apply_change(core, bucket, session_on_time(&bucket->session, now), now);
    buckets_plan_expiry(core);
}

void claim_expire(struct core *core, struct claim *claim, usec now) {
    buckets_expire(core, now);
    lock_expire(core, claim->lock, now);
    if (claim->ends.at <= now)
        claim_lose(core, claim, LOSS_EXPIRED, now, now);
}
