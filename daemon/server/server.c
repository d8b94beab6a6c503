/* Makes and ends the server, and runs its part of each turn of the loop. */
#include "daemon/server/model.h"

#include "daemon/base/memory.h"

#include <sys/epoll.h>
#include <unistd.h>

/* A turn's work is divided among the connections that have more to ask than a turn takes. */
enum { TURN_SHARES = 512, SHARE_MIN = 4, SHARE_MAX = 256 };

struct server *server_new(struct event_base *base, const struct conf *conf) {
    int hangups = epoll_create1(EPOLL_CLOEXEC);
    if (hangups < 0)
        return NULL;
    struct server *server = memory_new(sizeof *server);
    server->base = base;
    server->conf = conf;
    server->sink = reply_sink(server);
    server->listener.fd = -1;
    server->hangups = hangups;
    server->hung_up = must(event_new(base, hangups, EV_READ | EV_PERSIST, conns_reap, server));
    event_add(server->hung_up, NULL);
    server->watch_timer = must(evtimer_new(base, watch_flush, server));
    server->turn = 1;
    server->share = SHARE_MAX;
    TAILQ_INIT(&server->conns);
    TAILQ_INIT(&server->ready);
    TAILQ_INIT(&server->grants);
    TAILQ_INIT(&server->replies);
    TAILQ_INIT(&server->watchers);
    TAILQ_INIT(&server->yielded);
    TAILQ_INIT(&server->deferred);
    /* Now, while waiting costs nobody anything. */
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

const struct server_counts *server_counts(const struct server *server) {
    return &server->counts;
}

const char *limit_word(enum limit limit) {
    static const char *const words[LIMITS] = {
        [LIMIT_CONNECTIONS] = "connections",
        [LIMIT_USER_CONNECTIONS] = "user_connections",
        [LIMIT_DESCRIPTORS] = "descriptors",
        [LIMIT_BUFFERS] = "buffers",
        [LIMIT_LOCKS] = "locks",
        [LIMIT_QUERIES] = "queries",
        [LIMIT_WATCHERS] = "watchers",
    };
    return words[limit];
}

bool server_turn(struct server *server) {
    server->busy = false;
    /* Those who ask for little are answered before the busy ones get their shares. */
    if (server->share < SHARE_MAX)
        output_flush(server);
    input_serve_ready(server);
    queries_resume(server);
    output_flush(server);

    size_t share = TURN_SHARES / (server->ready_count + 1);
    server->share = share < SHARE_MIN ? SHARE_MIN : share;
    if (share > SHARE_MAX)
        server->share = SHARE_MAX;
    server->turn++;
    return server->busy;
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
    event_free(server->watch_timer);
    event_free(server->hung_up);
    close(server->hangups);
    users_empty(&server->users);
    free(server);
}
