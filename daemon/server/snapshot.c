/* Saves and loads the listener and the connections. A change to what is in the state needs a new
 * STATE_FORMAT. */
#include "daemon/server/snapshot.h"

#include "daemon/core/saved.h"
#include "daemon/server/commands.h"
#include "daemon/server/conn.h"
#include "daemon/server/dispatch.h"
#include "daemon/server/input.h"
#include "daemon/server/listener.h"
#include "daemon/server/queues.h"
#include "daemon/server/task.h"
#include "daemon/server/watch.h"
#include "proto/duration.h"

#include <fcntl.h>
#include <limits.h>

/* Fields, for both directions */

static void peer_fields(struct serializer *serializer, struct peer *peer, bool with_client) {
    SERIALIZE_NUMBER(serializer, peer->pid, INT32_MAX);
    SERIALIZE_NUMBER(serializer, peer->uid, UINT32_MAX);
    serialize_chars(serializer, peer->user, sizeof peer->user);
    serialize_chars(serializer, peer->command, sizeof peer->command);
    if (with_client)
        serialize_chars(serializer, peer->client, sizeof peer->client);
}

static void buffer_fields(struct serializer *serializer, struct conn *conn, struct buffer *buffer) {
    size_t count = buffer->length;
    const char *bytes = serialize_bytes(serializer, buffer_data(buffer), &count);
    if (serializer->source)
        conn_buffer_add(conn, buffer, bytes, count);
}

static void conn_fields(struct serializer *serializer, struct conn *conn) {
    SERIALIZE_FLAG(serializer, conn->input_ended);
    SERIALIZE_FLAG(serializer, conn->skipping_line);
    SERIALIZE_FLAG(serializer, conn->awaits_reply);
    buffer_fields(serializer, conn, &conn->in);
    buffer_fields(serializer, conn, &conn->out);
}

static void task_fields(struct serializer *serializer, struct task *task) {
    SERIALIZE_FLAG(serializer, task->query.local);
    SERIALIZE_FLAG(serializer, task->query.now);
    SERIALIZE_NUMBER(serializer, task->query.token, TOKEN_MAX);
    SERIALIZE_NUMBER(serializer, task->missed, UINT64_MAX);
}

/* Saving */

static void conn_save(struct serializer *serializer, struct conn *conn) {
    serialize_number(serializer, (uint64_t)conn->fd, INT_MAX);
    peer_fields(serializer, &conn->peer, true);
    conn_fields(serializer, conn);
    struct task *task;
    LIST_FOREACH (task, &conn->tasks, conn_link) {
        if (task_is_running(task))
            continue;
        serialize_more(serializer, true);
        serialize_text(serializer, verb_spec(task->query.verb)->word, LINE_SIZE_MAX);
        serialize_text(serializer, task->tag, TAG_SIZE_MAX);
        serialize_text(serializer, task->name, NAME_SIZE_MAX);
        task_fields(serializer, task);
    }
    serialize_more(serializer, false);
}

void server_save(struct server *server, struct serializer *serializer) {
    serialize_number(serializer, (uint64_t)server->listener.fd, INT_MAX);
    serialize_number(serializer, server->listener.inode, UINT64_MAX);
    size_t count = 0;
    struct conn *conn;
    TAILQ_FOREACH (conn, &server->conns, link) {
        core_number_client(conn->client, ++count);
        serialize_more(serializer, true);
        conn_save(serializer, conn);
    }
    serialize_more(serializer, false);
}

void server_set_inheritable(struct server *server, bool inheritable) {
    int flags = inheritable ? 0 : FD_CLOEXEC;
    fcntl(server->listener.fd, F_SETFD, flags);
    struct conn *conn;
    TAILQ_FOREACH (conn, &server->conns, link)
        fcntl(conn->fd, F_SETFD, flags);
}

/* Loading */

/* -1 in a preflight. One that is already close-on-exec was not inherited, or is named twice: an error. */
static int descriptor_load(struct serializer *serializer, bool adopt) {
    int fd = (int)serialize_number(serializer, 0, INT_MAX);
    if (!adopt || !serializer_require(serializer, fcntl(fd, F_GETFD) == 0))
        return -1;
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    return fd;
}

static void task_load(struct serializer *serializer, struct conn *conn) {
    enum verb verb = verb_find(serialize_text(serializer, NULL, LINE_SIZE_MAX));
    const char *tag = serialize_text(serializer, NULL, TAG_SIZE_MAX);
    const char *name = serialize_text(serializer, NULL, NAME_SIZE_MAX);
    if (!serializer_require(serializer, verb == VERB_WATCH || (verb < VERBS && command_is_query(verb))))
        return;
    struct task *task = task_new(conn, tag, verb, name);
    task_fields(serializer, task);
    if (verb == VERB_WATCH)
        watch_schedule(conn->server);
    else
        query_defer(&task->query);
}

static void conn_load(struct server *server, struct serializer *serializer, unsigned format, bool adopt) {
    int fd = descriptor_load(serializer, adopt);
    struct peer peer = {0};
    peer_fields(serializer, &peer, format > 1);
    struct conn *conn = conn_new(server, fd, &peer);
    conn_fields(serializer, conn);
    while (serialize_more(serializer, false))
        task_load(serializer, conn);
    if (fd < 0)
        return;
    /* If its input had ended, the next read says so again, and pauses it. */
    input_start(conn);
    conn->has_backlog = conn->in.length > 0;
    serve_queue_add(conn);
    if (conn->out.length)
        write_queue_add(conn);
}

void server_load(struct server *server, struct serializer *serializer, unsigned format, bool adopt) {
    server_defer_queries(server);
    int fd = descriptor_load(serializer, adopt);
    uint64_t inode = serialize_number(serializer, 0, UINT64_MAX);
    if (fd >= 0)
        listener_start(server, fd, inode);
    while (serialize_more(serializer, false))
        conn_load(server, serializer, format, adopt);
}
