/* DOCTOR: gathers the facts from Redis, the fleet and this daemon, and sends the findings. */
#include "daemon/admin/doctor.h"

#include "daemon/admin/deadlock_search.h"
#include "daemon/admin/diagnosis.h"
#include "daemon/admin/metrics.h"
#include "daemon/admin/status.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "proto/text.h"

#include <inttypes.h>

struct doctor_query {
    struct fleet_wait wait;
    struct admin *admin;
    struct query *query;
    struct probe *probe;
    struct deadlock_search search;
    const struct server_facts *servers;
    size_t server_count;
    uint64_t problems, warnings;
};

static void doctor_query_free(struct doctor_query *job) {
    fleet_cancel(&job->wait);
    deadlock_search_destroy(&job->search);
    probe_free(job->probe);
    free(job);
}

static void finding_send(void *context, const struct finding *finding) {
    static const char *const levels[] = {[LEVEL_OK] = "ok",
                                         [LEVEL_UNKNOWN] = "unknown",
                                         [LEVEL_WARNING] = "warning",
                                         [LEVEL_PROBLEM] = "problem"};
    struct doctor_query *job = context;
    job->problems += finding->level == LEVEL_PROBLEM;
    job->warnings += finding->level == LEVEL_WARNING;
    struct line row = query_row(job->query);
    line_text(&row, "check", finding->check);
    line_text(&row, "level", levels[finding->level]);
    line_text(&row, "finding", finding->text);
    line_text(&row, "remedy", finding->remedy);
    query_send(job->query, &row);
}

static void on_searched(struct deadlock_search *search) {
    struct doctor_query *job = CONTAINER_OF(search, struct doctor_query, search);
    char text[2 * TROUBLE_SIZE];
    struct finding finding = {"deadlocks", LEVEL_OK, "no waiters wait for each other", ""};
    if (search->deadlocks) {
        struct reply first;
        reply_parse_fields(search->edges[0].text, &first);
        const char *name = reply_text(&first, "name");
        char shown[201];
        snprintf(text, sizeof text, "found %" PRIu32 ", the first of them at the lock %s", search->deadlocks,
                 text_printable(shown, sizeof shown, name ? name : ""));
        finding = (struct finding){"deadlocks", LEVEL_PROBLEM, text,
                                   "run `lockctl deadlocks`, which says what to break"};
    } else if (*search->trouble) {
        snprintf(text, sizeof text, "found none, but not every daemon was heard: %s", search->trouble);
        finding = (struct finding){"deadlocks", LEVEL_UNKNOWN, text, ""};
    }
    finding_send(job, &finding);
    struct line ok = query_ok(job->query);
    line_number(&ok, "problems", job->problems);
    line_number(&ok, "warnings", job->warnings);
    query_finish(job->query, &ok);
    doctor_query_free(job);
}

static void other_read(const struct admin *admin, const struct fleet_answers *answers, size_t index,
                       struct daemon_facts *other) {
    char text[FLEET_ANSWER_SIZE];
    struct reply fields;
    uint64_t number;
    fleet_answer_read(answers, index, text, &fields);
    const char *host = reply_text(&fields, "host"), *version = reply_text(&fields, "version");
    snprintf(other->host, sizeof other->host, "%s", host ? host : "");
    snprintf(other->version, sizeof other->version, "%s", version ? version : "");
    reply_ms(&fields, "lease_ms", &other->lease);
    other->ready = reply_number(&fields, "ready", &number) && number;
    other->same_redisson =
        reply_number(&fields, "redisson", &number) && number == redisson_names_digest(admin->conf);
}

static const struct session *paused_session(const struct store *store) {
    for (unsigned i = 0; i < store->keys->bucket_count; i++)
        if (session_pause_left(core_session(store->core, i), clock_now()))
            return core_session(store->core, i);
    return NULL;
}

static void on_answers(struct fleet_wait *wait, const struct fleet_answers *answers) {
    struct doctor_query *job = CONTAINER_OF(wait, struct doctor_query, wait);
    const struct admin *admin = job->admin;
    const struct store *store = admin->store;
    struct daemon_facts *others = memory_new((answers->count + 1) * sizeof *others);
    for (size_t i = 0; i < answers->count; i++)
        other_read(admin, answers, i, &others[i]);
    diagnose(&(struct facts){
        .conf = admin->conf,
        .trouble = fleet_grant_trouble(answers, store->core),
        .reason = core_reason(store->core, clock_now()),
        .failure = store_failure(store),
        .paused = paused_session(store),
        .topology = upstream_topology(store->upstream),
        .down_after = upstream_down_after(store->upstream),
        .voters = upstream_voter_count(store->upstream),
        .subscribed = store->subscribed,
        .state_saved =
            !store->session_file.failing && !store->keep_file.retry_at && journal_is_kept(admin->journal),
        .descriptor_limit = descriptor_limit(),
        .connections = server_counts(admin->server)->connections,
        .servers = job->servers,
        .server_count = job->server_count,
        .others = others,
        .other_count = answers->count,
        .fleet_trouble = answers->trouble,
        .report = finding_send,
        .context = job,
    });
    free(others);
    deadlock_search_start(&job->search, job->admin, on_searched);
}

static void on_probed(void *context, const struct server_facts *servers, size_t count) {
    struct doctor_query *job = context;
    job->servers = servers;
    job->server_count = count;
    fleet_call(job->admin->fleet, TOPIC_STATUS, &job->wait);
}

static void on_gone(struct query *query) {
    doctor_query_free(query->job);
}

void doctor_start(void *context, struct query *query) {
    struct admin *admin = context;
    struct doctor_query *job = memory_new(sizeof *job);
    *job = (struct doctor_query){.wait.done = on_answers, .admin = admin, .query = query};
    job->probe = probe_start(admin->base, admin->store, false, on_probed, job);
    query->job = job;
    query->gone = on_gone;
}
