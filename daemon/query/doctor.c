/* DOCTOR: gathers the facts from Redis, the fleet and this daemon, and sends the findings. */
#include "daemon/base/memory.h"
#include "daemon/query/desk.h"
#include "daemon/query/diagnosis.h"

struct examination {
    struct roll_wait wait;
    struct desk *desk;
    struct query *query;
    struct probe *probe;
    const struct server_facts *servers;
    size_t server_count;
    uint64_t problems, warnings;
};

static void examination_free(struct examination *examination) {
    fleet_cancel(&examination->wait);
    probe_free(examination->probe);
    free(examination);
}

static void finding_send(void *context, const struct finding *finding) {
    static const char *const levels[] = {[LEVEL_OK] = "ok",
                                         [LEVEL_UNKNOWN] = "unknown",
                                         [LEVEL_WARNING] = "warning",
                                         [LEVEL_PROBLEM] = "problem"};
    struct examination *examination = context;
    examination->problems += finding->level == LEVEL_PROBLEM;
    examination->warnings += finding->level == LEVEL_WARNING;
    struct line row = query_row(examination->query);
    line_text(&row, "check", finding->check);
    line_text(&row, "level", levels[finding->level]);
    line_text(&row, "finding", finding->text);
    line_text(&row, "remedy", finding->remedy);
    query_send(examination->query, &row);
}

static void colleague_read(const struct desk *desk, const struct roll *roll, size_t index,
                           struct colleague_facts *colleague) {
    char text[ROLL_ANSWER_SIZE];
    struct reply fields;
    uint64_t number;
    roll_read(roll, index, text, &fields);
    const char *host = reply_text(&fields, "host"), *version = reply_text(&fields, "version");
    snprintf(colleague->host, sizeof colleague->host, "%s", host ? host : "");
    snprintf(colleague->version, sizeof colleague->version, "%s", version ? version : "");
    reply_ms(&fields, "lease_ms", &colleague->lease);
    colleague->ready = reply_number(&fields, "ready", &number) && number;
    colleague->same_redisson =
        reply_number(&fields, "redisson", &number) && number == desk_redisson_digest(desk);
}

static void on_roll(struct roll_wait *wait, const struct roll *roll) {
    struct examination *examination = CONTAINER_OF(wait, struct examination, wait);
    const struct desk *desk = examination->desk;
    const struct store *store = desk->store;
    struct colleague_facts *colleagues = memory_new((roll->count + 1) * sizeof *colleagues);
    for (size_t i = 0; i < roll->count; i++)
        colleague_read(desk, roll, i, &colleagues[i]);
    diagnose(&(struct facts){
        .conf = desk->conf,
        .trouble = roll_grant_trouble(roll, store->core),
        .topology = upstream_topology(store->upstream),
        .down_after = upstream_down_after(store->upstream),
        .witnesses = upstream_witness_count(store->upstream),
        .subscribed = store->subscribed,
        .state_saved =
            !store->session_file.failing && !store->keep_file.retry_at && journal_is_kept(desk->journal),
        .descriptor_limit = desk_descriptor_limit(),
        .connections = server_counts(desk->server)->connections,
        .servers = examination->servers,
        .server_count = examination->server_count,
        .colleagues = colleagues,
        .colleague_count = roll->count,
        .fleet_trouble = roll->trouble,
        .report = finding_send,
        .context = examination,
    });
    free(colleagues);
    struct line ok = query_ok(examination->query);
    line_number(&ok, "problems", examination->problems);
    line_number(&ok, "warnings", examination->warnings);
    query_finish(examination->query, &ok);
    examination_free(examination);
}

static void on_probed(void *context, const struct server_facts *servers, size_t count) {
    struct examination *examination = context;
    examination->servers = servers;
    examination->server_count = count;
    fleet_call(examination->desk->fleet, &examination->wait);
}

static void on_gone(struct query *query) {
    examination_free(query->job);
}

void doctor_start(void *context, struct query *query) {
    struct desk *desk = context;
    struct examination *examination = memory_new(sizeof *examination);
    *examination = (struct examination){.wait.done = on_roll, .desk = desk, .query = query};
    examination->probe = probe_start(desk->base, desk->store, false, on_probed, examination);
    query->job = examination;
    query->gone = on_gone;
}
