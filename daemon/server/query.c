/* Keeps operators' requests open while code outside the server answers them. */
#include "daemon/server/model.h"

#include "daemon/base/memory.h"

#include <stdarg.h>

static struct task *task_of(struct query *query) {
    return CONTAINER_OF(query, struct task, query);
}

struct task *task_new(struct conn *conn, const char *tag, enum verb verb, const char *name) {
    struct server *server = conn->server;
    size_t name_size = strlen(name) + 1;
    struct task *task = memory_new(sizeof *task + name_size);
    memcpy(task->name, name, name_size);
    snprintf(task->tag, sizeof task->tag, "%s", tag);
    task->query = (struct query){.verb = verb, .name = task->name, .peer = &conn->peer};
    task->conn = conn;
    LIST_INSERT_HEAD(&conn->tasks, task, conn_link);
    if (verb == VERB_WATCH) {
        TAILQ_INSERT_TAIL(&server->watchers, task, link);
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
        TAILQ_REMOVE(&server->watchers, task, link);
        server->counts.watchers--;
        conn->user->watchers--;
    } else {
        server->counts.queries--;
        conn->user->queries--;
    }
    if (task->yielded)
        TAILQ_REMOVE(&server->yielded, task, link);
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

void query_start(struct conn *conn, const struct request *request) {
    struct server *server = conn->server;
    const char *tag = request->ask.tag;
    if (!server->handlers[request->verb].start) {
        reply_error(conn, tag, ERROR_UNAVAILABLE, "the daemon does not answer that now");
        return;
    }
    if (server->counts.queries >= QUERIES_MAX || conn->user->queries >= USER_QUERIES_MAX) {
        reply_limit(conn, tag, LIMIT_QUERIES,
                    "too many queries are under way; try again when some have ended");
        return;
    }
    struct query *query = &task_new(conn, tag, request->verb, request->ask.names[0])->query;
    query->local = request->local;
    query->now = request->now;
    query->token = request->token;
    server->handlers[query->verb].start(server->handlers[query->verb].context, query);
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
    reply_error(task->conn, task->tag, error, sentence);
    task_free(task);
}

void query_yield(struct query *query) {
    struct task *task = task_of(query);
    struct server *server = task->conn->server;
    if (!task->yielded)
        TAILQ_INSERT_TAIL(&server->yielded, task, link);
    task->yielded = true;
    server->busy = server->busy || !task->conn->out.length;
}

void tasks_drained(struct conn *conn) {
    struct task *task;
    LIST_FOREACH (task, &conn->tasks, conn_link) {
        if (task->yielded)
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
    TAILQ_REMOVE(&server->yielded, task, link);
    task->yielded = false;
    server->busy = server->busy || !TAILQ_EMPTY(&server->yielded);
    task->query.resume(&task->query);
}
