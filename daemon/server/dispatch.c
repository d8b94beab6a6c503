/* Gives operators' queries to their handlers: at once, page by page, or after an upgrade. */
#include "daemon/server/dispatch.h"

#include "daemon/server/replies.h"
#include "daemon/server/task.h"

enum { QUERIES_MAX = 1024, USER_QUERIES_MAX = 256 };

static void query_dispatch(struct server *server, struct query *query) {
    if (server->defers_queries)
        query_defer(query);
    else if (server->handlers[query->verb].start)
        server->handlers[query->verb].start(server->handlers[query->verb].context, query);
    else
        task_abort(task_of(query), ERROR_UNAVAILABLE, "the daemon does not answer that now");
}

void query_start(struct conn *conn, const struct request_line *request) {
    struct server *server = conn->server;
    const char *tag = request->args.tag;
    if (server->counts.queries >= QUERIES_MAX || conn->account->queries >= USER_QUERIES_MAX) {
        reply_limit(conn, tag, LIMIT_QUERIES,
                    "too many queries are under way; try again when some have ended");
        return;
    }
    struct query *query = &task_new(conn, tag, request->verb, request->args.names[0])->query;
    query->local = request->local;
    query->now = request->now;
    query->token = request->token;
    query_dispatch(server, query);
}

void query_defer(struct query *query) {
    struct task *task = task_of(query);
    task_move(task, &task->conn->server->deferred);
}

void server_defer_queries(struct server *server) {
    server->defers_queries = true;
}

void server_start_deferred_queries(struct server *server) {
    server->defers_queries = false;
    for (struct task *task; (task = TAILQ_FIRST(&server->deferred));) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that TAILQ_REMOVE updates the head */
        task_move(task, NULL);
        query_dispatch(server, &task->query);
    }
}

size_t server_running_queries(const struct server *server) {
    size_t count = server->counts.queries;
    const struct task *task;
    TAILQ_FOREACH (task, &server->deferred, link)
        count--;
    return count;
}

void server_abort_running_queries(struct server *server, const char *sentence) {
    struct conn *conn;
    TAILQ_FOREACH (conn, &server->conns, link)
        for (struct task *task = LIST_FIRST(&conn->tasks), *next; task; task = next) {
            next = LIST_NEXT(task, conn_link);
            if (task_is_running(task))
                task_abort(task, ERROR_UNAVAILABLE, sentence);
        }
}

void query_resume_next(struct server *server) {
    struct task *task;
    TAILQ_FOREACH (task, &server->yielded, link)
        if (!task->conn->out.length)
            break;
    if (!task)
        return;
    task_move(task, NULL);
    server->has_work = server->has_work || !TAILQ_EMPTY(&server->yielded);
    task->query.resume(&task->query);
}
