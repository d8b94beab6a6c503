/* A connection's life: its start, the watch on its death, its accounts and its end. */
#include "daemon/server/model.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <poll.h>
#include <sys/epoll.h>
#include <unistd.h>

struct conn *conn_new(struct server *server, int fd, const struct peer *peer) {
    struct conn *conn = memory_new(sizeof *conn);
    conn->server = server;
    conn->fd = fd;
    conn->peer = *peer;
    conn->user = users_get(&server->users, peer->uid);
    conn->readable = must(event_new(server->base, fd, EV_READ | EV_PERSIST, input_read, conn));
    conn->client = core_connect(server->core, peer, conn);
    conn->user->connections++;
    server->counts.connections++;
    TAILQ_INSERT_TAIL(&server->conns, conn, link);
    return conn;
}

/* Closing is not enough: a child between fork and exec keeps the socket, and so the entry, alive. */
static void hangups_forget(struct conn *conn) {
    if (conn->parked)
        epoll_ctl(conn->server->hangups, EPOLL_CTL_DEL, conn->fd, NULL);
    conn->parked = false;
}

void conn_free(struct conn *conn) {
    struct server *server = conn->server;
    while (!LIST_EMPTY(&conn->tasks))
        task_abort(LIST_FIRST(&conn->tasks), ERROR_NONE, NULL);
    input_unqueue(conn);
    output_unpost(conn);
    hangups_forget(conn);
    conn_buffer_drop(conn, &conn->in, conn->in.length);
    conn_buffer_drop(conn, &conn->out, conn->out.length);
    event_free(conn->readable);
    if (conn->writable)
        event_free(conn->writable);
    if (conn->fd >= 0)
        close(conn->fd);
    conn->user->connections--;
    users_release(&server->users, conn->user);
    server->counts.connections--;
    TAILQ_REMOVE(&server->conns, conn, link);
    free(conn);
}

void conn_close(struct conn *conn) {
    core_disconnect(conn->server->core, conn->client, clock_now());
    conn_free(conn);
}

bool conn_hung_up(const struct conn *conn) {
    struct pollfd probe = {.fd = conn->fd};
    return poll(&probe, 1, 0) == 1;
}

void conn_park(struct conn *conn) {
    struct epoll_event nothing = {.data.ptr = conn};
    if (epoll_ctl(conn->server->hangups, EPOLL_CTL_ADD, conn->fd, &nothing) != 0)
        return;
    event_del(conn->readable);
    conn->parked = true;
}

void conn_unpark(struct conn *conn) {
    if (event_add(conn->readable, NULL) == 0)
        hangups_forget(conn);
}

void conn_close_if_done(struct conn *conn) {
    if (conn->ended && !conn->behind && !conn->held_up && !conn->out.length && LIST_EMPTY(&conn->tasks) &&
        core_client_idle(conn->client))
        conn_close(conn);
}

void conns_reap(evutil_socket_t fd, short what, void *server) {
    (void)what, (void)server;
    struct epoll_event dead[64];
    int count = epoll_wait(fd, dead, COUNT_OF(dead), 0);
    for (int i = 0; i < count; i++)
        conn_close(dead[i].data.ptr);
}

static void account(struct conn *conn, size_t size_before, size_t size) {
    conn->user->buffer_bytes += size - size_before;
    conn->server->counts.buffer_bytes += size - size_before;
}

void conn_buffer_add(struct conn *conn, struct buffer *buffer, const char *bytes, size_t count) {
    size_t size_before = buffer->size;
    if (!buffer_add(buffer, bytes, count))
        abort();
    account(conn, size_before, buffer->size);
}

void conn_buffer_drop(struct conn *conn, struct buffer *buffer, size_t count) {
    size_t size_before = buffer->size;
    buffer_drop(buffer, count);
    if (!buffer->length)
        buffer_free(buffer); /* so that an idle connection holds no memory */
    account(conn, size_before, buffer->size);
}

bool conn_rationed(const struct conn *conn) {
    bool scarce = conn->server->counts.buffer_bytes > BUFFERS_MAX;
    return conn->user->buffer_bytes > (scarce ? USER_BUFFERS_ASSURED : USER_BUFFERS_MAX);
}
