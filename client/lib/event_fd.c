/* The descriptor of lockd_fd(): an epoll of the socket and a timer. */
#include "client/lib/event_fd.h"

#include "client/lib/descriptor.h"
#include "client/lib/status.h"
#include "client/lib/timeouts.h"

#include <errno.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

/* A moment long past. 0 would disarm the timer. */
#define AT_ONCE 1

static bool descriptor_watch(int epoll, int operation, int fd, uint32_t events) {
    return epoll_ctl(epoll, operation, fd, &(struct epoll_event){.events = events}) == 0;
}

enum lockd_status event_fd_open(struct lockd *lockd) {
    int epoll = epoll_create1(EPOLL_CLOEXEC), timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    if (epoll < 0 || timer < 0 || !descriptor_watch(epoll, EPOLL_CTL_ADD, timer, EPOLLIN) ||
        (lockd->socket >= 0 && !descriptor_watch(epoll, EPOLL_CTL_ADD, lockd->socket, EPOLLIN))) {
        status_fail(LOCKD_SYSTEM, "cannot watch the connection: %s", strerror(errno));
        descriptor_close(&epoll);
        descriptor_close(&timer);
        return LOCKD_SYSTEM;
    }
    lockd->epoll = epoll;
    lockd->timer = timer;
    lockd->due = AT_ONCE; /* Sweeps have skipped the holds until now. */
    return LOCKD_OK;
}

bool event_fd_add_socket(struct lockd *lockd) {
    return lockd->epoll < 0 || descriptor_watch(lockd->epoll, EPOLL_CTL_ADD, lockd->socket, EPOLLIN);
}

/* Closing the socket would not remove it while another process has a copy. */
void event_fd_remove_socket(struct lockd *lockd) {
    if (lockd->epoll >= 0 && lockd->socket >= 0)
        descriptor_watch(lockd->epoll, EPOLL_CTL_DEL, lockd->socket, 0);
    lockd->polls_output = false;
}

static usec timer_wanted(const struct lockd *lockd) {
    return TAILQ_EMPTY(&lockd->events) && !lockd->broken ? timeouts_next(lockd) : AT_ONCE;
}

/* Setting the timer also clears its having fired. */
static void timer_arm(struct lockd *lockd, usec moment) {
    struct itimerspec setting = {0};
    if (moment != NEVER)
        setting.it_value = timespec_of(moment);
    timerfd_settime(lockd->timer, TFD_TIMER_ABSTIME, &setting, NULL);
    lockd->timer_at = moment;
}

/* Only ever moves the timer earlier: one that fires early costs less than a system call for each lock. */
void event_fd_update(struct lockd *lockd) {
    if (lockd->epoll < 0)
        return;
    if (timer_wanted(lockd) < lockd->timer_at)
        timer_arm(lockd, timer_wanted(lockd));
    if (lockd->polls_output != (lockd->output.length > 0)) {
        lockd->polls_output = !lockd->polls_output;
        descriptor_watch(lockd->epoll, EPOLL_CTL_MOD, lockd->socket,
                         EPOLLIN | (lockd->polls_output ? EPOLLOUT : 0));
    }
}

void event_fd_rearm(struct lockd *lockd) {
    if (lockd->timer_at != timer_wanted(lockd))
        timer_arm(lockd, timer_wanted(lockd));
}
