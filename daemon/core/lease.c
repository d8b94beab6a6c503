/* What a lease is worth as time passes, and when it needs Redis. */
#include "daemon/core/model.h"

/* Background work waits for the next tick, so that it shares a batch. */
#define TICK (10 * MSEC)
/* A host this far from Redis cannot answer a recall while a TRY waits, so its leases do not linger. */
#define FAR (50 * MSEC)

/* Clocks may run 1% apart, and Redis counts in whole milliseconds. */
usec lease_margin(usec ttl) {
    return ttl / 100 + 5 * MSEC;
}

/* After an upgrade that lengthened the setting, a lease keeps its shorter schedule until it is renewed. */
static usec lease_length(const struct core *core, const struct lock *lock) {
    bool former = core->former_lease && lock->confirmed_at < core->lease_changed_at;
    return former ? MIN(core->former_lease, core->config.lease) : core->config.lease;
}

/* A little over a sixth of the lease ahead, so that a sixth is left when the notice arrives. */
usec lease_warning_at(const struct core *core, const struct lock *lock) {
    usec lease = lease_length(core, lock);
    return lock->valid_until - lease / 6 - lease_margin(lease);
}

uint32_t lease_spare(const struct lock *lock) {
    uint32_t used = lock->mode == MODE_SHARED ? lock->holder_count > 0 : lock->holder_count;
    return lock->places - used;
}

static usec settled_at(const struct lock *lock) {
    return lock->holder_count ? TAILQ_FIRST(&lock->holders)->since + SETTLE : NEVER;
}

bool lease_should_be_strict(const struct core *core, const struct lock *lock, usec now) {
    return lock->contest->rival_since != NEVER || lock->contest->keeps || lock->redisson || core->stopping ||
           core->leaving || settled_at(lock) <= now || BUCKET_OF(core, lock)->round_trip > FAR ||
           heat_is_high(core, lock, now);
}

void lease_lose(struct core *core, struct lock *lock, enum loss reason, usec now) {
    lock->places = 0;
    lock->lease_token = 0;
    while (lock->holder_count) {
        struct claim *claim = TAILQ_FIRST(&lock->holders);
        if (reason != LOSS_EXPIRED)
            keep_waive(lock, claim);
        claim_lose(core, claim, reason, now, now);
    }
    lock_resend(core, lock);
}

void lease_watch(struct core *core, struct lock *lock, usec now) {
    if (!lock->places)
        return;
    if (lock->valid_until <= now) {
        lease_lose(core, lock, LOSS_EXPIRED, now);
    } else if (!lock->warned && lease_warning_at(core, lock) <= now) {
        lock->warned = true;
        for (struct claim *claim = TAILQ_FIRST(&lock->holders), *next; claim; claim = next) {
            next = TAILQ_NEXT(claim, queue);
            if (claim->state == CLAIM_HELD && claim->ends.at > lock->valid_until)
                claim_lose(core, claim, LOSS_UNREACHABLE, lock->valid_until, now);
        }
    }
}

/* True if `at` has come. If not, `next` is lowered to it. */
static bool due(usec at, usec now, usec *next) {
    if (at <= now)
        return true;
    *next = MIN(*next, at);
    return false;
}

static usec on_tick(usec at) {
    return at == NEVER ? NEVER : at - at % TICK + TICK;
}

/* A third of the way through, or sooner if the last renewal gained little for want of a fresh majority. */
static usec renew_at(const struct core *core, const struct lock *lock) {
    usec lease = lease_length(core, lock), step = lease / 100;
    usec at = lock->confirmed_at + lease / 3;
    if (!lock->brief)
        at = MIN(at, MAX(lock->valid_until - lease / 2, lock->confirmed_at + lease / 20));
    return at - at % step;
}

static bool is_awaited(const struct lock *lock) {
    const struct part *part;
    LIST_FOREACH (part, &lock->contest->parts, link)
        if (!part->done)
            return true;
    return false;
}

/* True if a client, here or on another host, waits for the next operation. */
static bool is_asked_for(const struct lock *lock, usec now, usec *next) {
    if (is_awaited(lock) || lock->shrunk)
        return true;
    if (queue_needs_redis(lock))
        return lock->dirty || lock->verdict == VERDICT_NONE || due(lock->contest->recheck_at, now, next) ||
               (lease_spare(lock) && !lock->redisson);
    if (lock->verdict != VERDICT_NONE)
        return true;
    return lock->contest->rival_since != NEVER && (lease_spare(lock) || lock->dirty);
}

static bool is_bulk_work(const struct lock *lock) {
    const struct contest *contest = lock->contest;
    const struct part *part = LIST_FIRST(&contest->parts);
    const struct claim *last = TAILQ_LAST(&contest->waiters, claim_list);
    const struct client *client = last ? last->client : part ? part->request->client : NULL;
    return client && client->request_count > REQUESTS_FEW && contest->rival_since == NEVER;
}

static bool is_untidy(const struct core *core, const struct lock *lock, usec now, usec *next) {
    if (lock->dirty)
        return true;
    bool described = lock->holder_count || lock->contest->waiter_count;
    if (described && due(on_tick(lock->describe_at), now, next))
        return true;
    if (!lock->places || (lock->redisson && queue_needs_redis(lock)))
        return false;
    if (lease_spare(lock) && (lock->strict || core->stopping || due(on_tick(lock->linger_until), now, next)))
        return true;
    if (lock->reused && due(on_tick(lock->confirmed_at + FRESH / 2), now, next))
        return true;
    return !lock->strict && due(on_tick(settled_at(lock)), now, next);
}

enum urgency lease_urgency(const struct core *core, const struct lock *lock, usec now, usec *next) {
    if (lock->places)
        due(lock->warned ? lock->valid_until : lease_warning_at(core, lock), now, next);
    due(lock->forget_at, now, next);
    if (queue_needs_peek(lock) && !is_bulk_work(lock))
        return URGENCY_ASK;
    if (lock->in_flight || (lock->verdict == VERDICT_FAILED && !due(lock->contest->recheck_at, now, next)))
        return URGENCY_NONE;
    if (lock->holder_count && due(renew_at(core, lock), now, next))
        return URGENCY_RENEW;
    if (is_asked_for(lock, now, next))
        return is_bulk_work(lock) ? URGENCY_TIDY : URGENCY_ASK;
    return is_untidy(core, lock, now, next) ? URGENCY_TIDY : URGENCY_NONE;
}

/* Redis may have this host down for a name that it has forgotten; the operation clears that. */
static struct lock *lock_for_hint(struct core *core, const char *name, usec now) {
    struct lock *lock = lock_get(core, name);
    if (lock->forget_at <= now)
        lock->forget_at = now + core->config.lease;
    return lock;
}

void core_recall(struct core *core, const char *name, usec age, bool answer, usec now) {
    struct lock *lock = lock_for_hint(core, name, now);
    core->counts.recalls++;
    lock->contest->rival_since = MIN(lock->contest->rival_since, now - age);
    lock->recalled = true;
    lock->dirty |= answer || !lock->places;
    if (lease_spare(lock))
        heat_raise(core, lock, now);
    core_settle(core, now);
}

void core_hand_over(struct core *core, const char *name, const struct handover *handover, usec now) {
    struct lock *lock = lock_for_hint(core, name, now);
    if (!op_handed_over(core, lock, handover, now))
        lock_resend(core, lock);
    core_settle(core, now);
}

void core_wake(struct core *core, const char *name, usec now) {
    lock_resend(core, lock_for_hint(core, name, now));
    core_settle(core, now);
}

void core_wake_waiters(struct core *core, const char *name, usec now) {
    struct lock *lock = lock_find(core, name);
    if (lock && queue_needs_redis(lock))
        lock_resend(core, lock);
    core_settle(core, now);
}
