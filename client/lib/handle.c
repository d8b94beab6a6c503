/* A handle's life: opening, entering, forking and closing. */
#include "client/lib/handle.h"

#include "client/lib/alive.h"
#include "client/lib/call.h"
#include "client/lib/connection.h"
#include "client/lib/descriptor.h"
#include "client/lib/event_fd.h"
#include "client/lib/output.h"
#include "client/lib/status.h"

#include <stdlib.h>
#include <unistd.h>

/* A forked child closes its copy of every handle's descriptors at once. Otherwise a worker that never execs
 * would keep its parent's locks alive after the parent's death. */
static LIST_HEAD(, lockd) handles = LIST_HEAD_INITIALIZER(handles);
static pthread_mutex_t handles_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_hooks_once = PTHREAD_ONCE_INIT;
static _Thread_local struct lockd *handle_for_child; /* during lockd_fork() */

/* The other process shares the epoll and the timer, so they are closed but not changed. */
static void handle_disown(struct lockd *lockd) {
    lockd->forked = true;
    lockd->broken = "after the fork, this handle belongs to the other process: open a new one";
    descriptor_close(&lockd->epoll);
    descriptor_close(&lockd->timer);
}

/* Closing a copy leaves the connection open, and the session's byte locked, for those who have another. */
static void handle_detach(struct lockd *lockd) {
    handle_disown(lockd);
    descriptor_close(&lockd->socket);
    descriptor_close(&lockd->session.alive_fd);
}

static void fork_prepare(void) {
    struct lockd *lockd;
    pthread_mutex_lock(&handles_mutex);
    LIST_FOREACH (lockd, &handles, link)
        pthread_mutex_lock(&lockd->mutex);
}

static void fork_finish(void) {
    struct lockd *lockd;
    LIST_FOREACH (lockd, &handles, link)
        pthread_mutex_unlock(&lockd->mutex);
    pthread_mutex_unlock(&handles_mutex);
}

static void fork_finish_in_child(void) {
    struct lockd *lockd;
    LIST_FOREACH (lockd, &handles, link)
        if (lockd != handle_for_child)
            handle_detach(lockd);
    fork_finish();
}

static void fork_hooks_install(void) {
    pthread_atfork(fork_prepare, fork_finish, fork_finish_in_child);
}

pid_t lockd_fork(struct lockd *lockd) {
    handle_for_child = lockd;
    pid_t child = fork();
    handle_for_child = NULL;
    if (child > 0) {
        int cancel_state = handle_enter(lockd);
        handle_disown(lockd);
        handle_leave(lockd, cancel_state);
    }
    return child;
}

int handle_enter(struct lockd *lockd) {
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&lockd->mutex);
    return cancel_state;
}

void handle_leave(struct lockd *lockd, int cancel_state) {
    output_flush(lockd);
    alive_unlock_if_idle(lockd);
    event_fd_update(lockd);
    pthread_mutex_unlock(&lockd->mutex);
    pthread_setcancelstate(cancel_state, NULL);
}

enum lockd_status handle_status(const struct lockd *lockd) {
    return lockd->broken ? status_fail(LOCKD_DISCONNECTED, "%s", lockd->broken) : LOCKD_OK;
}

const char *lockd_socket_path(void) {
    const char *path = secure_getenv("LOCKD_SOCKET");
    return path && *path ? path : LOCKD_DEFAULT_SOCKET;
}

enum lockd_status lockd_open(const char *path, struct lockd **lockd) {
    struct lockd *made = calloc(1, sizeof *made);
    *lockd = NULL;
    if (!made)
        return status_fail(LOCKD_SYSTEM, "out of memory");
    pthread_mutex_init(&made->mutex, NULL);
    TAILQ_INIT(&made->sleepers);
    TAILQ_INIT(&made->events);
    TAILQ_INIT(&made->calls_by_age);
    made->socket = made->session.alive_fd = made->epoll = made->timer = -1;
    made->job = (struct job_args){.id = "", .exit = -1};
    made->due = made->retry_at = made->timer_at = NEVER;

    pthread_once(&fork_hooks_once, fork_hooks_install);
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&handles_mutex);
    LIST_INSERT_HEAD(&handles, made, link);
    pthread_mutex_unlock(&handles_mutex);

    enum lockd_status status = entries_init(&made->calls) && entries_init(&made->holds)
                                   ? connection_open(made, path ? path : lockd_socket_path())
                                   : status_fail(LOCKD_SYSTEM, "out of memory");
    if (status == LOCKD_OK)
        *lockd = made;
    else
        lockd_close(made);
    pthread_setcancelstate(cancel_state, NULL);
    return status;
}

static void call_discard(void *context, struct entry *entry) {
    (void)context;
    call_free((struct call *)entry);
}

static void hold_discard(void *context, struct entry *entry) {
    (void)context;
    free(entry);
}

void lockd_close(struct lockd *lockd) {
    if (!lockd)
        return;
    int cancel_state;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&handles_mutex);
    LIST_REMOVE(lockd, link);
    handle_detach(lockd);
    pthread_mutex_unlock(&handles_mutex);
    pthread_setcancelstate(cancel_state, NULL);

    entries_visit(&lockd->calls, call_discard, NULL);
    entries_visit(&lockd->holds, hold_discard, NULL);
    pthread_mutex_destroy(&lockd->mutex);
    free(lockd->calls.chains);
    free(lockd->holds.chains);
    buffer_free(&lockd->output);
    free(lockd);
}
