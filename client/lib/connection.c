/* The connection to the daemon: making it, and making it again after the daemon has gone.
 *
 * Descriptors are made with the handle's mutex held, so that a fork in another thread sees and closes them.
 */
#include "client/lib/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define RETRY_PAUSE_MIN (5 * MSEC)
#define RETRY_PAUSE_MAX (100 * MSEC)

int descriptor_raise(int fd) {
    if (fd < 0 || fd > STDERR_FILENO)
        return fd;
    /* In the place of a closed standard stream, the program's output would be taken for requests. */
    int moved = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    close(fd);
    return moved;
}

void descriptor_close(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}

static void socket_limit(int fd, int option, usec timeout) {
    struct timeval limit = {timeout / SEC, timeout % SEC};
    setsockopt(fd, SOL_SOCKET, option, &limit, sizeof limit);
}

static bool socket_make(struct lockd *lockd, int flags) {
    lockd->socket = descriptor_raise(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
    if (lockd->socket >= 0)
        socket_limit(lockd->socket, SO_RCVTIMEO, READ_TICK);
    return lockd->socket >= 0;
}

static bool socket_connect(const struct lockd *lockd) {
    while (connect(lockd->socket, (const struct sockaddr *)&lockd->address, sizeof lockd->address) < 0)
        if (errno != EINTR)
            return false;
    return true;
}

static enum lockd_status connect_failure(const char *path, int error) {
    bool denied = error == EACCES || error == EPERM;
    const char *hint = denied                                     ? " (is this user in the socket's group?)"
                       : error == ENOENT || error == ECONNREFUSED ? " (is lockd.service running?)"
                       : error == EAGAIN                          ? " (it accepts no connections)"
                                                                  : "";
    return status_fail(denied ? LOCKD_DENIED : LOCKD_DISCONNECTED, "cannot reach lockd at %.200s: %s%s", path,
                       strerror(error), hint);
}

/* The program may change its directory before the daemon restarts. */
static void address_make_absolute(struct sockaddr_un *address) {
    char folder[sizeof address->sun_path], path[2 * sizeof folder];
    if (*address->sun_path == '/' || !getcwd(folder, sizeof folder))
        return;
    size_t length = (size_t)snprintf(path, sizeof path, "%s/%s", folder, address->sun_path);
    if (length < sizeof address->sun_path && access(path, W_OK) == 0)
        memcpy(address->sun_path, path, length);
}

enum lockd_status connection_open(struct lockd *lockd, const char *path) {
    size_t length = strlen(path);
    if (!length || length >= sizeof lockd->address.sun_path)
        return connect_failure(path, length ? ENAMETOOLONG : ENOENT);
    lockd->address.sun_family = AF_UNIX;
    memcpy(lockd->address.sun_path, path, length);

    pthread_mutex_lock(&lockd->mutex);
    int error = socket_make(lockd, 0) ? 0 : errno;
    pthread_mutex_unlock(&lockd->mutex);
    if (error)
        return status_fail(LOCKD_SYSTEM, "cannot make a connection: %s", strerror(error));
    socket_limit(lockd->socket, SO_SNDTIMEO, ANSWER_PATIENCE);
    if (!socket_connect(lockd))
        return connect_failure(path, errno);
    address_make_absolute(&lockd->address);
    return LOCKD_OK;
}

/* The pause goes on growing while daemons accept the connection only to close it. */
static void retry_plan(struct lockd *lockd, usec now) {
    lockd->retry_at = now + lockd->retry_pause;
    lockd->retry_pause =
        lockd->retry_pause ? usec_min(2 * lockd->retry_pause, RETRY_PAUSE_MAX) : RETRY_PAUSE_MIN;
}

static void socket_discard(struct lockd *lockd, usec now) {
    events_ignore_socket(lockd);
    descriptor_close(&lockd->socket);
    lockd->input_length = lockd->output_start = lockd->output_end = 0;
    retry_plan(lockd, now);
}

static void unlocks_end_early(struct lockd *lockd, usec now) {
    for (struct call *call = TAILQ_FIRST(&lockd->order), *next; call; call = next) {
        next = TAILQ_NEXT(call, order);
        call_unlock_early(lockd, call, now);
    }
}

static bool connection_remake(struct lockd *lockd) {
    /* A full backlog must not block the caller. */
    if (!socket_make(lockd, SOCK_NONBLOCK) || !socket_connect(lockd) || fcntl(lockd->socket, F_SETFL, 0) < 0)
        return false;
    session_show_alive(lockd);
    return events_watch_socket(lockd) &&
           (!lockd->on_reconnect || lockd->on_reconnect(lockd->reconnect_context, lockd));
}

void connection_retry(struct lockd *lockd, usec now) {
    if (now < lockd->retry_at || lockd->broken)
        return;
    lockd->retry_at = NEVER;
    if (connection_remake(lockd)) {
        unlocks_end_early(lockd, now);
        if (session_resume(lockd, now)) {
            /* Nobody reads the socket yet. */
            if (!TAILQ_EMPTY(&lockd->sleepers))
                pthread_cond_signal(TAILQ_FIRST(&lockd->sleepers)->wake);
            return;
        }
        session_suspend(lockd);
    }
    socket_discard(lockd, now);
    unlocks_end_early(lockd, now);
}

void connection_drop(struct lockd *lockd, usec now) {
    lockd->away = true;
    lockd->due = now; /* Waits end sooner now. */
    socket_discard(lockd, now);
    session_suspend(lockd);
    connection_retry(lockd, now);
}
