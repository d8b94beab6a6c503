/* HISTORY: a row for each past hold, as fast as the client reads. history.lua gives the fields' form. */
#include "daemon/admin/history_query.h"

#include "daemon/admin/state.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/redis/inspect/hash_scan.h"
#include "proto/text.h"

#define ENTRY_FIELD "e:"
/* For hosts to write the holds that have just ended. */
#define WRITE_WAIT (100 * MSEC)

struct history_query {
    struct admin *admin;
    struct query *query; /* NULL once the client has gone */
    struct event *timer;
    struct hash_scan scan;
    char *pattern;
    bool calling;
    uint64_t count;
};

static void job_free(struct history_query *job) {
    event_free(job->timer);
    hash_scan_destroy(&job->scan);
    free(job->pattern);
    free(job);
}

static void entry_send(void *context, char *field, char *value) {
    static const struct row_field fields[] = {CLAIM_ROW_FIELDS,    {"token", "0"},        {"started_ms", "0"},
                                              {"held_ms", "0"},    {"outcome", ""},       {"exit", NULL},
                                              {"broken_by", NULL}, {"broken_from", NULL}, {0}};
    struct history_query *job = context;
    field += strlen(ENTRY_FIELD);
    char *name = text_next_word(&field);
    struct reply entry;
    usec held;
    uint64_t started_ms;
    reply_parse_fields(value, &entry);
    if (!name || !text_unescape(name) || !reply_number(&entry, "started_ms", &started_ms) ||
        !reply_ms(&entry, "held_ms", &held) ||
        (int64_t)started_ms < (clock_wall() - job->admin->conf->history_age - held) / MSEC)
        return;
    struct line row = query_row(job->query);
    line_text(&row, "name", name);
    row_copy_fields(&row, &entry, fields);
    query_send(job->query, &row);
    job->count++;
}

static void job_end(struct history_query *job, const char *cause) {
    if (cause) {
        query_fail(job->query, ERROR_UNAVAILABLE, "%s", cause);
    } else {
        struct line ok = query_ok(job->query);
        line_number(&ok, "holds", job->count);
        query_finish(job->query, &ok);
    }
    job_free(job);
}

static void on_page(void *context, const struct outcome *outcome) {
    struct history_query *job = context;
    job->calling = false;
    if (!job->query) {
        job_free(job);
        return;
    }
    const char *cause = hash_scan_read(&job->scan, outcome, entry_send, job);
    if (cause || job->scan.bucket == job->scan.end)
        job_end(job, cause);
    else
        query_yield(job->query);
}

static void on_resume(struct query *query) {
    struct history_query *job = query->job;
    job->calling = true;
    hash_scan_send(&job->scan, job->pattern, on_page, job);
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct history_query *job = context;
    const char *name = job->query->name;
    unsigned buckets = job->admin->store->keys->bucket_count,
             first = *name ? bucket_of_name(name, buckets) : 0;
    job->scan = (struct hash_scan){job->admin->store, true, first, .end = *name ? first + 1 : buckets};
    const char *trouble = hash_scan_trouble(&job->scan);
    if (trouble)
        job_end(job, trouble);
    else
        query_yield(job->query);
}

static void on_gone(struct query *query) {
    struct history_query *job = query->job;
    job->query = NULL;
    if (!job->calling)
        job_free(job);
}

static char *pattern_for(const char *name) {
    char start[LINE_BUFFER_SIZE] = "";
    struct line line = {.text = start, .size = sizeof start - 1};
    if (*name) {
        line_name(&line, name);
        line_word(&line, "");
    }
    return keys_pattern(ENTRY_FIELD, start);
}

void history_start(void *context, struct query *query) {
    struct history_query *job = memory_new(sizeof *job);
    job->admin = context;
    job->query = query;
    job->pattern = pattern_for(query->name);
    job->timer = must(evtimer_new(job->admin->base, on_timer, job));
    timer_set(job->timer, WRITE_WAIT);
    query->job = job;
    query->resume = on_resume;
    query->gone = on_gone;
}
