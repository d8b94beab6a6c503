/* STATUS: this daemon, its Redis and the fleet. */
#include "daemon/admin/status.h"

#include "daemon/admin/state.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/redis/inspect/inspect.h"
#include "proto/words.h"

#include <unistd.h>
#include <xxhash.h>

struct status {
    struct fleet_wait wait;
    struct admin *admin;
    struct query *query;
};

/* The fields of daemon_describe(), which are all that is passed on of another daemon's answer. */
static const struct row_field daemon_fields[] = {{"host", NULL},
                                                 {"pid", NULL},
                                                 {"version", NULL},
                                                 {"uptime_ms", NULL},
                                                 {"lease_ms", NULL},
                                                 {"ready", NULL},
                                                 {"connections", NULL},
                                                 {"holders", NULL},
                                                 {"waiters", NULL},
                                                 {"grace_ms", NULL},
                                                 {"trouble", NULL},
                                                 {"reason", NULL},
                                                 {0}};

static void daemon_describe(const struct admin *admin, const struct fleet_answers *answers,
                            struct line *line) {
    struct core *core = admin->store->core;
    struct core_counts counts = core_counts(core);
    usec now = clock_now();
    const char *trouble = fleet_grant_trouble(answers, core);
    line_number(line, "ready", !trouble);
    line_ms(line, "grace_ms", core_grace_left(core, now));
    line_text(line, "trouble", trouble ? trouble : "");
    enum reason reason = core_reason(core, now);
    line_text(line, "reason", reason_word(trouble && !reason ? REASON_REDIS : reason));
    line_text(line, "host", admin->conf->host_name);
    line_number(line, "pid", (uint64_t)getpid());
    line_text(line, "version", LOCKD_VERSION);
    line_ms(line, "uptime_ms", now - admin->opened_at);
    line_ms(line, "lease_ms", admin->conf->lease);
    line_number(line, "connections", server_counts(admin->server)->connections);
    line_number(line, "holders", counts.holders);
    line_number(line, "waiters", counts.waiters);
}

uint64_t redisson_names_digest(const struct conf *conf) {
    const struct string_list *prefixes = &conf->redisson_names;
    uint32_t digest = 0;
    for (size_t i = 0; i < prefixes->count; i++)
        digest += XXH32(prefixes->items[i], strlen(prefixes->items[i]), 0);
    return digest;
}

void status_describe(void *context, struct buffer *out) {
    const struct admin *admin = context;
    struct line line = {.text = must(buffer_reserve(out, FLEET_ANSWER_SIZE)), .size = FLEET_ANSWER_SIZE};
    daemon_describe(admin, NULL, &line);
    line_number(&line, "redisson", redisson_names_digest(admin->conf));
    out->length += line.length;
}

static void nodes_report(const struct admin *admin, struct query *query) {
    struct primary primaries[BUCKETS_MAX];
    size_t count = inspect_primaries(admin->store, primaries);
    for (size_t i = 0; i < count; i++) {
        const char *trouble = inspect_trouble(admin->store, primaries[i].slot);
        struct line row = query_row(query);
        line_text(&row, "item", "node");
        line_text(&row, "address", primaries[i].address);
        line_text(&row, "trouble", trouble ? trouble : "");
        query_send(query, &row);
    }
}

static struct line daemon_row(struct query *query, bool self) {
    struct line row = query_row(query);
    line_text(&row, "item", "daemon");
    line_number(&row, "self", self);
    return row;
}

static void daemons_report(const struct admin *admin, struct query *query,
                           const struct fleet_answers *answers) {
    struct line row = daemon_row(query, true);
    daemon_describe(admin, answers, &row);
    query_send(query, &row);
    for (size_t i = 0; i < answers->count; i++) {
        char text[FLEET_ANSWER_SIZE];
        struct reply fields;
        fleet_answer_read(answers, i, text, &fields);
        row = daemon_row(query, false);
        row_copy_fields(&row, &fields, daemon_fields);
        query_send(query, &row);
    }
}

static void on_answers(struct fleet_wait *wait, const struct fleet_answers *answers) {
    static const char *const topologies[] = {[TOPOLOGY_UNKNOWN] = "unknown",
                                             [TOPOLOGY_SINGLE] = "single",
                                             [TOPOLOGY_SENTINEL] = "sentinel",
                                             [TOPOLOGY_CLUSTER] = "cluster"};
    struct status *status = CONTAINER_OF(wait, struct status, wait);
    const struct admin *admin = status->admin;
    const struct conf *conf = admin->conf;
    struct query *query = status->query;
    nodes_report(admin, query);
    daemons_report(admin, query, answers);
    struct line ok = query_ok(query);
    daemon_describe(admin, answers, &ok);
    line_text(&ok, "redis", conf->sentinels.count ? conf->sentinel_name : conf->redis.display);
    line_text(&ok, "topology",
              conf->standalone ? "standalone" : topologies[upstream_topology(admin->store->upstream)]);
    line_text(&ok, "namespace", conf->namespace);
    line_text(&ok, "fleet_trouble", answers->trouble);
    query_finish(query, &ok);
    free(status);
}

static void on_gone(struct query *query) {
    struct status *status = query->job;
    fleet_cancel(&status->wait);
    free(status);
}

void status_start(void *admin, struct query *query) {
    struct status *status = memory_new(sizeof *status);
    *status = (struct status){.wait.done = on_answers, .admin = admin, .query = query};
    query->job = status;
    query->gone = on_gone;
    fleet_call(status->admin->fleet, TOPIC_STATUS, &status->wait);
}
