/* The queues of connections that wait to be served, or to be written to. */
#include "daemon/server/queues.h"

#include "daemon/server/conn.h"

#include <assert.h>

void serve_queue_add(struct conn *conn) {
    struct server *server = conn->server;
    if (!conn->has_backlog || conn_is_blocked(conn))
        return;
    /* Congestion ends with news from Redis, which wakes the loop anyway. */
    server->has_work = server->has_work || !conn->congested;
    if (conn->in_serve_queue)
        return;
    conn->in_serve_queue = true;
    server->serve_queue_length++;
    TAILQ_INSERT_TAIL(&server->serve_queue, conn, serve_link);
}

void serve_queue_remove(struct conn *conn) {
    if (!conn->in_serve_queue)
        return;
    assert(conn->server->serve_queue_length);
    conn->in_serve_queue = false;
    conn->server->serve_queue_length--;
    TAILQ_REMOVE(&conn->server->serve_queue, conn, serve_link);
}

void write_queue_add(struct conn *conn) {
    /* A full socket is left to its `writable` event. */
    if (conn->in_write_queue || conn->writable)
        return;
    conn->in_write_queue = true;
    TAILQ_INSERT_TAIL(&conn->server->write_queue, conn, write_link);
}

void write_queue_remove(struct conn *conn) {
    if (conn->in_write_queue)
        TAILQ_REMOVE(&conn->server->write_queue, conn, write_link);
    conn->in_write_queue = false;
}
