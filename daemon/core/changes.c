/* Processes the woken requests and the touched locks. */
#include "daemon/core/changes.h"

#include "daemon/core/acquire.h"
#include "daemon/core/holder.h"
#include "daemon/core/loss.h"
#include "daemon/core/queue.h"

/* An UNLOCK need not wait for Redis if its place has passed to another local holder, and no request waits for
 * a Redis that is out of reach. */
static void parts_finish_early(struct core *core, struct lock *lock) {
    const char *failure = BUCKET_OF(core, lock)->failure;
    bool no_idle_place = lock_used(lock) == lock->lease.places;
    struct part *part;
    LIST_FOREACH (part, &lock->contention->parts, link) {
        if (*failure && part->state != PART_DONE)
            part_finish(core, part, false, failure);
        else if (!*failure && (!no_idle_place || part->state == PART_SENT))
            break; /* the rest are older, so they have been sent too */
        else if (part->state == PART_UNSENT && part->request->kind == REQUEST_UNLOCK)
            part_finish(core, part, false, NULL);
    }
}

static void lock_process(struct core *core, struct lock *lock, usec now) {
    assert(lock->touched);
    lock_expire(core, lock, now);
    queue_serve(core, lock, NULL, now);
    parts_finish_early(core, lock);
    lock->touched = false;
    if (TAILQ_EMPTY(&core->woken))
        lock_schedule_or_free(core, lock, now);
    else
        lock_touch(core, lock); /* Requests go first: how they end decides what the lease needs. */
}

void core_process_changes(struct core *core, usec now) {
    for (;;) {
        struct request *request = TAILQ_FIRST(&core->woken);
        struct lock *lock = core->touched;
        if (request) {
            TAILQ_REMOVE(&core->woken, request, woken_link);
            request->is_woken = false;
            if (request->kind == REQUEST_LOCK)
                acquire_advance(core, request, now);
            else
                holder_advance(core, request, now);
        } else if (lock) {
            core->touched = lock->contention->next_touched;
            lock_process(core, lock, now);
        } else if (core->stopping && !core->ending_sessions && !core->counts.holders) {
            core->ending_sessions = true;
            lock_touch_all(core);
        } else {
            return;
        }
    }
}
