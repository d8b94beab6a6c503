/* A client's claim on a name, and its changes of state. */
#include "daemon/core/claim.h"

#include "daemon/core/keep.h"
#include "daemon/core/request.h"
#include "daemon/core/save.h"
#include "daemon/core/view.h"

#include <xxhash.h>

static uint64_t claim_hash(const struct client *client, const struct lock *lock, const char *owner) {
    return XXH3_64bits_withSeed(owner, strlen(owner), lock->node.hash ^ (uintptr_t)client);
}

struct claim *claim_find(struct core *core, struct client *client, struct lock *lock, const char *owner) {
    if (!lock || !lock->claim_count)
        return NULL;
    for (struct table_node *node = table_chain(&core->claims, claim_hash(client, lock, owner)); node;
         node = node->next) {
        struct claim *claim = CONTAINER_OF(node, struct claim, node);
        if (claim->lock == lock && claim->client == client && strcmp(claim->owner, owner) == 0)
            return claim;
    }
    return NULL;
}

struct claim *claim_new(struct core *core, struct client *client, struct lock *lock,
                        const struct lock_args *args) {
    size_t owner_size = strlen(args->owner) + 1, note_size = strlen(args->note) + 1;
    size_t text_size = owner_size + note_size + strlen(args->task) + 1;
    struct claim *claim = must(malloc(MAX(sizeof *claim, offsetof(struct claim, owner) + text_size)));
    *claim = (struct claim){
        .ends = timer_unset(TIMER_CLAIM),
        .lock = lock,
        .client = client,
        .mode = args->mode,
        .limit = args->limit,
    };
    memcpy(claim->owner, args->owner, owner_size);
    memcpy(claim->owner + owner_size, args->note, note_size);
    memcpy(claim->owner + owner_size + note_size, args->task, text_size - owner_size - note_size);
    table_add(&core->claims, &claim->node, claim_hash(client, lock, args->owner));
    LIST_INSERT_HEAD(&client->claims, claim, link);
    client->usage->claims++;
    lock->claim_count++;
    return claim;
}

static bool has_place(enum claim_state state) {
    return state == CLAIM_HELD || state == CLAIM_STOPPING;
}

/* True if Redis must hear that this waiter has come or gone. It knows of only the first waiter if that one is
 * exclusive, and otherwise of all that could hold with it. A TRY needs a verdict too, unless those ahead of
 * it are known to be blocked. */
static bool matters_to_redis(const struct lock *lock, const struct claim *claim) {
    const struct claim *first = TAILQ_FIRST(&lock->contention->waiters);
    return claim == first || first->mode != MODE_EXCLUSIVE ||
           (claim->no_wait && (lock->lease.want != WANT_BLOCKED || lease_is_sent(&lock->lease)));
}

static void leave_queue(struct core *core, struct lock *lock, struct claim *claim, usec now) {
    if (matters_to_redis(lock, claim))
        lock_notify(core, lock, LEASE_WANT_CHANGED, now);
    TAILQ_REMOVE(&lock->contention->waiters, claim, queue);
    lock->contention->waiter_count--;
    lock->contention->no_wait_count -= claim->no_wait;
    TAILQ_REMOVE(&core->waiters, claim, by_age);
    core->counts.waiters--;
}

static void join_queue(struct core *core, struct lock *lock, struct claim *claim, usec now) {
    TAILQ_INSERT_TAIL(&lock->contention->waiters, claim, queue);
    lock->contention->waiter_count++;
    lock->contention->no_wait_count += claim->no_wait;
    TAILQ_INSERT_TAIL(&core->waiters, claim, by_age);
    core->counts.waiters++;
    claim->since = now;
    lock->tight_loop |= lease_is_sent(&lock->lease) && !lock->lease.places && lock->claim_count == 1;
    if (matters_to_redis(lock, claim))
        lock_notify(core, lock, LEASE_WANT_CHANGED, now);
}

static void leave_place(struct core *core, struct lock *lock, struct claim *claim, usec now) {
    TAILQ_REMOVE(&lock->holders, claim, queue);
    lock->holder_count--;
    TAILQ_REMOVE(&core->holders, claim, by_age);
    core->counts.holders--;
    core->awaited_holders -= claim->awaited;
    claim->awaited = false;
    timers_set(&core->timers, &claim->ends, NEVER);
    struct keep *keep = keep_of(core, claim);
    if (keep && claim->count)
        keep_detach(core, keep, now);
    else
        keep_free(core, keep, now);
    usec linger = linger_span(&core->linger, lock->tight_loop && !lock->recalled, now);
    lock_step(core, lock, &(struct lease_event){LEASE_HOLD_ENDED, .span = linger}, now);
}

static void take_place(struct core *core, struct lock *lock, struct claim *claim, usec now) {
    TAILQ_INSERT_TAIL(&lock->holders, claim, queue);
    lock->holder_count++;
    TAILQ_INSERT_TAIL(&core->holders, claim, by_age);
    core->counts.holders++;
    claim->since = now;
}

void claim_move(struct core *core, struct claim *claim, enum claim_state state, usec now) {
    struct lock *lock = claim->lock;
    assert(state != CLAIM_HELD || !has_place(claim->state));
    lock_touch(core, lock);
    if (claim->state == CLAIM_WAITING)
        leave_queue(core, lock, claim, now);
    else if (has_place(claim->state) && !has_place(state))
        leave_place(core, lock, claim, now);
    if (state == CLAIM_WAITING)
        join_queue(core, lock, claim, now);
    else if (state == CLAIM_HELD)
        take_place(core, lock, claim, now);
    claim->state = state;
    /* A TRY that never got a place is not worth a new description. */
    if (lock->lease.describe_at == NEVER && (!claim->no_wait || claim->token))
        lock_step(core, lock, &(struct lease_event){LEASE_CLIENTS_CHANGED, .span = DESCRIBE_AFTER}, now);
}

void claim_lose(struct core *core, struct claim *claim, enum loss reason, usec ends, usec now) {
    if (!claim->count) { /* Its client has not heard of it yet, so it can simply ask again. */
        claim_move(core, claim, CLAIM_UNASKED, now);
        request_wake(core, claim->request);
        return;
    }
    if (claim->state == CLAIM_HELD) {
        struct lock_event event = {EVENT_LOSS, claim_view(claim, now), reason};
        if (claim->client->conn && !claim->unconfirmed)
            core->sink.lost(claim->client->conn, &event.claim, reason, MAX(ends - now, 0));
        core->sink.event(core->sink.context, &event);
        claim_report_end(core, claim, (struct hold_end){END_LOST, .reason = reason}, now);
        if (claim->request)
            request_fail(core, claim->request, ERROR_LOST, LOST_MESSAGE);
    }
    claim_move(core, claim, ends > now ? CLAIM_STOPPING : CLAIM_LOST, now);
    if (ends > now)
        timers_set(&core->timers, &claim->ends, ends);
    journal_claim(core, claim);
}

usec claim_valid(const struct core *core, const struct claim *claim, usec now) {
    usec until = lease_valid_until(&claim->lock->lease, &BUCKET_OF(core, claim->lock)->session);
    return MAX(MIN(claim->ends.at, until) - now, 0);
}

/* The hold of a request with several names, or with a keep, begins some time after it gets a place. */
usec claim_span(const struct claim *claim) {
    const struct request *request = claim->request;
    return request->lease && request->part_count == 1 && !request->keep ? request->lease : NEVER;
}

void claim_free(struct core *core, struct claim *claim, usec now) {
    if (claim->state == CLAIM_HELD && claim->count) {
        claim_report(core, claim, EVENT_RELEASE, now);
        if (claim->client->job || now - claim->since >= LONG_HOLD)
            claim_report_end(core, claim,
                             (struct hold_end){.kind = claim->client->conn ? END_RELEASED : END_CLOSED}, now);
    } else if (claim->count && claim->client->exit >= 0) {
        claim_report_end(core, claim, (struct hold_end){.kind = END_JOB_EXITED}, now);
    }
    claim_move(core, claim, CLAIM_LOST, now); /* only to leave the waiters or the holders */
    claim->lock->claim_count--;
    claim->client->usage->claims--;
    LIST_REMOVE(claim, link);
    table_remove(&core->claims, &claim->node);
    if (claim->journaled)
        journal_end(core, claim);
    free(claim);
}
