/* Accepts connections, and refuses those past a limit. */
#include "daemon/server/listener.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/server/conn.h"
#include "daemon/server/input.h"
#include "daemon/server/peer.h"
#include "daemon/server/socket_file.h"
#include "proto/words.h"

#include <errno.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    ACCEPTS_PER_TURN = 16,
    DESCRIPTORS_RESERVED = 64, /* for reaching Redis, without which no lock is renewed */
};

/* A storm of connects must not become a storm of log lines. */
static void warn(struct listener *listener, const char *reason) {
    usec now = clock_now();
    if (listener->warned_at && now - listener->warned_at < 60 * SEC)
        return;
    listener->warned_at = now;
    log_line(LOG_WARNING, "turning new connections away: %s", reason);
}

static void refuse(struct server *server, int fd, enum limit limit) {
    static const char *const sentences[LIMITS] = {
        [LIMIT_CONNECTIONS] = "the daemon has too many connections; see max_connections",
        [LIMIT_USER_CONNECTIONS] = "this user has too many connections; see max_user_connections",
        [LIMIT_DESCRIPTORS] =
            "the daemon is out of file descriptors; raise its limit (LimitNOFILE, ulimit -n)",
    };
    struct line line = line_begin(server->line, sizeof server->line, NULL, "ERR");
    line_word(&line, error_word(ERROR_LIMIT));
    line_sentence(&line, sentences[limit]);
    send(fd, line.text, line_end(&line), MSG_NOSIGNAL);
    close(fd);
    server->counts.errors[ERROR_LIMIT]++;
    server->counts.refusals[limit]++;
    warn(&server->listener, sentences[limit]);
}

/* The kernel gives out the lowest free number, so refusing the highest keeps those free. */
static bool descriptor_is_reserved(int fd) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return false;
    rlim_t reserved = limit.rlim_cur / 4 < DESCRIPTORS_RESERVED ? limit.rlim_cur / 4 : DESCRIPTORS_RESERVED;
    return (rlim_t)fd >= limit.rlim_cur - reserved;
}

static void admit(struct server *server, int fd) {
    struct peer peer;
    if (!peer_identify(&peer, fd)) {
        close(fd);
        return;
    }
    struct user_account *user = users_get(&server->users, peer.uid);
    enum limit limit = LIMITS;
    if (user->connections >= server->conf->max_user_connections)
        limit = LIMIT_USER_CONNECTIONS;
    else if (server->counts.connections >= server->conf->max_connections)
        limit = LIMIT_CONNECTIONS;
    else if (descriptor_is_reserved(fd))
        limit = LIMIT_DESCRIPTORS;
    if (limit != LIMITS) {
        refuse(server, fd, limit);
        users_release(&server->users, user);
        return;
    }
    users_look_up(&server->users, user);
    peer_describe(&peer, user->name);
    input_start(conn_new(server, fd, &peer));
    server->counts.accepted++;
}

static void on_acceptable(evutil_socket_t listening, short what, void *context) {
    (void)what;
    struct server *server = context;
    for (int i = 0; i < ACCEPTS_PER_TURN; i++) {
        int fd = accept4(listening, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0) {
            admit(server, fd);
        } else if (errno == EAGAIN) {
            return;
        } else if (errno != EINTR && errno != ECONNABORTED) {
            /* The connection stays in the backlog, and would wake the loop without end. */
            warn(&server->listener, strerror(errno));
            event_del(server->listener.acceptable);
            evtimer_add(server->listener.retry, &(struct timeval){.tv_usec = 50 * MSEC});
            return;
        }
    }
}

static void on_retry(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct listener *listener = context;
    event_add(listener->acceptable, NULL);
}

void listener_start(struct server *server, int fd, uint64_t inode) {
    struct listener *listener = &server->listener;
    listener->fd = fd;
    listener->inode = inode;
    listener->acceptable = must(event_new(server->base, fd, EV_READ | EV_PERSIST, on_acceptable, server));
    listener->retry = must(evtimer_new(server->base, on_retry, listener));
    event_add(listener->acceptable, NULL);
}

void listener_stop(struct server *server) {
    struct listener *listener = &server->listener;
    if (listener->fd < 0)
        return;
    if (listener->inode)
        socket_file_remove(server->conf->socket, listener->inode);
    event_free(listener->acceptable);
    event_free(listener->retry);
    close(listener->fd);
    *listener = (struct listener){.fd = -1};
}
