/* Gathers each connection's replies through a turn of the loop, and writes them in one call. */
#include "daemon/server/model.h"

#include "daemon/base/memory.h"

#include <errno.h>
#include <sys/socket.h>

void output_add(struct conn *conn, const char *bytes, size_t count) {
    conn_buffer_add(conn, &conn->out, bytes, count);
}

void output_unpost(struct conn *conn) {
    if (conn->outbox)
        TAILQ_REMOVE(conn->outbox, conn, outbox_link);
    conn->outbox = NULL;
}

static void output_move(struct conn *conn, struct conn_list *outbox) {
    if (conn->outbox == outbox || conn->writable)
        return;
    output_unpost(conn);
    conn->outbox = outbox;
    TAILQ_INSERT_TAIL(outbox, conn, outbox_link);
}

void output_post(struct conn *conn) {
    if (!conn->outbox)
        output_move(conn, &conn->server->replies);
}

void output_post_first(struct conn *conn) {
    output_move(conn, &conn->server->grants);
}

bool output_backed_up(const struct conn *conn) {
    return conn->out.length >= RATION && (conn->out.length >= UNSENT_MAX || conn_rationed(conn));
}

static void output_write(struct conn *conn);

static void on_writable(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    output_write(context);
}

static void output_write(struct conn *conn) {
    ssize_t count = send(conn->fd, buffer_data(&conn->out), conn->out.length, MSG_NOSIGNAL);
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET)) {
        if (conn_hung_up(conn)) {
            conn_close(conn);
            return;
        }
        /* It has shut only its read side: it lives, and so do its locks. */
        count = (ssize_t)conn->out.length;
    }
    if (count > 0)
        conn_buffer_drop(conn, &conn->out, (size_t)count);

    if (conn->out.length && !conn->writable) {
        conn->writable =
            must(event_new(conn->server->base, conn->fd, EV_WRITE | EV_PERSIST, on_writable, conn));
        event_add(conn->writable, NULL);
    } else if (!conn->out.length && conn->writable) {
        event_free(conn->writable);
        conn->writable = NULL;
    }
    if (!conn->out.length)
        tasks_drained(conn);
    input_wake(conn);
    conn_close_if_done(conn);
}

void output_flush(struct server *server) {
    /* A write may find a client dead, whose locks then go to others: the lists grow as they are emptied. */
    for (struct conn *conn;
         (conn = TAILQ_FIRST(&server->grants)) || (conn = TAILQ_FIRST(&server->replies));) {
        output_unpost(conn);
        output_write(conn);
    }
}
