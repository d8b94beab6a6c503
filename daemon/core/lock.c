/* The table of locks, and each lock's link to its lease. */
#include "daemon/core/lock.h"

#include "daemon/core/request.h"
#include "daemon/core/save.h"

#include <xxhash.h>

#define EMPTY_LIST(list, type)                                                                               \
    { NULL, (struct type **)&(list).tqh_first }
#define CONTENTION_EMPTY(contention)                                                                         \
    {                                                                                                        \
        .waiters = EMPTY_LIST((contention).waiters, claim),                                                  \
        .attached = EMPTY_LIST((contention).attached, keep), .kept = EMPTY_LIST((contention).kept, keep),    \
    }

static const struct contention no_contention = CONTENTION_EMPTY(no_contention);

static void contention_free(struct lock *lock) {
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
        core->lock_counts[lock->bucket]++;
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

static void touch(void *core, struct table_node *node) {
    lock_touch(core, CONTAINER_OF(node, struct lock, node));
}

void lock_touch_all(struct core *core) {
    table_each(&core->locks, touch, core);
}

void lock_free(struct core *core, struct lock *lock) {
    assert(!lock->claim_count && !lock->contention->keep_ends);
    bucket_enqueue(BUCKET_OF(core, lock), lock, URGENCY_NONE);
    timers_set(&core->timers, &lock->timer, NEVER);
    table_remove(&core->locks, &lock->node);
    core->lock_counts[lock->bucket]--;
    contention_free(lock);
    journal_end(core, lock);
    free(lock);
}

uint32_t lock_used(const struct lock *lock) {
    uint32_t count = lock->holder_count + lock->contention->kept_count;
    return lock->lease.mode == MODE_SHARED ? count > 0 : count; /* readers share one place */
}

bool lock_is_full(const struct lock *lock) {
    return lock->lease.mode != MODE_SHARED && lock_used(lock) >= MAX(lock->lease.limit, 1);
}

/* True if a TRY has come too late for the operation under way, and need not wait for its answer. */
static bool needs_peek(const struct lock *lock) {
    const struct contention *contention = lock->contention;
    return contention->waiter_count && lease_is_sent(&lock->lease) && !lock->lease.places &&
           contention->no_wait_count == contention->waiter_count &&
           TAILQ_LAST(&contention->waiters, claim_list)->since > contention->asked_at;
}

bool lock_needs_redis(const struct core *core, const struct lock *lock) {
    return lock->contention->waiter_count && !lock_is_full(lock) && !core->ending_sessions;
}

/* True if a request waits for Redis to hear of a change. */
static bool has_open_parts(const struct contention *contention) {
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
        .wants_since = lock_needs_redis(core, lock) ? TAILQ_FIRST(&contention->waiters)->since : NEVER,
        .has_waiters = contention->waiter_count > 0,
        .few_clients = lock->holder_count + contention->kept_count <= BRIEF_PLACES &&
                       contention->waiter_count <= BRIEF_WAITERS,
        .awaited = has_open_parts(contention),
        .stopping = core->stopping,
    };
    return (struct lease_context){&BUCKET_OF(core, lock)->session, demand, now};
}

struct lease_outcome lock_step(struct core *core, struct lock *lock, const struct lease_event *event,
                               usec now) {
    struct lease_context context = lock_context(core, lock, now);
    struct lease_outcome outcome = lease_step(&lock->lease, event, &context);
    BUCKET_OF(core, lock)->write_backs_due += (size_t)outcome.write_back_delta;
    lock->recalled |= outcome.recalled_idle;
    if (outcome.recalled_idle)
        linger_note_recalled(&core->linger, now);
    return outcome;
}

void lock_notify(struct core *core, struct lock *lock, enum lease_event_kind kind, usec now) {
    struct lease_outcome outcome = lock_step(core, lock, &(struct lease_event){.kind = kind}, now);
    assert(!outcome.lost && !outcome.failing);
}

/* True if the client that waits has many requests under way, and no other host waits. */
static bool is_background_work(const struct lock *lock) {
    const struct part *part = LIST_FIRST(&lock->contention->parts);
    const struct claim *last = TAILQ_LAST(&lock->contention->waiters, claim_list);
    const struct client *client = last ? last->client : part ? part->request->client : NULL;
    return client && client->request_count > REQUESTS_FEW && lock->lease.rival_since == NEVER;
}

void lock_schedule(struct core *core, struct lock *lock, usec now) {
    struct lease_context context = lock_context(core, lock, now);
    usec next = NEVER;
    enum urgency urgency = lease_urgency(&lock->lease, &context, &next);
    if (urgency == URGENCY_AWAITED && is_background_work(lock))
        urgency = URGENCY_BACKGROUND;
    else if (needs_peek(lock) && !is_background_work(lock))
        urgency = URGENCY_AWAITED;
    bucket_enqueue(BUCKET_OF(core, lock), lock, urgency);
    /* A timer that fires early costs less than moving it at every request. */
    if (next < lock->timer.at)
        timers_set(&core->timers, &lock->timer, next);
}

void lock_schedule_or_free(struct core *core, struct lock *lock, usec now) {
    assert(!lock->touched);
    bool uncontended = contention_is_over(lock->contention);
    if (uncontended && !lock->claim_count && lease_is_absent(&lock->lease)) {
        lock_free(core, lock);
        return;
    }
    lock_schedule(core, lock, now);
    if (uncontended)
        contention_free(lock);
}
