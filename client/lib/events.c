/* Events for the program, and the descriptor that announces them: an epoll of the socket and a timer. */
#include "client/lib/handle.h"

#include "proto/words.h"

#include <errno.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#define AT_ONCE 1

static bool descriptor_watch(int epoll, int operation, int fd, uint32_t events) {
    return epoll_ctl(epoll, operation, fd, &(struct epoll_event){.events = events}) == 0;
}

static enum lockd_status events_start(struct lockd *lockd) {
    if (lockd->forked)
        return handle_status(lockd);
    if (lockd->epoll >= 0)
        return LOCKD_OK;
    int epoll = epoll_create1(EPOLL_CLOEXEC), timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    if (epoll < 0 || timer < 0 || !descriptor_watch(epoll, EPOLL_CTL_ADD, timer, EPOLLIN) ||
        (lockd->socket >= 0 && !descriptor_watch(epoll, EPOLL_CTL_ADD, lockd->socket, EPOLLIN))) {
        status_fail(LOCKD_SYSTEM, "cannot watch the connection: %s", strerror(errno));
        if (epoll >= 0)
            close(epoll);
        if (timer >= 0)
            close(timer);
        return LOCKD_SYSTEM;
    }
    lockd->epoll = epoll;
    lockd->timer = timer;
    lockd->due = AT_ONCE; /* Sweeps have passed over the holds until now. */
    session_begin(lockd);
    return LOCKD_OK;
}

bool events_watch_socket(struct lockd *lockd) {
    return lockd->epoll < 0 || descriptor_watch(lockd->epoll, EPOLL_CTL_ADD, lockd->socket, EPOLLIN);
}

/* Closing it would not do that while another process has a copy. */
void events_ignore_socket(struct lockd *lockd) {
    if (lockd->epoll >= 0 && lockd->socket >= 0)
        descriptor_watch(lockd->epoll, EPOLL_CTL_DEL, lockd->socket, 0);
    lockd->polls_output = false;
}

static usec timer_wanted(const struct lockd *lockd) {
    return TAILQ_EMPTY(&lockd->notices) && !lockd->broken ? link_due(lockd) : AT_ONCE;
}

/* Setting the timer also clears its having fired. */
static void timer_set(struct lockd *lockd, usec moment) {
    struct itimerspec setting = {0};
    if (moment != NEVER)
        setting.it_value = timespec_of(moment);
    timerfd_settime(lockd->timer, TFD_TIMER_ABSTIME, &setting, NULL);
    lockd->timer_set = moment;
}

/* The timer is only ever set earlier here. One that fires early costs less than a system call for each lock.
 */
void events_signal(struct lockd *lockd) {
    if (lockd->epoll < 0)
        return;
    if (timer_wanted(lockd) < lockd->timer_set)
        timer_set(lockd, timer_wanted(lockd));
    if (lockd->polls_output != (lockd->output_end > 0)) {
        lockd->polls_output = !lockd->polls_output;
        descriptor_watch(lockd->epoll, EPOLL_CTL_MOD, lockd->socket,
                         EPOLLIN | (lockd->polls_output ? EPOLLOUT : 0));
    }
}

int lockd_fd(struct lockd *lockd) {
    int entered = handle_enter(lockd);
    int fd = events_start(lockd) == LOCKD_OK ? lockd->epoll : -1;
    handle_leave(lockd, entered);
    return fd;
}

static void event_name(struct lockd_event *event, const char *name, const char *owner) {
    snprintf(event->name, sizeof event->name, "%s", name);
    snprintf(event->owner, sizeof event->owner, "%s", owner);
}

static void event_take(struct lockd *lockd, struct lockd_event *event) {
    struct notice *notice = TAILQ_FIRST(&lockd->notices);
    struct call *call = notice->call;
    const struct hold *hold = notice->hold;
    TAILQ_REMOVE(&lockd->notices, notice, link);
    notice->hold = NULL;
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
    event->status = status_of_loss(hold);
    event->reason = loss_word(hold->reason);
    event->grant.token = event->grant.tokens[0] = hold->token;
    event->grant.count = hold->count;
    event->grant.valid_ms = ms_until(hold->deadline, boot_now());
    event_name(event, hold->name, hold->owner);
}

/* LOCKD_TIMEOUT, with no sentence, if there is no event yet. */
static enum lockd_status event_try(struct lockd *lockd, struct lockd_event *event, bool *others_read) {
    int entered = handle_enter(lockd);
    enum lockd_status status = events_start(lockd);
    if (status == LOCKD_OK) {
        if (TAILQ_EMPTY(&lockd->notices) || link_due(lockd) <= boot_now())
            link_turn(lockd);
        if (!TAILQ_EMPTY(&lockd->notices))
            event_take(lockd, event);
        else
            status = lockd->broken ? handle_status(lockd) : LOCKD_TIMEOUT;
        if (lockd->timer_set != timer_wanted(lockd))
            timer_set(lockd, timer_wanted(lockd));
    }
    *others_read = lockd->reading;
    handle_leave(lockd, entered);
    return status;
}

enum lockd_status lockd_next(struct lockd *lockd, int64_t timeout_ms, struct lockd_event *event) {
    usec timeout = timeout_from_ms(timeout_ms), start = boot_now();
    for (;;) {
        bool others_read;
        enum lockd_status status = event_try(lockd, event, &others_read);
        if (status != LOCKD_TIMEOUT)
            return status;
        /* The descriptor stays readable until that thread has run. */
        if (others_read)
            sched_yield();
        usec left = timeout - (boot_now() - start);
        if (left <= 0)
            return status_fail(LOCKD_TIMEOUT, "no event has come");
        poll(&(struct pollfd){.fd = lockd->epoll, .events = POLLIN}, 1, poll_ms(left));
    }
}
