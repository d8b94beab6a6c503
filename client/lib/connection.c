/* The connection to the daemon: making it, making it again after the daemon has gone, and giving it up.
 *
 * Descriptors are made with the handle's mutex held, so that a fork in another thread sees and closes them.
 */
#include "client/lib/connection.h"

#include "client/lib/alive.h"
#include "client/lib/call.h"
#include "client/lib/descriptor.h"
#include "client/lib/event_fd.h"
#include "client/lib/hold.h"
#include "client/lib/outcome.h"
#include "client/lib/output.h"
#include "client/lib/session.h"
#include "client/lib/status.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define RETRY_PAUSE_MIN (5 * MSEC)
#define RETRY_PAUSE_MAX (100 * MSEC)

static void socket_set_timeout(int fd, int option, usec timeout) {
    struct timeval limit = {timeout / SEC, timeout % SEC};
    setsockopt(fd, SOL_SOCKET, option, &limit, sizeof limit);
}

static bool socket_make(struct lockd *lockd, int flags) {
    lockd->socket = descriptor_raise(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | flags, 0));
    if (lockd->socket >= 0)
        socket_set_timeout(lockd->socket, SO_RCVTIMEO, READ_TIMEOUT);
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
    socket_set_timeout(lockd->socket, SO_SNDTIMEO, REPLY_TIMEOUT);
    if (!socket_connect(lockd))
        return connect_failure(path, errno);
    address_make_absolute(&lockd->address);
    return LOCKD_OK;
}

/* The pause goes on growing while daemons accept the connection only to close it. */
static void retry_schedule(struct lockd *lockd, usec now) {
    lockd->retry_at = now + lockd->retry_pause;
    lockd->retry_pause =
        lockd->retry_pause ? usec_min(2 * lockd->retry_pause, RETRY_PAUSE_MAX) : RETRY_PAUSE_MIN;
}

static void socket_discard(struct lockd *lockd, usec now) {
    event_fd_remove_socket(lockd);
    descriptor_close(&lockd->socket);
    lockd->input_length = 0;
    output_discard(lockd);
    retry_schedule(lockd, now);
}

static void unlocks_end_early(struct lockd *lockd, usec now) {
    for (struct call *call = TAILQ_FIRST(&lockd->calls_by_age), *next; call; call = next) {
        next = TAILQ_NEXT(call, by_age);
        outcome_unlock_early(lockd, call, now);
    }
}

static bool connection_reopen(struct lockd *lockd) {
    /* A full backlog must not block the caller. */
    if (!socket_make(lockd, SOCK_NONBLOCK) || !socket_connect(lockd) || fcntl(lockd->socket, F_SETFL, 0) < 0)
        return false;
    alive_lock(lockd);
    return event_fd_add_socket(lockd) &&
           (!lockd->on_reconnect || lockd->on_reconnect(lockd->reconnect_context, lockd));
}

void connection_retry(struct lockd *lockd, usec now) {
    if (now < lockd->retry_at || lockd->broken)
        return;
    lockd->retry_at = NEVER;
    if (connection_reopen(lockd)) {
        unlocks_end_early(lockd, now);
        if (session_resume(lockd, now)) {
            /* Wake a thread to read the new socket. */
            if (!TAILQ_EMPTY(&lockd->sleepers))
                pthread_cond_signal(TAILQ_FIRST(&lockd->sleepers)->wake);
            return;
        }
        session_suspend(lockd);
    }
    socket_discard(lockd, now);
    unlocks_end_early(lockd, now);
}

static void hold_disconnect(void *lockd, struct entry *entry) {
    hold_lose(lockd, (struct hold *)entry, LOSS_UNREACHABLE);
}

static void call_disconnect(void *context, struct entry *entry) {
    struct lockd *lockd = context;
    call_fail(lockd, (struct call *)entry, LOCKD_DISCONNECTED, lockd->broken);
}

/* The socket stays open: closing it could free locks that the program has not stopped using. */
void connection_fail(struct lockd *lockd, const char *why) {
    lockd->broken = why;
    entries_visit(&lockd->holds, hold_disconnect, lockd);
    entries_visit(&lockd->calls, call_disconnect, lockd);
}

void connection_on_close(struct lockd *lockd, usec now) {
    bool refused = *lockd->refusal && !lockd->session.answered;
    if (!*lockd->session.secret || refused) {
        connection_fail(lockd, *lockd->refusal ? lockd->refusal : "lockd closed the connection");
        return;
    }
    lockd->reconnecting = true;
    lockd->due = now; /* That changes call_expiry(). */
    socket_discard(lockd, now);
    session_suspend(lockd);
    connection_retry(lockd, now);
}
