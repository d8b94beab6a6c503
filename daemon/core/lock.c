/* The table of names, and what follows each change to one. */
#include "daemon/core/model.h"

#include <xxhash.h>

#define CONTEST_EMPTY(contest)                                                                               \
    { .waiters = {NULL, (struct claim **)&(contest).waiters.tqh_first}, .rival_since = NEVER }

static const struct contest no_contest = CONTEST_EMPTY(no_contest);

static void contest_end(struct lock *lock) {
    if (lock->contest != &no_contest)
        free(lock->contest);
    lock->contest = (struct contest *)&no_contest;
}

static bool contest_is_over(const struct lock *lock) {
    const struct contest *contest = lock->contest;
    return !contest->waiter_count && LIST_EMPTY(&contest->parts) && !contest->keeps && !contest->offer &&
           !contest->peeks && contest->rival_since == NEVER && lock->verdict == VERDICT_NONE;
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

unsigned core_bucket_of(const char *name, unsigned bucket_count) {
    return XXH32(name, strlen(name), 0) % bucket_count;
}

struct lock *lock_get(struct core *core, const char *name) {
    size_t size = strlen(name);
    uint64_t hash = XXH3_64bits_withSeed(name, size, core->config.seed);
    struct lock *lock = find(core, name, size, hash);
    if (!lock) {
        lock = must(malloc(sizeof *lock + size + 1));
        *lock = (struct lock){
            .timer = timer_unset(TIMER_LOCK),
            .holders = TAILQ_HEAD_INITIALIZER(lock->holders),
            .contest = (struct contest *)&no_contest,
            .describe_at = NEVER,
            .name_size = (uint16_t)size,
            .spread = (uint8_t)core_bucket_of(name, BUCKETS_MAX),
            .urgency = URGENCY_NONE,
            .redisson = core_is_redisson(core, name),
        };
        memcpy(lock->name, name, size + 1);
        table_add(&core->locks, &lock->node, hash);
    }
    lock_touch(core, lock);
    return lock;
}

void lock_touch(struct core *core, struct lock *lock) {
    if (lock->touched)
        return;
    if (lock->contest == &no_contest) {
        lock->contest = must(malloc(sizeof *lock->contest));
        *lock->contest = (struct contest)CONTEST_EMPTY(*lock->contest);
    }
    lock->touched = true;
    lock->contest->next_touched = core->touched;
    core->touched = lock;
}

void lock_resend(struct core *core, struct lock *lock) {
    lock->dirty = true;
    lock_touch(core, lock);
}

void lock_free(struct core *core, struct lock *lock) {
    keep_prune(lock, true, NEVER);
    bucket_enqueue(core, lock, URGENCY_NONE);
    timers_set(&core->timers, &lock->timer, NEVER);
    table_remove(&core->locks, &lock->node);
    contest_end(lock);
    free(lock);
}

/* An UNLOCK need not wait for Redis if its place went to a local waiter, and nothing waits for a Redis that
 * is out of reach. */
static void excuse_parts(struct core *core, struct lock *lock) {
    const char *failure = BUCKET_OF(core, lock)->failure;
    bool passed_on = !lease_spare(lock) && !lock->shrunk;
    struct part *part;
    LIST_FOREACH (part, &lock->contest->parts, link) {
        if (!*failure && (!passed_on || part->sent))
            break; /* the newest come first */
        if (part->done || (!*failure && part->request->kind != REQUEST_UNLOCK))
            continue;
        part->done = true;
        request_move(core, part->request);
        if (part->request->kind == REQUEST_EXTEND)
            request_fail(core, part->request, ERROR_UNAVAILABLE, failure);
    }
}

void lock_settle(struct core *core, struct lock *lock, usec now) {
    lease_watch(core, lock, now);
    queue_serve(core, lock, NULL, 0, now);
    excuse_parts(core, lock);
    lock->touched = false;
    if (!TAILQ_EMPTY(&core->moved)) {
        lock_touch(core, lock); /* Requests go first: how they end decides what the lease needs. */
        return;
    }
    if (!lock->claim_count && LIST_EMPTY(&lock->contest->parts) && !lock->in_flight &&
        !lock->contest->peeks && lock->forget_at <= now) {
        lock_free(core, lock);
        return;
    }
    usec next = NEVER;
    bucket_enqueue(core, lock, lease_urgency(core, lock, now, &next));
    /* A timer that fires early costs less than moving it at every request. */
    if (next < lock->timer.at)
        timers_set(&core->timers, &lock->timer, next);
    if (contest_is_over(lock))
        contest_end(lock);
}
