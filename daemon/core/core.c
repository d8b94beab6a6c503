/* Makes, stops and frees the core, and fires its timers. */
#include "daemon/core/core.h"

#include "daemon/core/acquire.h"
#include "daemon/core/changes.h"
#include "daemon/core/client.h"
#include "daemon/core/keep.h"
#include "daemon/core/loss.h"
#include "daemon/core/trouble.h"

/* The most that one call does, so that a million locks falling due together stall nobody. */
enum { STEPS_PER_CALL = 1024 };

struct core *core_new(const struct core_config *config, const struct core_sink *sink) {
    struct core *core = memory_new(sizeof *core);
    core->config = *config;
    core->sink = *sink;
    core->bucket_count = 1;
    table_init(&core->locks);
    table_init(&core->claims);
    table_init(&core->keeps);
    table_init(&core->tags);
    table_init(&core->secrets);
    TAILQ_INIT(&core->away);
    TAILQ_INIT(&core->holders);
    TAILQ_INIT(&core->waiters);
    ledger_init(&core->ledger, config->seed);
    core->buckets_expire_at = NEVER;
    TAILQ_INIT(&core->woken);
    for (size_t i = 0; i < BUCKETS_MAX; i++)
        bucket_init(core, &core->buckets[i]);
    return core;
}

static void timer_fire(struct core *core, struct timer *timer, usec now) {
    if (timer->kind == TIMER_CLAIM) {
        claim_expire(core, CONTAINER_OF(timer, struct claim, ends), now);
        return;
    }
    if (timer->kind == TIMER_KEEP) {
        keep_free(core, CONTAINER_OF(timer, struct keep, ends), now);
        return;
    }
    timers_set(&core->timers, timer, NEVER);
    if (timer->kind == TIMER_LOCK) {
        lock_touch(core, CONTAINER_OF(timer, struct lock, timer));
        return;
    }
    struct request *request = CONTAINER_OF(timer, struct request, deadline);
    request->no_wait = true;
    request_wake(core, request);
    if (request->kind == REQUEST_LOCK)
        acquire_time_out(core, request, now);
}

void core_expire(struct core *core, usec now) {
    buckets_expire(core, now);
    clients_clean_up(core, now);
    core_process_changes(core, now);
    struct timer *timer = timers_first(&core->timers);
    for (int step = 0; timer && timer->at <= now && step < STEPS_PER_CALL; step++) {
        timer_fire(core, timer, now);
        core_process_changes(core, now);
        timer = timers_first(&core->timers);
    }
}

usec core_next_expiry(const struct core *core) {
    const struct timer *timer = timers_first(&core->timers);
    return MIN(MIN(timer ? timer->at : NEVER, core->buckets_expire_at), clients_clean_up_at(core));
}

void core_shutdown(struct core *core, usec now) {
    buckets_expire(core, now);
    core->stopping = true;
    struct client *client;
    struct request *request;
    struct claim *claim;
    LIST_FOREACH (client, &core->clients, link)
        LIST_FOREACH (request, &client->requests, link)
            if (request->kind == REQUEST_LOCK && !client->secret)
                request_refuse(core, request, REASON_SHUTDOWN, SHUTDOWN_MESSAGE);
    core_process_changes(core, now);
    LIST_FOREACH (client, &core->clients, link) {
        if (client->secret || !client->conn)
            continue;
        LIST_FOREACH (claim, &client->claims, link) {
            if (claim->state == CLAIM_HELD)
                claim_lose(core, claim, LOSS_SHUTDOWN, now + claim_valid(core, claim, now), now);
            claim->awaited = claim->state == CLAIM_STOPPING;
            core->awaited_holders += claim->awaited;
        }
    }
    lock_touch_all(core);
    core_process_changes(core, now);
}

bool core_awaits_holders(const struct core *core) {
    return core->awaited_holders;
}

struct core_counts core_counts(const struct core *core) {
    struct core_counts counts = core->counts;
    counts.names = core->locks.count;
    counts.oldest_hold = counts.holders ? TAILQ_FIRST(&core->holders)->since : NEVER;
    counts.oldest_wait = counts.waiters ? TAILQ_FIRST(&core->waiters)->since : NEVER;
    return counts;
}

static void ignore_event(void *context, const struct lock_event *event) {
    (void)context;
    (void)event;
}

void core_free(struct core *core) {
    if (!core)
        return;
    core->sink.event = ignore_event;
    core->on_hold_end = NULL;
    core_set_journal(core, NULL);
    core->ending_sessions = true;
    struct client *client;
    LIST_FOREACH (client, &core->clients, link)
        client_discard(core, client, 0);
    while (!LIST_EMPTY(&core->clients))
        core_disconnect(core, LIST_FIRST(&core->clients), 0);
    while (!LIST_EMPTY(&core->leavers))
        core_expire(core, 0);
    lock_touch_all(core);
    while (core->touched) {
        struct lock *lock = core->touched;
        core->touched = lock->contention->next_touched;
        keeps_free(core, lock, 0, 0);
        lock_free(core, lock);
    }
    table_destroy(&core->locks);
    table_destroy(&core->claims);
    table_destroy(&core->keeps);
    table_destroy(&core->tags);
    table_destroy(&core->secrets);
    ledger_destroy(&core->ledger);
    for (size_t i = 0; i < BUCKETS_MAX; i++)
        bucket_destroy(&core->buckets[i]);
    free(core->timers.heap);
    free(core);
}

void core_finish_leavers(struct core *core, usec now) {
    while (!LIST_EMPTY(&core->leavers))
        core_expire(core, now);
}
