/* Keeps the core's leases in Redis. */
#include "daemon/redis/store.h"

#include "conf/conf.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/redis/net/decoder.h"
#include "daemon/redis/redisson.h"
#include "daemon/redis/script.h"

struct batch_call {
    struct store *store;
    struct batch *batch;
    enum failure_kind doubt; /* the failure, should the core not trust the answer */
};

static void note_grace(struct store *store, usec now) {
    bool in_grace = core_grace_left(store->core, now) > 0 && !core_in_first_use(store->core);
    store->counts.graces += in_grace && !store->in_grace;
    store->in_grace = in_grace;
}

static void batch_call_end(void *context) {
    struct batch_call *batch_call = context;
    struct store *store = batch_call->store;
    usec now = clock_now();
    store->answered_at = now;
    histogram_add(&store->counts.round_trip, now - batch_call->batch->sent);
    unsigned bucket = (unsigned)batch_call->batch->header.bucket;
    bool trusted = core_batch_answered(store->core, batch_call->batch, now);
    store->failures[bucket] = trusted ? FAILURE_NONE : batch_call->doubt;
    session_file_update(&store->session_file, now);
    note_grace(store, now);
    free(batch_call);
}

static void update_listening(struct store *store) {
    core_set_listening(store->core, store->subscribed && !store->muted, clock_now());
}

/* Hosts share an ACL, so if this one may not publish, nobody will wake its waiters either. */
static void note_publishing(struct store *store, enum publishing publishing) {
    bool muted = publishing == PUBLISHING_REFUSED;
    if (publishing == PUBLISHING_UNTRIED || muted == store->muted)
        return;
    store->muted = muted;
    if (muted)
        log_line(LOG_WARNING, "Redis's ACL does not allow PUBLISH on %s*, so waiters poll",
                 store->keys->channel_prefix);
    update_listening(store);
}

static void abandoned_report(const struct store *store, const redisReply *list, int64_t clock) {
    for (size_t i = 0; list && store->on_abandoned && i < list->elements; i += 2) {
        const redisReply *name = reply_element(list, i, REDIS_REPLY_STRING);
        const redisReply *description = reply_element(list, i + 1, REDIS_REPLY_STRING);
        if (name && description && name->len <= NAME_SIZE_MAX)
            store->on_abandoned(store->abandoned_context, name->str, description->str, clock);
    }
}

static void batch_answered(void *context, const struct outcome *outcome) {
    struct batch_call *batch_call = context;
    struct store *store = batch_call->store;
    store->counts.received++;
    store->awaited -= batch_call->batch->awaited;
    if (outcome->reply && codec_read(batch_call->batch, outcome->reply)) {
        batch_call->batch->trusted_at = outcome->trusted_at;
        batch_call->doubt = outcome->doubt ? outcome->failure : FAILURE_NO_QUORUM;
        if (outcome->doubt)
            snprintf(batch_call->batch->cause, sizeof batch_call->batch->cause, "%s", outcome->doubt);
        note_publishing(store, (enum publishing)batch_call->batch->status.publishing);
        abandoned_report(store, codec_abandoned(outcome->reply), batch_call->batch->status.clock);
        /* Without Redisson's names, this calls batch_call_end() at once. */
        redisson_batch(store->upstream, store->keys, batch_call->batch, batch_call_end, batch_call);
        return;
    }
    if (outcome->script_message && !store->answered_at && !store->refusal)
        store->refusal = must(strdup(outcome->script_message));
    store->failures[batch_call->batch->header.bucket] = outcome_failure(outcome);
    store->counts.failures++;
    core_batch_failed(store->core, batch_call->batch, outcome_cause(outcome), clock_now());
    free(batch_call);
}

void store_flush(struct store *store) {
    for (struct batch *batch; (batch = core_next_batch(store->core, clock_now(), clock_wall()));) {
        struct batch_call *batch_call = must(malloc(sizeof *batch_call));
        *batch_call = (struct batch_call){store, batch, FAILURE_NONE};
        store->awaited += batch->awaited;
        int key_count;
        struct command arguments = codec_write(&store->codec, batch, &key_count);
        if (batch->verify)
            upstream_verify(store->upstream);
        upstream_script(store->upstream, store->keys->buckets[batch->header.bucket].slot,
                        script_source(SCRIPT_SYNC), key_count, &arguments, batch_answered, batch_call);
    }
}

void store_save(struct store *store, bool forget) {
    if (store->answered_at)
        session_file_save(&store->session_file, forget, clock_now());
}

enum failure_kind store_failure(const struct store *store) {
    for (unsigned i = 0; i < store->keys->bucket_count; i++)
        if (store->failures[i])
            return store->failures[i];
    return FAILURE_NONE;
}

static void link_changed(void *context) {
    struct store *store = context;
    struct keys *keys = store->keys;
    enum topology topology = upstream_topology(store->upstream);
    usec now = clock_now();
    if (topology != TOPOLOGY_UNKNOWN)
        keys->bucket_count = topology == TOPOLOGY_CLUSTER ? BUCKETS_MAX : 1;
    core_set_buckets(store->core, keys->bucket_count, now);
    for (unsigned i = 0; i < keys->bucket_count; i++) {
        enum failure_kind failure = upstream_failure(store->upstream, keys->buckets[i].slot);
        if (failure)
            store->failures[i] = failure;
        core_set_link(store->core, i,
                      (struct link_news){upstream_trouble(store->upstream, keys->buckets[i].slot),
                                         upstream_uses_dns(store->upstream)},
                      now);
    }
}

static void listening_changed(void *context, const char *cause) {
    struct store *store = context;
    store->subscribed = !cause;
    update_listening(store);
}

/* False if the message is neither a hint nor Redisson's. */
static bool hint_take(struct store *store, const char *channel, const char *payload) {
    usec now = clock_now();
    store->counts.received++;
    bool taken = redisson_hint(store->core, channel, now) || core_take_message(store->core, payload, now);
    if (taken)
        session_file_update(&store->session_file, now);
    return taken;
}

static void message_arrived(void *context, const char *channel, const char *payload) {
    struct store *store = context;
    if (!hint_take(store, channel, payload) && store->on_message)
        store->on_message(store->message_context, channel, payload);
}

/* Only hints are in a hurry, and only they may be taken twice. */
static void copy_arrived(void *context, const char *channel, const char *payload) {
    hint_take(context, channel, payload);
}

static void add_pattern(struct store *store, char *pattern) {
    size_t count = 0;
    while (store->patterns[count])
        count++;
    store->patterns = must(reallocarray(store->patterns, count + 2, sizeof(char *)));
    store->patterns[count] = pattern;
    store->patterns[count + 1] = NULL;
}

struct store *store_new(struct event_base *base, const struct conf *conf, struct keys *keys,
                        struct core *core, char *error, size_t error_size) {
    struct store *store = memory_new(sizeof *store);
    store->core = core;
    store->keys = keys;
    store->codec = (struct codec){.keys = keys, .core = core};
    store->patterns = redisson_patterns(conf->redisson_names.items);
    add_pattern(store, must(strdup(keys->fleet_channel)));
    session_file_open(&store->session_file, conf, keys, core);
    keep_file_open(&store->keep_file, conf, core_ledger(core));
    struct subscriptions subscriptions = {keys->channel, (const char *const *)store->patterns,
                                          .slot_count = BUCKETS_MAX};
    _Static_assert((int)BUCKETS_MAX <= SUBSCRIBED_SLOTS_MAX, "each bucket's slot fits");
    for (size_t i = 0; i < BUCKETS_MAX; i++)
        subscriptions.slots[i] = keys->buckets[i].slot;
    struct upstream_hooks hooks = {store, link_changed, listening_changed, message_arrived, copy_arrived};
    store->upstream = upstream_new(base, conf, &subscriptions, &hooks, error, error_size);
    if (store->upstream)
        return store;
    store_free(store);
    return NULL;
}

void store_free(struct store *store) {
    if (!store)
        return;
    if (store->upstream)
        upstream_free(store->upstream);
    for (char **pattern = store->patterns; *pattern; pattern++)
        free(*pattern);
    free(store->patterns);
    free(store->refusal);
    codec_destroy(&store->codec);
    session_file_close(&store->session_file);
    keep_file_close(&store->keep_file);
    free(store);
}
