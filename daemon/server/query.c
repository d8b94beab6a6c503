/* What the handlers of operators' requests can call. */
#include "daemon/server/query.h"

#include "daemon/server/replies.h"
#include "daemon/server/task.h"

#include <stdarg.h>
#include <stdio.h>

void server_handle(struct server *server, enum verb verb, query_handler *handler, void *context) {
    server->handlers[verb].start = handler;
    server->handlers[verb].context = context;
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
    server->has_work = server->has_work || !task->conn->out.length;
}

const char *peer_phrase(const struct peer *peer, char text[PEER_PHRASE_SIZE]) {
    if (peer->pid)
        snprintf(text, PEER_PHRASE_SIZE, "user %s (pid %d%s%s)", peer->user, peer->pid,
                 *peer->command ? ", " : "", peer->command);
    else
        snprintf(text, PEER_PHRASE_SIZE, "user %s", peer->user);
    return text;
}

const struct server_counts *server_counts(const struct server *server) {
    return &server->counts;
}

const char *limit_word(enum limit limit) {
    static const char *const words[LIMITS] = {
        [LIMIT_CONNECTIONS] = "connections",
        [LIMIT_USER_CONNECTIONS] = "user_connections",
        [LIMIT_DESCRIPTORS] = "descriptors",
        [LIMIT_BUFFERS] = "buffers",
        [LIMIT_LOCKS] = "locks",
        [LIMIT_QUERIES] = "queries",
        [LIMIT_WATCHERS] = "watchers",
    };
    return words[limit];
}
