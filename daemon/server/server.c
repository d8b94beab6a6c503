/* Makes and ends the server, and runs its part of each turn of the loop. */
#include "daemon/server/server.h"

#include "daemon/base/memory.h"
#include "daemon/server/conn_close.h"
#include "daemon/server/dispatch.h"
#include "daemon/server/input.h"
#include "daemon/server/listener.h"
#include "daemon/server/output.h"
#include "daemon/server/sink.h"
#include "daemon/server/socket_file.h"
#include "daemon/server/watch.h"

#include <assert.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <unistd.h>

/* The connections that have a backlog share TURN_NAMES lock names a turn, within these bounds for each. */
enum { TURN_NAMES = 512, SHARE_MIN = 4, SHARE_MAX = 256 };

struct server *server_new(struct event_base *base, const struct conf *conf) {
    int paused_epoll = epoll_create1(EPOLL_CLOEXEC);
    if (paused_epoll < 0)
        return NULL;
    struct server *server = memory_new(sizeof *server);
    server->base = base;
    server->conf = conf;
    server->sink = sink_for(server);
    server->listener.fd = -1;
    server->paused_epoll = paused_epoll;
    server->paused_event =
        must(event_new(base, paused_epoll, EV_READ | EV_PERSIST, conn_close_hung_up, server));
    event_add(server->paused_event, NULL);
    server->watch_timer = must(evtimer_new(base, watch_flush, server));
    server->turn = 1;
    server->names_per_turn = SHARE_MAX;
    TAILQ_INIT(&server->conns);
    TAILQ_INIT(&server->serve_queue);
    TAILQ_INIT(&server->write_queue);
    TAILQ_INIT(&server->watchers);
    TAILQ_INIT(&server->yielded);
    TAILQ_INIT(&server->deferred);
    /* The first look-up can be slow, so it is done before any client waits for it. */
    users_look_up(&server->users, users_get(&server->users, geteuid()));
    return server;
}

const struct core_sink *server_sink(struct server *server) {
    return &server->sink;
}

void server_attach(struct server *server, struct core *core) {
    server->core = core;
}

void server_watch_clients(struct server *server) {
    alive_open(&server->alive, server->conf->socket);
}

uint64_t server_alive_files(const struct server *server) {
    return server->alive.identity;
}

bool server_listen(struct server *server, int fd, char error[CONF_ERROR_SIZE]) {
    uint64_t inode = 0;
    if (fd < 0)
        fd = socket_file_listen(server->conf, &inode, error);
    if (fd >= 0)
        listener_start(server, fd, inode);
    return fd >= 0;
}

bool server_turn(struct server *server) {
    server->has_work = false;
    /* Under load, the replies that are ready go out before the backlogs are served. */
    if (server->names_per_turn < SHARE_MAX)
        output_flush(server);
    input_serve_queued(server);
    query_resume_next(server);
    output_flush(server);

    size_t share = TURN_NAMES / (server->serve_queue_length + 1);
    server->names_per_turn = MIN(MAX(share, SHARE_MIN), SHARE_MAX);
    server->turn++;
    return server->has_work;
}

void server_free(struct server *server) {
    if (!server)
        return;
    alive_close(&server->alive, server->listener.inode && !core_counts(server->core).sessions);
    listener_stop(server);
    for (struct conn *conn = TAILQ_FIRST(&server->conns), *next; conn; conn = next) {
        next = TAILQ_NEXT(conn, link);
        conn_free(conn);
    }
    assert(!server->counts.buffer_bytes && !server->counts.queries && !server->counts.watchers);
    event_free(server->watch_timer);
    event_free(server->paused_event);
    close(server->paused_epoll);
    users_destroy(&server->users);
    free(server);
}
