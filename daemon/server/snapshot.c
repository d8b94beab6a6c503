/* Saves and loads the listener and the connections. A change to what is on the tape needs a new
 * STATE_FORMAT. */
#include "daemon/server/snapshot.h"

#include "daemon/core/saved.h"
#include "daemon/server/model.h"
#include "proto/duration.h"

#include <fcntl.h>
#include <limits.h>

/* Fields, for both directions */

static void peer_fields(struct tape *tape, struct peer *peer) {
    TAPE_NUMBER(tape, peer->pid, INT32_MAX);
    TAPE_NUMBER(tape, peer->uid, UINT32_MAX);
    tape_chars(tape, peer->user, sizeof peer->user);
    tape_chars(tape, peer->command, sizeof peer->command);
}

static void buffer_fields(struct tape *tape, struct conn *conn, struct buffer *buffer) {
    size_t count = buffer->length;
    const char *bytes = tape_bytes(tape, buffer_data(buffer), &count);
    if (tape->source)
        conn_buffer_add(conn, buffer, bytes, count);
}

static void conn_fields(struct tape *tape, struct conn *conn) {
    TAPE_FLAG(tape, conn->ended);
    TAPE_FLAG(tape, conn->skipping);
    TAPE_FLAG(tape, conn->held_up);
    buffer_fields(tape, conn, &conn->in);
    buffer_fields(tape, conn, &conn->out);
}

static void task_fields(struct tape *tape, struct task *task) {
    TAPE_FLAG(tape, task->query.local);
    TAPE_FLAG(tape, task->query.now);
    TAPE_NUMBER(tape, task->query.token, TOKEN_MAX);
    TAPE_NUMBER(tape, task->missed, UINT64_MAX);
}

/* Saving */

static void conn_save(struct tape *tape, struct conn *conn) {
    tape_number(tape, (uint64_t)conn->fd, INT_MAX);
    peer_fields(tape, &conn->peer);
    conn_fields(tape, conn);
    struct task *task;
    LIST_FOREACH (task, &conn->tasks, conn_link) {
        if (task_is_running(task))
            continue;
        tape_more(tape, true);
        tape_text(tape, verb_spec(task->query.verb)->word, LINE_SIZE_MAX);
        tape_text(tape, task->tag, TAG_SIZE_MAX);
        tape_text(tape, task->name, NAME_SIZE_MAX);
        task_fields(tape, task);
    }
    tape_more(tape, false);
}

void server_save(struct server *server, struct tape *tape) {
    tape_number(tape, (uint64_t)server->listener.fd, INT_MAX);
    tape_number(tape, server->listener.inode, UINT64_MAX);
    size_t count = 0;
    struct conn *conn;
    TAILQ_FOREACH (conn, &server->conns, link) {
        core_number_client(conn->client, ++count);
        tape_more(tape, true);
        conn_save(tape, conn);
    }
    tape_more(tape, false);
}

void server_set_inheritable(struct server *server, bool inheritable) {
    int flags = inheritable ? 0 : FD_CLOEXEC;
    fcntl(server->listener.fd, F_SETFD, flags);
    struct conn *conn;
    TAILQ_FOREACH (conn, &server->conns, link)
        fcntl(conn->fd, F_SETFD, flags);
}

/* Loading */

/* -1 in a rehearsal. One that is close-on-exec already is this process's own, or was named twice. */
static int descriptor_load(struct tape *tape, bool adopt) {
    int fd = (int)tape_number(tape, 0, INT_MAX);
    if (!adopt || !tape_require(tape, fcntl(fd, F_GETFD) == 0))
        return -1;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

static void task_load(struct tape *tape, struct conn *conn) {
    enum verb verb = verb_find(tape_text(tape, NULL, LINE_SIZE_MAX));
    const char *tag = tape_text(tape, NULL, TAG_SIZE_MAX);
    const char *name = tape_text(tape, NULL, NAME_SIZE_MAX);
    if (!tape_require(tape, verb == VERB_WATCH || (verb < VERBS && command_is_query(verb))))
        return;
    struct task *task = task_new(conn, tag, verb, name);
    task_fields(tape, task);
    if (verb == VERB_WATCH)
        watch_schedule(conn->server);
    else
        query_defer(&task->query);
}

static void conn_load(struct server *server, struct tape *tape, bool adopt) {
    int fd = descriptor_load(tape, adopt);
    struct peer peer = {0};
    peer_fields(tape, &peer);
    struct conn *conn = conn_new(server, fd, &peer);
    conn_fields(tape, conn);
    while (tape_more(tape, false))
        task_load(tape, conn);
    if (fd < 0)
        return;
    /* One that has ended its input reads as ended again, and is parked then. */
    conn_unpark(conn);
    conn->behind = conn->in.length > 0;
    input_wake(conn);
    if (conn->out.length)
        output_post(conn);
}

void server_load(struct server *server, struct tape *tape, bool adopt) {
    server_hold_queries(server);
    int fd = descriptor_load(tape, adopt);
    uint64_t inode = tape_number(tape, 0, UINT64_MAX);
    if (fd >= 0)
        listener_start(server, fd, inode);
    while (tape_more(tape, false))
        conn_load(server, tape, adopt);
}
