/* The keeps: places that `keep=` holds for a minimum time. */
#include "daemon/core/keep.h"

#include "daemon/core/save.h"

#include <xxhash.h>

static uint64_t keep_hash(const struct lock *lock, uint64_t token) {
    return XXH3_64bits_withSeed(&token, sizeof token, lock->node.hash);
}

static struct keep *keep_find(const struct core *core, const struct lock *lock, uint64_t token) {
    if (!lock->contention->keep_ends)
        return NULL;
    for (struct table_node *node = table_chain(&core->keeps, keep_hash(lock, token)); node;
         node = node->next) {
        struct keep *keep = CONTAINER_OF(node, struct keep, node);
        if (keep->lock == lock && keep->token == token)
            return keep;
    }
    return NULL;
}

struct keep *keep_of(const struct core *core, const struct claim *claim) {
    return keep_find(core, claim->lock, claim->token);
}

struct keep *keep_new(struct core *core, struct lock *lock, const struct claim_view *view, usec until,
                      usec now) {
    size_t owner_size = strlen(view->owner) + 1, note_size = strlen(view->note) + 1;
    struct keep *keep = must(malloc(sizeof *keep + owner_size + note_size));
    *keep = (struct keep){
        .ends = timer_unset(TIMER_KEEP),
        .lock = lock,
        .usage = usage_get(core, view->peer->uid),
        .peer = *view->peer,
        .token = view->token,
        .since = now - view->age,
        .recorded_until = until,
        .attached = true,
    };
    memcpy(keep->owner, view->owner, owner_size);
    memcpy(keep->owner + owner_size, view->note, note_size);
    table_add(&core->keeps, &keep->node, keep_hash(lock, keep->token));
    timers_set(&core->timers, &keep->ends, until);

    lock_touch(core, lock);
    struct contention *contention = lock->contention;
    TAILQ_INSERT_TAIL(&contention->attached, keep, link);
    if (!contention->keep_ends)
        contention->keep_ends = memory_new(sizeof *contention->keep_ends);
    keep_ends_add(contention->keep_ends, until);
    lock_notify(core, lock, LEASE_KEEPS_CHANGED, now);
    return keep;
}

void keep_end_at(struct core *core, struct keep *keep, usec at) {
    timers_set(&core->timers, &keep->ends, at);
    journal_keep(core, keep);
}

void keep_detach(struct core *core, struct keep *keep, usec now) {
    struct contention *contention = keep->lock->contention;
    struct keep *other = TAILQ_FIRST(&contention->kept);
    TAILQ_REMOVE(&contention->attached, keep, link);
    TAILQ_INSERT_TAIL(&contention->kept, keep, link);
    keep->attached = false;
    contention->kept_count++;
    core->counts.keeps++;
    keep->usage->claims++;
    journal_keep(core, keep);
    /* Readers share one place, so only the keep that ends last matters. */
    if (other && keep->lock->lease.mode == MODE_SHARED)
        keep_free(core, other->ends.at < keep->ends.at ? other : keep, now);
}

void keep_free(struct core *core, struct keep *keep, usec now) {
    if (!keep)
        return;
    struct lock *lock = keep->lock;
    struct contention *contention = lock->contention;
    lock_touch(core, lock);
    TAILQ_REMOVE(keep->attached ? &contention->attached : &contention->kept, keep, link);
    contention->kept_count -= !keep->attached;
    core->counts.keeps -= !keep->attached;
    keep->usage->claims -= !keep->attached;
    keep_ends_remove(contention->keep_ends, keep->recorded_until);
    if (TAILQ_EMPTY(&contention->attached) && TAILQ_EMPTY(&contention->kept)) {
        free(contention->keep_ends);
        contention->keep_ends = NULL;
    }
    table_remove(&core->keeps, &keep->node);
    timers_set(&core->timers, &keep->ends, NEVER);
    usage_put(keep->usage);
    journal_end(core, keep);
    free(keep);
    lock_notify(core, lock, LEASE_KEEPS_CHANGED, now);
    lock_step(core, lock, &(struct lease_event){LEASE_CLIENTS_CHANGED, .span = DESCRIBE_AFTER}, now);
}

void keeps_free(struct core *core, struct lock *lock, uint64_t token, usec now) {
    const struct contention *contention = lock->contention;
    if (token)
        keep_free(core, keep_find(core, lock, token), now);
    while (!token && contention->keep_ends)
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that TAILQ_REMOVE updates the head */
        keep_free(core, TAILQ_FIRST(contention->kept_count ? &contention->kept : &contention->attached), now);
}
