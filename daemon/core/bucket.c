/* A bucket's queues of locks that have an operation to send. */
#include "daemon/core/bucket.h"

#include "daemon/core/lock.h"

void bucket_init(struct core *core, struct bucket *bucket) {
    session_init(&bucket->session, &core->config.timing, core->config.member);
    bucket->first_use = core->config.first_use;
    STAILQ_INIT(&bucket->early_hints);
    for (size_t urgency = 0; urgency < URGENCY_NONE; urgency++)
        TAILQ_INIT(&bucket->queues[urgency]);
}

void bucket_destroy(struct bucket *bucket) {
    session_destroy(&bucket->session);
    for (struct early_hint *hint = STAILQ_FIRST(&bucket->early_hints), *next; hint; hint = next) {
        next = STAILQ_NEXT(hint, link);
        free(hint);
    }
}

void bucket_enqueue(struct bucket *bucket, struct lock *lock, enum urgency urgency) {
    if (lock->urgency == urgency)
        return;
    if (lock->urgency != URGENCY_NONE) {
        assert(bucket->queued[lock->urgency]);
        TAILQ_REMOVE(&bucket->queues[lock->urgency], lock, queue);
        bucket->queued[lock->urgency]--;
    }
    if (urgency != URGENCY_NONE) {
        TAILQ_INSERT_TAIL(&bucket->queues[urgency], lock, queue);
        bucket->queued[urgency]++;
    }
    lock->urgency = urgency;
}

size_t bucket_backlog(const struct bucket *bucket) {
    return bucket->queued[URGENCY_RENEW] + bucket->queued[URGENCY_AWAITED] +
           bucket->queued[URGENCY_BACKGROUND];
}
