/* The table of names, and what follows each change to one. */
#include "daemon/core/lock.h"

#include "daemon/core/keep.h"
#include "daemon/core/queue.h"
#include "daemon/core/records.h"
#include "daemon/core/request.h"

#include <xxhash.h>

#define EMPTY_LIST(list, type)                                                                               \
    { NULL, (struct type **)&(list).tqh_first }
#define CONTENTION_EMPTY(contention)                                                                         \
    {                                                                                                        \
        .waiters = EMPTY_LIST((contention).waiters, claim),                                                  \
        .attached = EMPTY_LIST((contention).attached, keep), .kept = EMPTY_LIST((contention).kept, keep),    \
    }

static const struct contention no_contention = CONTENTION_EMPTY(no_contention);

static void contention_end(struct lock *lock) {
    if (lock->contention != &no_contention)
        free(lock->contention);
    lock->contention = (struct contention *)&no_contention;
}

static bool contention_is_over(const struct contention *contention) {
    return !contention->waiter_count && LIST_EMPTY(&contention->parts) && !contention->keep_ends &&
           !contention->peeks;
}

static struct lock *find(struct core *core, const char *name, size_t size, uint64_t hash) {
    for (struct table_node *node = table_chain(&core->locks, hash); node; node = node->next) {
        struct lock *lock = CONTAINER_OF(node, struct lock, node);
        if (node->hash == hash && lock->name_size == size && memcmp(lock->name, name, size) == 0)
            return lock;
    }
    return NULL;
}

struct lock *lock_find(struct core *core, const char *name) {
    size_t size = strlen(name);
    return find(core, name, size, XXH3_64bits_withSeed(name, size, core->config.seed));
}

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool core_is_redisson(const struct core *core, const char *name) {
    for (char *const *prefix = core->config.redisson_names; prefix && *prefix; prefix++)
        if (starts_with(name, *prefix))
            return !starts_with(name, core->config.key_prefix);
    return false;
}

struct lock *lock_get(struct core *core, const char *name) {
    size_t size = strlen(name);
    uint64_t hash = XXH3_64bits_withSeed(name, size, core->config.seed);
    struct lock *lock = find(core, name, size, hash);
    if (!lock) {
        lock = must(malloc(MAX(sizeof *lock, offsetof(struct lock, name) + size + 1)));
        *lock = (struct lock){
            .timer = timer_unset(TIMER_LOCK),
            .holders = TAILQ_HEAD_INITIALIZER(lock->holders),
            .contention = (struct contention *)&no_contention,
            .lease = lease_new(core_is_redisson(core, name) ? POLICY_REDISSON : POLICY_PLAIN),
            .name_size = (uint16_t)size,
            .bucket = (uint8_t)bucket_of_name(name, BUCKETS_MAX),
            .urgency = URGENCY_NONE,
        };
        memcpy(lock->name, name, size + 1);
        table_add(&core->locks, &lock->node, hash);
        journal_name(core, lock);
    }
    lock_touch(core, lock);
    return lock;
}

void lock_touch(struct core *core, struct lock *lock) {
    if (lock->touched)
        return;
    if (lock->contention == &no_contention) {
        lock->contention = must(malloc(sizeof *lock->contention));
        *lock->contention = (struct contention)CONTENTION_EMPTY(*lock->contention);
    }
    lock->touched = true;
    lock->contention->next_touched = core->touched;
    core->touched = lock;
}

void lock_free(struct core *core, struct lock *lock) {
    bucket_enqueue(BUCKET_OF(core, lock), lock, URGENCY_NONE);
    timers_set(&core->timers, &lock->timer, NEVER);
    table_remove(&core->locks, &lock->node);
    contention_end(lock);
    journal_end(core, lock);
    free(lock);
}

uint32_t lock_used(const struct lock *lock) {
    uint32_t users = lock->holder_count + lock->contention->kept_count;
    return lock->lease.mode == MODE_SHARED ? users > 0 : users;
}

static bool is_awaited(const struct contention *contention) {
    const struct part *part;
    LIST_FOREACH (part, &contention->parts, link)
        if (part->state != PART_DONE)
            return true;
    return false;
}

struct lease_context lock_context(const struct core *core, const struct lock *lock, usec now) {
    const struct contention *contention = lock->contention;
    const struct claim *oldest = TAILQ_FIRST(&lock->holders);
    struct demand demand = {
        .used = lock_used(lock),
        .used_since = contention->keep_ends ? 0
                      : oldest              ? oldest->since
                                            : NEVER,
        .wants_since = queue_needs_redis(core, lock) ? TAILQ_FIRST(&contention->waiters)->since : NEVER,
        .has_waiters = contention->waiter_count > 0,
        .few = lock->holder_count + contention->kept_count <= BRIEF_PLACES &&
               contention->waiter_count <= BRIEF_WAITERS,
        .awaited = is_awaited(contention),
        .eager = core->stopping,
    };
    return (struct lease_context){&BUCKET_OF(core, lock)->session, demand, now};
}

void lock_warn(struct core *core, struct lock *lock, usec now) {
    usec until = lease_valid_until(&lock->lease, &BUCKET_OF(core, lock)->session);
    for (struct claim *claim = TAILQ_FIRST(&lock->holders), *next; claim; claim = next) {
        next = TAILQ_NEXT(claim, queue);
        if (claim->state == CLAIM_HELD && claim->ends.at > until)
            claim_lose(core, claim, LOSS_UNREACHABLE, until, now);
    }
}

/* After a session has ended, Redis and the ledger still have its keeps. */
static void holders_lose(struct core *core, struct lock *lock, enum loss reason, usec now) {
    lock_touch(core, lock);
    keeps_waive(core, lock, 0, now);
    while (lock->holder_count)
        claim_lose(core, TAILQ_FIRST(&lock->holders), reason, now, now);
}

struct lease_outcome lock_step(struct core *core, struct lock *lock, const struct lease_event *event,
                               usec now) {
    struct lease_context context = lock_context(core, lock, now);
    struct lease_outcome outcome = lease_step(&lock->lease, event, &context);
    BUCKET_OF(core, lock)->unrecorded += (size_t)outcome.unrecorded;
    if (outcome.moving)
        moving_names_add(&core->moving_names, lock->node.hash, now);
    if (outcome.lost)
        holders_lose(core, lock, outcome.reason, now);
    else if (outcome.failing)
        lock_warn(core, lock, now);
    return outcome;
}

void lock_notify(struct core *core, struct lock *lock, enum lease_event_kind kind, usec now) {
    if (kind != LEASE_TIME || lock->lease.until != NEVER)
        lock_step(core, lock, &(struct lease_event){.kind = kind}, now);
}

/* An UNLOCK need not wait for Redis if its place is still in use, and nothing waits for a Redis that is out
 * of reach. */
static void parts_finish_early(struct core *core, struct lock *lock) {
    const char *failure = BUCKET_OF(core, lock)->failure;
    bool in_use = lock_used(lock) == lock->lease.places;
    struct part *part;
    LIST_FOREACH (part, &lock->contention->parts, link) {
        if (*failure && part->state != PART_DONE)
            part_finish(core, part, false, failure);
        else if (!*failure && (!in_use || part->state == PART_SENT))
            break; /* the newest come first */
        else if (part->state == PART_UNSENT && part->request->kind == REQUEST_UNLOCK)
            part_finish(core, part, false, NULL);
    }
}

static bool is_bulk_work(const struct lock *lock) {
    const struct part *part = LIST_FIRST(&lock->contention->parts);
    const struct claim *last = TAILQ_LAST(&lock->contention->waiters, claim_list);
    const struct client *client = last ? last->client : part ? part->request->client : NULL;
    return client && client->request_count > REQUESTS_FEW && lock->lease.rival_since == NEVER;
}

void lock_schedule(struct core *core, struct lock *lock, usec now) {
    struct lease_context context = lock_context(core, lock, now);
    usec next = NEVER;
    enum urgency urgency = lease_urgency(&lock->lease, &context, &next);
    if (urgency == URGENCY_ASK && is_bulk_work(lock))
        urgency = URGENCY_TIDY;
    else if (queue_needs_peek(lock) && !is_bulk_work(lock))
        urgency = URGENCY_ASK;
    bucket_enqueue(BUCKET_OF(core, lock), lock, urgency);
    /* A timer that fires early costs less than moving it at every request. */
    if (next < lock->timer.at)
        timers_set(&core->timers, &lock->timer, next);
}

void lock_process_changes(struct core *core, struct lock *lock, usec now) {
    lock_notify(core, lock, LEASE_TIME, now);
    queue_serve(core, lock, NULL, now);
    parts_finish_early(core, lock);
    lock->touched = false;
    if (!TAILQ_EMPTY(&core->woken)) {
        lock_touch(core, lock); /* Requests go first: how they end decides what the lease needs. */
        return;
    }
    bool simply_held = contention_is_over(lock->contention);
    if (simply_held && !lock->claim_count && lease_is_absent(&lock->lease)) {
        lock_free(core, lock);
        return;
    }
    lock_schedule(core, lock, now);
    if (simply_held)
        contention_end(lock);
}
