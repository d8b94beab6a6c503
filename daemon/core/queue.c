/* Serves a lock's local waiters from its lease, in order, and refuses those that cannot wait. */
#include "daemon/core/queue.h"

#include "daemon/core/request.h"
#include "daemon/core/save.h"
#include "daemon/core/trouble.h"
#include "daemon/core/view.h"

static bool holders_block(const struct lock *lock, const struct claim *claim) {
    return lock_is_full(lock) ||
           (lock_used(lock) && !claim_is_kind(claim, lock->lease.mode, lock->lease.limit));
}

bool queue_is_blocked(const struct lock *lock) {
    const struct claim *first = TAILQ_FIRST(&lock->contention->waiters);
    return holders_block(lock, first) ||
           (!first->no_wait && lock->lease.want == WANT_BLOCKED && !lease_is_sent(&lock->lease));
}

/* Gives the claim a place and a token, if it can have them now. `local` if Redis was not asked for it. */
static bool serve(struct core *core, struct lock *lock, struct claim *claim, bool local, usec now) {
    struct bucket *bucket = BUCKET_OF(core, lock);
    struct lease_context context = lock_context(core, lock, now);
    if (!lease_can_serve(&lock->lease, &context, claim->mode, claim->limit, claim->since,
                         claim_span(claim)) ||
        *bucket->failure || core->ending_sessions)
        return false;
    uint64_t token = session_next_token(&bucket->session, now);
    if (!token)
        return false;
    assert(claim->state == CLAIM_WAITING && claim->request);
    claim->token = token;
    core->counts.local_grants += local;
    if (local && !lock->tight_loop && !lock->holder_count && claim->since == now)
        linger_note_reused(&core->linger);
    /* A local grant needs a recent answer from Redis, so get one for the next. */
    if (local && !bucket->in_flight)
        session_heartbeat_by(&bucket->session, bucket->session.confirmed_at + ANSWER_AGE_MAX / 2);
    claim_move(core, claim, CLAIM_HELD, now);
    request_wake(core, claim->request);
    return true;
}

static void refuse(struct core *core, struct claim *claim, usec now) {
    claim_move(core, claim, CLAIM_REFUSED, now);
    request_wake(core, claim->request);
}

void queue_refuse_no_wait(struct core *core, struct lock *lock, enum reason reason, const char *trouble,
                          usec now) {
    struct claim *claim = TAILQ_LAST(&lock->contention->waiters, claim_list);
    while (lock->contention->no_wait_count) {
        struct claim *previous = TAILQ_PREV(claim, claim_list, queue);
        if (claim->no_wait && reason && claim->request->no_wait)
            request_refuse(core, claim->request, reason, trouble);
        if (claim->no_wait)
            refuse(core, claim, now);
        claim = previous;
    }
}

/* Serves or refuses the first waiter, if it can be done now. */
static bool decide_first(struct core *core, struct lock *lock, const struct op_answer *reply, usec now) {
    struct claim *claim = TAILQ_FIRST(&lock->contention->waiters);
    if (lock->lease.places && serve(core, lock, claim, !reply, now))
        return true;
    /* An answer says nothing about a waiter that came after the operation went out. */
    const struct op *op = reply ? reply->op : NULL;
    bool applies = op && op->want.count && claim->since <= reply->sent &&
                   claim_is_kind(claim, (enum mode)op->want.mode, (uint32_t)op->want.limit);
    if (applies && op->result.verdict == VERDICT_CONFLICT)
        request_fail(core, claim->request, ERROR_CONFLICT, LIMIT_MESSAGE);
    else if (!claim->no_wait ||
             !(holders_block(lock, claim) || (applies && op->result.verdict == VERDICT_BLOCKED)))
        return false;
    refuse(core, claim, now);
    return true;
}

/* Reports and journals the new waiters. That is put off until they really have to wait, since most do not. */
static void announce_waiters(struct core *core, struct lock *lock, usec now) {
    for (struct claim *claim = TAILQ_LAST(&lock->contention->waiters, claim_list); claim && !claim->announced;
         claim = TAILQ_PREV(claim, claim_list, queue)) {
        claim->announced = true;
        if (claim->no_wait)
            continue;
        claim_report(core, claim, EVENT_WAIT, now);
        if (claim->client->secret)
            journal_claim(core, claim);
    }
}

void queue_serve(struct core *core, struct lock *lock, const struct op_answer *reply, usec now) {
    const struct bucket *bucket = BUCKET_OF(core, lock);
    enum reason reason = lock->contention->no_wait_count ? bucket_reason(bucket, now) : REASON_NONE;
    if (reason)
        queue_refuse_no_wait(core, lock, reason, bucket_trouble(core, bucket, reason, now), now);
    while (lock->contention->waiter_count && decide_first(core, lock, reply, now))
        ;
    if (!lock->contention->waiter_count)
        return;
    bool blocked = queue_is_blocked(lock);
    if (blocked)
        queue_refuse_no_wait(core, lock, REASON_NONE, NULL, now);
    if (blocked || lock->lease.want != WANT_NONE || !bucket->was_granting)
        announce_waiters(core, lock, now);
}

static void wake_waiters(struct core *core, const struct bucket *bucket, usec now) {
    struct client *client;
    struct request *request;
    LIST_FOREACH (client, &core->clients, link)
        LIST_FOREACH (request, &client->requests, link)
            for (size_t i = 0; i < request->part_count; i++) {
                struct lock *lock = request->parts[i].lock;
                if (BUCKET_OF(core, lock) != bucket)
                    continue;
                lock_touch(core, lock);
                bool paused = lock->lease.want == WANT_PAUSED || lease_is_sent(&lock->lease);
                if (paused && bucket->was_granting)
                    lock_notify(core, lock, LEASE_WAKE, now);
            }
}

void queues_review(struct core *core, struct bucket *bucket, usec now) {
    bool granting = bucket_can_grant(bucket, now), refusing = !granting && bucket_reason(bucket, now);
    if (granting == bucket->was_granting && refusing == bucket->was_refusing)
        return;
    bucket->was_granting = granting;
    bucket->was_refusing = refusing;
    wake_waiters(core, bucket, now);
}
