/* Ends connections. */
#include "daemon/server/conn_close.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/server/conn.h"
#include "daemon/server/queues.h"
#include "daemon/server/task.h"

#include <sys/epoll.h>
#include <unistd.h>

void conn_free(struct conn *conn) {
    struct server *server = conn->server;
    while (!LIST_EMPTY(&conn->tasks))
        task_abort(LIST_FIRST(&conn->tasks), ERROR_NONE, NULL);
    serve_queue_remove(conn);
    write_queue_remove(conn);
    conn_unwatch_hang_up(conn);
    conn_buffer_drop(conn, &conn->in, conn->in.length);
    conn_buffer_drop(conn, &conn->out, conn->out.length);
    if (conn->readable)
        event_free(conn->readable);
    if (conn->writable)
        event_free(conn->writable);
    if (conn->fd >= 0)
        close(conn->fd);
    conn->account->connections--;
    users_release(&server->users, conn->account);
    server->counts.connections--;
    TAILQ_REMOVE(&server->conns, conn, link);
    free(conn);
}

void conn_close(struct conn *conn) {
    core_disconnect(conn->server->core, conn->client, clock_now());
    conn_free(conn);
}

void conn_close_if_done(struct conn *conn) {
    if (conn->input_ended && !conn->has_backlog && !conn->awaits_reply && !conn->out.length &&
        LIST_EMPTY(&conn->tasks) && core_client_idle(conn->client))
        conn_close(conn);
}

void conn_close_hung_up(evutil_socket_t paused_epoll, short what, void *context) {
    (void)what, (void)context;
    struct epoll_event dead[64];
    int count = epoll_wait(paused_epoll, dead, COUNT_OF(dead), 0);
    for (int i = 0; i < count; i++)
        conn_close(dead[i].data.ptr);
}
