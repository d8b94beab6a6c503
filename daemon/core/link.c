/* Takes news of the connections to Redis, and shares the sessions and the ledger with daemon/redis. */
#include "daemon/core/changes.h"
#include "daemon/core/loss.h"
#include "daemon/core/queue.h"

/* Ends its session, and takes its locks out of its queues. It has a session by now only if Redis has changed
 * between a Cluster and a single server over a restart. */
static void bucket_drain(struct core *core, struct bucket *bucket, usec now) {
    if (bucket->session.valid_until)
        bucket_apply_change(core, bucket, session_expire(&bucket->session), now);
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
        bucket_drain(core, &core->buckets[i], now);
    core->bucket_count = count;
    for (unsigned i = 0; i < count; i++)
        core->buckets[i].journaled.generation = -1; /* their records say how many there are */
    core_process_changes(core, now);
}

void core_set_link(struct core *core, unsigned index, struct link_news news, usec now) {
    struct bucket *bucket = &core->buckets[index];
    if (!news.trouble && !bucket->connected) {
        bucket->pause_until = 0;
        session_heartbeat_by(&bucket->session, now);
    }
    bucket->connected = !news.trouble;
    session_set_behind_dns(&bucket->session, news.behind_dns);
    if (news.trouble && *news.trouble)
        snprintf(bucket->failure, sizeof bucket->failure, "%s", news.trouble);
    queues_review(core, bucket, now);
    core_process_changes(core, now);
}

void core_set_listening(struct core *core, bool listening, usec now) {
    core->listening = listening;
    for (unsigned i = 0; i < core->bucket_count; i++)
        session_heartbeat_by(&core->buckets[i].session, now);
}

void core_declare_first_use(struct core *core, usec now) {
    for (struct bucket *bucket = core->buckets; bucket < core->buckets + BUCKETS_MAX; bucket++) {
        bucket->first_use = session_in_first_use(&bucket->session);
        session_heartbeat_by(&bucket->session, now);
    }
}

const struct session *core_session(const struct core *core, unsigned bucket) {
    return &core->buckets[bucket].session;
}

void core_restore_session(struct core *core, unsigned bucket, struct session_known known) {
    session_restore(&core->buckets[bucket].session, known);
}

struct ledger *core_ledger(struct core *core) {
    return &core->ledger;
}
