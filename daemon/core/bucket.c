/* A bucket's queues, and what its session means for its locks. */
#include "daemon/core/bucket.h"

#include "daemon/core/lock.h"
#include "daemon/core/records.h"
#include "daemon/core/request.h"
#include "daemon/core/trouble.h"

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
    return bucket->queued[URGENCY_RENEW] + bucket->queued[URGENCY_ASK] + bucket->queued[URGENCY_TIDY];
}

struct change {
    struct core *core;
    const struct bucket *bucket;
    enum session_change kind;
    usec now;
};

static void apply_to_lock(void *context, struct table_node *node) {
    const struct change *change = context;
    struct core *core = change->core;
    struct lock *lock = CONTAINER_OF(node, struct lock, node);
    if (BUCKET_OF(core, lock) != change->bucket)
        return;
    if (change->kind == SESSION_WARNED) {
        lock_warn(core, lock, change->now);
    } else if (change->kind == SESSION_EXPIRED) {
        lock_touch(core, lock);
        lock_notify(core, lock, LEASE_SESSION_EXPIRED, change->now);
    } else {
        lock_notify(core, lock, LEASE_SESSION_JOINED, change->now);
        lock_schedule(core, lock, change->now);
    }
}

void bucket_apply(struct core *core, struct bucket *bucket, enum session_change change, usec now) {
    const struct session *session = &bucket->session;
    journal_session(core, bucket);
    if (change != SESSION_SAME && change != SESSION_STALE)
        table_each(&core->locks, apply_to_lock, &(struct change){core, bucket, change, now});
    if (change == SESSION_JOINED || (session->state == SESSION_ADMITTED && now >= bucket->ledger_review_at)) {
        bucket->ledger_review_at = now + core->config.timing.lease;
        ledger_review(&core->ledger, &(struct ledger_scope){bucket_index(core, bucket), core->bucket_count,
                                                            session->id, session->known.epoch, now});
    }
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

void bucket_review(struct core *core, struct bucket *bucket, usec now) {
    bool granting = bucket_can_grant(bucket, now), troubled = !granting && bucket_reason(bucket, now);
    if (granting == bucket->was_granting && troubled == bucket->was_troubled)
        return;
    bucket->was_granting = granting;
    bucket->was_troubled = troubled;
    wake_waiters(core, bucket, now);
}

void buckets_plan_watch(struct core *core) {
    core->watch_at = NEVER;
    for (unsigned i = 0; i < core->bucket_count; i++)
        core->watch_at = MIN(core->watch_at, session_watch_at(&core->buckets[i].session));
}

void buckets_watch(struct core *core, usec now) {
    if (now < core->watch_at)
        return;
    for (struct bucket *bucket = core->buckets; bucket < core->buckets + core->bucket_count; bucket++)
        bucket_apply(core, bucket, session_watch(&bucket->session, now), now);
    buckets_plan_watch(core);
}

/* It has a session here only if the server behind the address has changed its kind over a restart. */
static void bucket_empty(struct core *core, struct bucket *bucket, usec now) {
    if (bucket->session.valid_until)
        bucket_apply(core, bucket, session_expire(&bucket->session), now);
    for (size_t urgency = 0; urgency < URGENCY_NONE; urgency++)
        while (bucket->queued[urgency]) {
            lock_touch(core, TAILQ_FIRST(&bucket->queues[urgency]));
            bucket_enqueue(bucket, TAILQ_FIRST(&bucket->queues[urgency]), URGENCY_NONE);
        }
}

void core_set_buckets(struct core *core, unsigned count, usec now) {
    if (count == core->bucket_count)
        return;
    for (unsigned i = 0; i < core->bucket_count; i++)
        bucket_empty(core, &core->buckets[i], now);
    core->bucket_count = count;
    for (unsigned i = 0; i < count; i++)
        core->buckets[i].journaled.generation = -1; /* their records say how many there are */
    core_process_changes(core, now);
}

void core_set_link(struct core *core, unsigned index, struct link_news news, usec now) {
    struct bucket *bucket = &core->buckets[index];
    if (!news.trouble && !bucket->linked) {
        bucket->pause_until = 0;
        session_beat_by(&bucket->session, now);
    }
    bucket->linked = !news.trouble;
    session_set_route(&bucket->session, news.behind_dns);
    if (news.trouble && *news.trouble)
        snprintf(bucket->failure, sizeof bucket->failure, "%s", news.trouble);
    bucket_review(core, bucket, now);
    core_process_changes(core, now);
}

void core_set_listening(struct core *core, bool listening, usec now) {
    core->listening = listening;
    for (unsigned i = 0; i < core->bucket_count; i++)
        session_beat_by(&core->buckets[i].session, now);
}

void core_declare_first_use(struct core *core, usec now) {
    for (struct bucket *bucket = core->buckets; bucket < core->buckets + BUCKETS_MAX; bucket++) {
        bucket->first_use = session_in_first_use(&bucket->session);
        session_beat_by(&bucket->session, now);
    }
}

const struct session *core_session(const struct core *core, unsigned bucket) {
    return &core->buckets[bucket].session;
}

void core_restore_session(struct core *core, unsigned bucket, struct session_known memory) {
    session_restore(&core->buckets[bucket].session, memory);
}

struct ledger *core_ledger(struct core *core) {
    return &core->ledger;
}
