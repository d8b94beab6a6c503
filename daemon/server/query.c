/* Keeps operators' requests open while code outside the server answers them. */
#include "daemon/server/model.h"

#include "daemon/base/memory.h"
#include "daemon/server/snapshot.h"

#include <stdarg.h>

static struct task *task_of(struct query *query) {
    return CONTAINER_OF(query, struct task, query);
}

static void task_move(struct task *task, struct task_list *list) {
    if (task->list)
        TAILQ_REMOVE(task->list, task, link);
    if (list)
        TAILQ_INSERT_TAIL(list, task, link);
    task->list = list;
}

bool task_is_running(const struct task *task) {
    return !task->list || task->list == &task->conn->server->yielded;
}

struct task *task_new(struct conn *conn, const char *tag, enum verb verb, const char *name) {
    struct server *server = conn->server;
    size_t name_size = strlen(name) + 1;
    struct task *task = memory_new(sizeof *task + name_size);
    memcpy(task->name, name, name_size);
    snprintf(task->tag, sizeof task->tag, "%s", tag);
    task->query =
        (struct query){.verb = verb, .name = task->name, .peer = &conn->peer, .reason = REASON_REDIS};
    task->conn = conn;
    LIST_INSERT_HEAD(&conn->tasks, task, conn_link);
    if (verb == VERB_WATCH) {
        task_move(task, &server->watchers);
        server->counts.watchers++;
        conn->user->watchers++;
    } else {
        server->counts.queries++;
        conn->user->queries++;
    }
    return task;
}

static void task_free(struct task *task) {
    struct conn *conn = task->conn;
    struct server *server = conn->server;
    if (task->query.verb == VERB_WATCH) {
        server->counts.watchers--;
        conn->user->watchers--;
    } else {
        server->counts.queries--;
        conn->user->queries--;
    }
    task_move(task, NULL);
    LIST_REMOVE(task, conn_link);
    free(task);
}

void task_abort(struct task *task, enum error_code error, const char *sentence) {
    if (task->query.gone)
        task->query.gone(&task->query);
    if (error != ERROR_NONE)
        reply_error(task->conn, task->tag, error, sentence);
    task_free(task);
}

void server_handle(struct server *server, enum verb verb, query_handler *handler, void *context) {
    server->handlers[verb].start = handler;
    server->handlers[verb].context = context;
}

static void query_hand_over(struct server *server, struct query *query) {
    if (server->holds_queries)
        query_defer(query);
    else if (server->handlers[query->verb].start)
        server->handlers[query->verb].start(server->handlers[query->verb].context, query);
    else
        task_abort(task_of(query), ERROR_UNAVAILABLE, "the daemon does not answer that now");
}

void query_start(struct conn *conn, const struct request_line *request) {
    struct server *server = conn->server;
    const char *tag = request->args.tag;
    if (server->counts.queries >= QUERIES_MAX || conn->user->queries >= USER_QUERIES_MAX) {
        reply_limit(conn, tag, LIMIT_QUERIES,
                    "too many queries are under way; try again when some have ended");
        return;
    }
    struct query *query = &task_new(conn, tag, request->verb, request->args.names[0])->query;
    query->local = request->local;
    query->now = request->now;
    query->token = request->token;
    query_hand_over(server, query);
}

void query_defer(struct query *query) {
    struct task *task = task_of(query);
    task_move(task, &task->conn->server->deferred);
}

void server_hold_queries(struct server *server) {
    server->holds_queries = true;
}

void server_release_queries(struct server *server) {
    server->holds_queries = false;
    for (struct task *task; (task = TAILQ_FIRST(&server->deferred));) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot see that TAILQ_REMOVE updates the head */
        task_move(task, NULL);
        query_hand_over(server, &task->query);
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

static struct line query_line(struct query *query, const char *word) {
    struct task *task = task_of(query);
    struct server *server = task->conn->server;
    return line_begin(server->row, sizeof server->row, task->tag, word);
}

struct line query_row(struct query *query) {
    return query_line(query, "ROW");
}

void query_send(struct query *query, struct line *row) {
    reply_send(task_of(query)->conn, row);
}

struct line query_ok(struct query *query) {
    return query_line(query, "OK");
}

void query_finish(struct query *query, struct line *ok) {
    struct task *task = task_of(query);
    if (ok->overflowed || ok->length == ok->size)
        reply_error(task->conn, task->tag, ERROR_TOO_LONG, "the reply does not fit in a line");
    else
        reply_finish(task->conn, task->tag, ok);
    task_free(task);
}

void query_fail(struct query *query, enum error_code error, const char *format, ...) {
    char sentence[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(sentence, sizeof sentence, format, arguments);
    va_end(arguments);
    struct task *task = task_of(query);
    reply_failure(task->conn, task->tag, error, query->reason, sentence);
    task_free(task);
}

void query_yield(struct query *query) {
    struct task *task = task_of(query);
    struct server *server = task->conn->server;
    task_move(task, &server->yielded);
    server->busy = server->busy || !task->conn->out.length;
}

void tasks_drained(struct conn *conn) {
    struct task *task;
    LIST_FOREACH (task, &conn->tasks, conn_link) {
        if (task->list == &conn->server->yielded)
            conn->server->busy = true;
        if (task->missed)
            watch_schedule(conn->server);
    }
}

/* One page a turn, however many queries run, and each query in its turn. */
void queries_resume(struct server *server) {
    struct task *task;
    TAILQ_FOREACH (task, &server->yielded, link)
        if (!task->conn->out.length)
            break;
    if (!task)
        return;
    task_move(task, NULL);
    server->busy = server->busy || !TAILQ_EMPTY(&server->yielded);
    task->query.resume(&task->query);
}
