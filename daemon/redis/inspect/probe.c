/* Gathers what the doctor wants to know of each Redis primary. */
#include "daemon/redis/inspect/probe.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/redis/net/decoder.h"
#include "daemon/redis/net/info.h"
#include "proto/duration.h"

#define TIMEOUT (2 * SEC)

static const char probe_script[] = {
#include "lua/probe.inc"
    0};

struct probe {
    probe_handler *handler;
    void *context;
    struct event *timer; /* NULL once the probe is freed */
    usec sent, sent_wall;
    bool old_format;
    unsigned bucket_count;
    size_t count, calls;
    struct server_facts servers[BUCKETS_MAX];
    struct visit {
        struct probe *probe;
        struct server_facts *facts;
    } visits[BUCKETS_MAX];
};

static void call_end(struct probe *probe) {
    if (--probe->calls)
        return;
    if (!probe->timer)
        free(probe);
    else if (probe->handler)
        timer_set(probe->timer, 0);
}

static void info_read(struct server_facts *facts, const char *info) {
    info_text(info, "valkey_version", facts->version, sizeof facts->version);
    if (!*facts->version)
        info_text(info, "redis_version", facts->version, sizeof facts->version);
    info_text(info, "maxmemory_policy", facts->eviction_policy, sizeof facts->eviction_policy);
    facts->max_memory = info_number(info, "maxmemory");
    facts->used_memory = info_number(info, "used_memory");
    facts->evicted_keys = info_number(info, "evicted_keys");
    facts->replicas = info_number(info, "connected_slaves");
    facts->clients = info_number(info, "connected_clients");
    facts->max_clients = info_number(info, "maxclients");
}

static void on_facts(void *context, const struct outcome *outcome) {
    struct visit *visit = context;
    struct server_facts *facts = visit->facts;
    const redisReply *time = reply_element(outcome->reply, 0, REDIS_REPLY_INTEGER);
    const redisReply *refused = time ? reply_element(outcome->reply, 1, REDIS_REPLY_STRING) : NULL;
    const redisReply *info = refused ? reply_element(outcome->reply, 2, REDIS_REPLY_STRING) : NULL;
    snprintf(facts->trouble, sizeof facts->trouble, "%s", info ? "" : outcome_cause(outcome));
    facts->failure = info ? FAILURE_NONE : outcome_failure(outcome);
    if (info) {
        snprintf(facts->refused, sizeof facts->refused, "%s", refused->str);
        facts->round_trip = clock_now() - visit->probe->sent;
        facts->clock_known = time->integer > 0 && time->integer <= (long long)TOKEN_MAX;
        if (facts->clock_known)
            facts->clock_ahead = time->integer - visit->probe->sent_wall - facts->round_trip / 2;
        info_read(facts, info->str);
        const redisReply *marker = reply_element(outcome->reply, 3, REDIS_REPLY_STRING);
        char expected[16];
        int size = snprintf(expected, sizeof expected, "%d %u ", STORAGE_FORMAT, visit->probe->bucket_count);
        facts->foreign_format = marker && marker->len && strncmp(marker->str, expected, (size_t)size) != 0;
    }
    call_end(visit->probe);
}

static void on_node_timeout(void *context, const struct outcome *outcome) {
    struct visit *visit = context;
    const redisReply *value = reply_element(outcome->reply, 1, REDIS_REPLY_STRING);
    uint64_t ms;
    if (value && number_parse(value->str, DURATION_MAX / MSEC, &ms))
        visit->facts->node_timeout = (usec)ms * MSEC;
    call_end(visit->probe);
}

static void visit_start(struct visit *visit, struct store *store) {
    struct server_facts *facts = visit->facts;
    unsigned slot = facts->primary.slot;
    const char *trouble = inspect_trouble(store, slot);
    if (trouble) {
        snprintf(facts->trouble, sizeof facts->trouble, "%s", trouble);
        facts->failure = upstream_failure(store->upstream, slot);
        return;
    }
    snprintf(facts->trouble, sizeof facts->trouble, "Redis at %.200s does not answer",
             facts->primary.address);
    facts->failure = FAILURE_NETWORK;
    const char *state = store->keys->buckets[facts->primary.bucket].state;
    char *scratch = memory_format("%s:probe", state);
    /* No daemon's id is empty. */
    const char *words[] = {scratch, state, store->keys->channel_prefix, visit->probe->old_format ? "1" : "0",
                           NULL};
    visit->probe->calls++;
    inspect_script(store, slot, probe_script, 2, words, on_facts, visit);
    free(scratch);
    if (upstream_topology(store->upstream) != TOPOLOGY_CLUSTER)
        return;
    visit->probe->calls++;
    inspect_call(store, slot, (const char *[]){"CONFIG", "GET", "cluster-node-timeout", NULL},
                 on_node_timeout, visit);
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct probe *probe = context;
    probe_handler *handler = probe->handler;
    probe->handler = NULL;
    handler(probe->context, probe->servers, probe->count);
}

struct probe *probe_start(struct event_base *base, struct store *store, bool old_format,
                          probe_handler *handler, void *context) {
    struct probe *probe = memory_new(sizeof *probe);
    struct primary primaries[BUCKETS_MAX];
    probe->old_format = old_format;
    probe->bucket_count = store->keys->bucket_count;
    probe->handler = handler;
    probe->context = context;
    probe->timer = must(evtimer_new(base, on_timer, probe));
    probe->sent = clock_now();
    probe->sent_wall = clock_wall();
    probe->count = inspect_primaries(store, primaries);
    for (size_t i = 0; i < probe->count; i++) {
        probe->servers[i] = (struct server_facts){.primary = primaries[i], .node_timeout = -1};
        info_read(&probe->servers[i], "");
        probe->visits[i] = (struct visit){probe, &probe->servers[i]};
        visit_start(&probe->visits[i], store);
    }
    timer_set(probe->timer, probe->calls ? TIMEOUT : 0);
    return probe;
}

void probe_free(struct probe *probe) {
    event_free(probe->timer);
    probe->timer = NULL;
    if (!probe->calls)
        free(probe);
}
