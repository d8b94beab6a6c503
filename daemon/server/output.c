/* Writes the replies that each connection has gathered, in one system call. */
#include "daemon/server/output.h"

#include "daemon/base/memory.h"
#include "daemon/server/conn.h"
#include "daemon/server/conn_close.h"
#include "daemon/server/queues.h"
#include "daemon/server/watch.h"

#include <errno.h>
#include <sys/socket.h>

/* Lets the tasks go on that waited for the client to take all its output. */
static void tasks_wake(struct conn *conn) {
    struct task *task;
    LIST_FOREACH (task, &conn->tasks, conn_link) {
        if (task->list == &conn->server->yielded)
            conn->server->has_work = true;
        if (task->missed)
            watch_schedule(conn->server);
    }
}

static void output_write(struct conn *conn);

static void on_writable(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    output_write(context);
}

static void output_write(struct conn *conn) {
    ssize_t count = send(conn->fd, buffer_data(&conn->out), conn->out.length, MSG_NOSIGNAL);
    if (count < 0 && (errno == EPIPE || errno == ECONNRESET)) {
        if (conn_has_hung_up(conn)) {
            conn_close(conn);
            return;
        }
        /* The client has shut only its read side. It keeps its locks, and its output is dropped. */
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
        tasks_wake(conn);
    serve_queue_add(conn);
    conn_close_if_done(conn);
}

void output_flush(struct server *server) {
    /* A write may find a client dead, whose locks then go to others: the queue grows as it is emptied. */
    for (struct conn *conn; (conn = TAILQ_FIRST(&server->write_queue));) {
        write_queue_remove(conn);
        output_write(conn);
    }
}
