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

void write_queue_remove(struct conn *conn) {
    if (conn->write_queue)
        TAILQ_REMOVE(conn->write_queue, conn, write_link);
    conn->write_queue = NULL;
}

/* A full socket is left to its `writable` event. */
static void write_queue_move(struct conn *conn, struct conn_list *queue) {
    if (conn->write_queue == queue || conn->writable)
        return;
    write_queue_remove(conn);
    conn->write_queue = queue;
    TAILQ_INSERT_TAIL(queue, conn, write_link);
}

void write_queue_add(struct conn *conn) {
    if (!conn->write_queue)
        write_queue_move(conn, &conn->server->write_queue);
}

void write_queue_add_urgent(struct conn *conn) {
    write_queue_move(conn, &conn->server->urgent_write_queue);
}
