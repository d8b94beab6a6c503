/* DEADLOCKS: a row for each hold and wait on a cycle, as fast as the client reads. */
#include "daemon/admin/deadlocks.h"

#include "daemon/admin/deadlock_search.h"
#include "daemon/base/memory.h"

enum { PAGE_ROWS = 256 };

struct deadlocks_query {
    struct deadlock_search search;
    struct query *query;
    size_t sent;
    uint32_t task; /* of the last row, counted within its deadlock */
};

static void on_gone(struct query *query) {
    struct deadlocks_query *job = query->job;
    deadlock_search_destroy(&job->search);
    free(job);
}

static void edge_send(struct deadlocks_query *job, const struct wait_edge *edge) {
    static const struct row_field fields[] = {
        {"state", ""},       {"name", ""}, CLAIM_ROW_FIELDS, {"token", NULL}, {"held_ms", NULL},
        {"waited_ms", NULL}, {0}};
    bool first = edge == job->search.edges || edge->deadlock != edge[-1].deadlock;
    job->task = first ? 1 : job->task + (edge->order != edge[-1].order);
    struct reply given;
    reply_parse_fields(edge->text, &given);
    struct line row = query_row(job->query);
    line_number(&row, "deadlock", edge->deadlock);
    line_number(&row, "task", job->task);
    row_copy_fields(&row, &given, fields);
    if (edge->to_break)
        line_number(&row, "break", 1);
    query_send(job->query, &row);
}

static void on_resume(struct query *query) {
    struct deadlocks_query *job = query->job;
    const struct deadlock_search *search = &job->search;
    for (size_t rows = 0; job->sent < search->edge_count && search->edges[job->sent].deadlock; rows++) {
        if (rows == PAGE_ROWS) {
            query_yield(query);
            return;
        }
        edge_send(job, &search->edges[job->sent++]);
    }
    struct line ok = query_ok(query);
    line_number(&ok, "deadlocks", search->deadlocks);
    line_text(&ok, "trouble", search->trouble);
    on_gone(query);
    query_finish(query, &ok);
}

static void on_searched(struct deadlock_search *search) {
    query_yield(CONTAINER_OF(search, struct deadlocks_query, search)->query);
}

void deadlocks_start(void *context, struct query *query) {
    struct deadlocks_query *job = memory_new(sizeof *job);
    job->query = query;
    query->job = job;
    query->resume = on_resume;
    query->gone = on_gone;
    deadlock_search_start(&job->search, context, on_searched);
}
