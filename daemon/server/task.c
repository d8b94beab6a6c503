/* The record of a request that the server itself keeps open: an operator's query, or WATCH. */
#include "daemon/server/task.h"

#include "daemon/base/memory.h"
#include "daemon/server/replies.h"

#include <assert.h>

struct task *task_of(struct query *query) {
    return CONTAINER_OF(query, struct task, query);
}

void task_move(struct task *task, struct task_list *list) {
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
        conn->account->watchers++;
    } else {
        server->counts.queries++;
        conn->account->queries++;
    }
    return task;
}

void task_free(struct task *task) {
    struct conn *conn = task->conn;
    struct server *server = conn->server;
    if (task->query.verb == VERB_WATCH) {
        assert(conn->account->watchers);
        server->counts.watchers--;
        conn->account->watchers--;
    } else {
        assert(conn->account->queries);
        server->counts.queries--;
        conn->account->queries--;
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
