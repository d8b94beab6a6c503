/* One connection: its buffers, their limits, and whether it is read. */
#include "daemon/server/conn.h"

#include "daemon/base/memory.h"

#include <assert.h>
#include <poll.h>
#include <sys/epoll.h>

enum {
    BUFFERS_MAX = 128 << 20,
    USER_BUFFERS_MAX = 32 << 20,
    USER_BUFFERS_GUARANTEED = 1 << 20, /* even when all users together are past BUFFERS_MAX */
};

struct conn *conn_new(struct server *server, int fd, const struct peer *peer) {
    struct conn *conn = memory_new(sizeof *conn);
    conn->server = server;
    conn->fd = fd;
    conn->peer = *peer;
    conn->account = users_get(&server->users, peer->uid);
    conn->client = core_connect(server->core, peer, conn);
    conn->account->connections++;
    server->counts.connections++;
    TAILQ_INSERT_TAIL(&server->conns, conn, link);
    return conn;
}

void conn_unwatch_hang_up(struct conn *conn) {
    if (conn->read_paused)
        epoll_ctl(conn->server->paused_epoll, EPOLL_CTL_DEL, conn->fd, NULL);
    conn->read_paused = false;
}

bool conn_has_hung_up(const struct conn *conn) {
    struct pollfd probe = {.fd = conn->fd};
    return poll(&probe, 1, 0) == 1;
}

void conn_pause_reading(struct conn *conn) {
    struct epoll_event hang_up_only = {.data.ptr = conn};
    if (epoll_ctl(conn->server->paused_epoll, EPOLL_CTL_ADD, conn->fd, &hang_up_only) != 0)
        return;
    event_del(conn->readable);
    conn->read_paused = true;
}

void conn_resume_reading(struct conn *conn) {
    if (event_add(conn->readable, NULL) == 0)
        conn_unwatch_hang_up(conn);
}

static void buffer_account(struct conn *conn, size_t size_before, size_t size) {
    conn->account->buffer_bytes += size - size_before;
    conn->server->counts.buffer_bytes += size - size_before;
}

void conn_buffer_add(struct conn *conn, struct buffer *buffer, const char *bytes, size_t count) {
    size_t size_before = buffer->size;
    if (!buffer_add(buffer, bytes, count))
        abort();
    buffer_account(conn, size_before, buffer->size);
}

void conn_buffer_drop(struct conn *conn, struct buffer *buffer, size_t count) {
    assert(count <= buffer->length);
    size_t size_before = buffer->size;
    buffer_drop(buffer, count);
    if (!buffer->length)
        buffer_free(buffer); /* so that an idle connection holds no memory */
    buffer_account(conn, size_before, buffer->size);
}

bool conn_is_throttled(const struct conn *conn) {
    bool scarce = conn->server->counts.buffer_bytes > BUFFERS_MAX;
    return conn->account->buffer_bytes > (scarce ? USER_BUFFERS_GUARANTEED : USER_BUFFERS_MAX);
}

void conn_add_output(struct conn *conn, const char *bytes, size_t count) {
    conn_buffer_add(conn, &conn->out, bytes, count);
}

bool conn_output_is_full(const struct conn *conn) {
    return conn->out.length >= THROTTLED_BUFFER_MAX &&
           (conn->out.length >= UNSENT_MAX || conn_is_throttled(conn));
}

bool conn_is_blocked(const struct conn *conn) {
    return conn->awaits_reply || conn_output_is_full(conn);
}
