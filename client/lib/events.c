/* The calls that give the program its events: losses, and the results of submitted requests. */
#include "client/lib/call.h"
#include "client/lib/event_fd.h"
#include "client/lib/handle.h"
#include "client/lib/hold.h"
#include "client/lib/io.h"
#include "client/lib/session.h"
#include "client/lib/status.h"
#include "client/lib/timeouts.h"
#include "proto/words.h"

#include <poll.h>
#include <sched.h>
#include <stdio.h>

static enum lockd_status events_start(struct lockd *lockd) {
    if (lockd->forked)
        return handle_status(lockd);
    if (lockd->epoll >= 0)
        return LOCKD_OK;
    enum lockd_status status = event_fd_open(lockd);
    if (status == LOCKD_OK)
        session_begin(lockd);
    return status;
}

int lockd_fd(struct lockd *lockd) {
    int cancel_state = handle_enter(lockd);
    int fd = events_start(lockd) == LOCKD_OK ? lockd->epoll : -1;
    handle_leave(lockd, cancel_state);
    return fd;
}

static void event_name(struct lockd_event *event, const char *name, const char *owner) {
    snprintf(event->name, sizeof event->name, "%s", name);
    snprintf(event->owner, sizeof event->owner, "%s", owner);
}

static void event_take(struct lockd *lockd, struct lockd_event *event) {
    struct queued_event *queued = TAILQ_FIRST(&lockd->events);
    struct call *call = queued->call;
    const struct hold *hold = queued->hold;
    TAILQ_REMOVE(&lockd->events, queued, link);
    queued->hold = NULL;
    event->grant = (struct lockd_grant){0};
    if (call) {
        event->id = call->entry.hash;
        event->status = call_deliver(call, &event->grant, boot_now());
        event->reason = "";
        event_name(event, call->names[0], call->owner);
        call_release(lockd, call);
        return;
    }
    event->id = 0;
    event->status = hold_loss_status(hold);
    event->reason = loss_word(hold->reason);
    event->grant.token = event->grant.tokens[0] = hold->token;
    event->grant.count = hold->count;
    event->grant.valid_ms = ms_until(hold->deadline, boot_now());
    event_name(event, hold->name, hold->owner);
}

/* LOCKD_TIMEOUT, without setting lockd_error(), if there is no event yet. */
static enum lockd_status event_try(struct lockd *lockd, struct lockd_event *event, bool *other_reader) {
    int cancel_state = handle_enter(lockd);
    enum lockd_status status = events_start(lockd);
    if (status == LOCKD_OK) {
        if (TAILQ_EMPTY(&lockd->events) || timeouts_next(lockd) <= boot_now())
            io_poll(lockd);
        if (!TAILQ_EMPTY(&lockd->events))
            event_take(lockd, event);
        else
            status = lockd->broken ? handle_status(lockd) : LOCKD_TIMEOUT;
        event_fd_rearm(lockd);
    }
    *other_reader = lockd->reading;
    handle_leave(lockd, cancel_state);
    return status;
}

enum lockd_status lockd_next(struct lockd *lockd, int64_t timeout_ms, struct lockd_event *event) {
    usec timeout = timeout_from_ms(timeout_ms), start = boot_now();
    for (;;) {
        bool other_reader;
        enum lockd_status status = event_try(lockd, event, &other_reader);
        if (status != LOCKD_TIMEOUT)
            return status;
        /* The descriptor stays readable until that thread has run. */
        if (other_reader)
            sched_yield();
        usec left = timeout - (boot_now() - start);
        if (left <= 0)
            return status_fail(LOCKD_TIMEOUT, "no event has come");
        poll(&(struct pollfd){.fd = lockd->epoll, .events = POLLIN}, 1, poll_ms(left));
    }
}
