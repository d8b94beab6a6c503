/* `lockctl run`: the guardian, which starts the job, keeps its deadline and ends its tree.
 *
 * It prints nothing while the job lives, since a full pipe or a paused terminal would block it. */
#include "client/lockctl/guardian.h"

#include "client/lib/clock.h"
#include "client/lockctl/tree.h"

#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RUNNING = -1, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };
#define HEARTBEAT_MIN (10 * MSEC)

struct guardian {
    struct lockd *lockd;
    const struct job *job;
    const struct origin *origin;
    struct pollfd polled[2]; /* signals, and the connection */
    pid_t child;
    int status;     /* the job's wait status, or RUNNING */
    bool signalled; /* the job was asked to end */
    bool terminated;
    usec stop_at, kill_at;
    char why[640]; /* the job was stopped, or "" */
};

static _Noreturn void job_exec(const struct guardian *guardian, pid_t parent) {
    char **argv = guardian->job->argv;
    /* The last resort, for when lockctl and the guardian are killed together. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(EX_TEMPFAIL);
    sigaction(SIGCHLD, &guardian->origin->on_child, NULL);
    sigprocmask(SIG_SETMASK, &guardian->origin->mask, NULL);
    execvp(argv[0], argv);
    int error = errno;
    cli_say("cannot run %s: %s", argv[0], strerror(error));
    _exit(error == ENOENT || error == ENOTDIR ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

/* A steady SIGCONT wakes the guardian even if it was stopped together with lockctl, and after a suspend. */
static bool heartbeat_start(usec valid) {
    timer_t timer;
    usec period = valid / 30 > HEARTBEAT_MIN ? valid / 30 : HEARTBEAT_MIN;
    struct timespec interval = timespec_of(period);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    return timer_create(CLOCK_BOOTTIME, &event, &timer) == 0 &&
           timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL) == 0;
}

static bool guardian_prepare(struct guardian *guardian) {
    sigset_t heard;
    sigemptyset(&heard);
    sigaddset(&heard, SIGCHLD);
    sigaddset(&heard, SIGCONT);
    sigaddset(&heard, SIGNAL_RELAY);
    guardian->polled[0] = (struct pollfd){signalfd(-1, &heard, SFD_CLOEXEC | SFD_NONBLOCK), POLLIN, 0};
    guardian->polled[1] = (struct pollfd){lockd_fd(guardian->lockd), POLLIN, 0};
    /* Under another name, `killall -9 lockctl` leaves it to clean up. */
    prctl(PR_SET_NAME, "lock-guardian");
    return guardian->polled[0].fd >= 0 && guardian->polled[1].fd >= 0 &&
           prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && prctl(PR_SET_PDEATHSIG, SIGCONT) == 0 &&
           heartbeat_start(guardian->job->grant.valid_ms * MSEC) && job_export(guardian->job);
}

/* TERM now, and KILL after `allowed` or --kill-after, whichever is sooner. May only bring KILL forward. */
static void job_stop(struct guardian *guardian, usec allowed, const char *why) {
    usec now = boot_now();
    guardian->stop_at = now;
    guardian->kill_at = usec_min(guardian->kill_at, now + usec_min(allowed, guardian->job->kill_after));
    if (!*guardian->why)
        snprintf(guardian->why, sizeof guardian->why, "%s", why);
}

static void signal_relay(struct guardian *guardian, int value) {
    int signal = value < 0 ? -value : value;
    if (signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGTERM)
        guardian->signalled = true;
    if (guardian->status == RUNNING && (value > 0 || getpgid(guardian->child) != guardian->origin->group))
        kill(guardian->child, signal);
}

static void signals_hear(struct guardian *guardian) {
    struct signalfd_siginfo signals[16];
    ssize_t size = read(guardian->polled[0].fd, signals, sizeof signals);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *signals; i++)
        if ((int)signals[i].ssi_signo == SIGNAL_RELAY && (pid_t)signals[i].ssi_pid == guardian->origin->pid)
            signal_relay(guardian, signals[i].ssi_int);
}

static void dangers_hear(struct guardian *guardian) {
    struct lockd_event event;
    enum lockd_status status;
    /* The last third of the time left is for KILL to take effect. */
    while ((status = lockd_next(guardian->lockd, 0, &event)) == LOCKD_OK)
        job_stop(guardian, event.grant.valid_ms * MSEC * 2 / 3, lockd_error());
    if (status != LOCKD_TIMEOUT)
        guardian->polled[1].fd = -1;
    if (getppid() != guardian->origin->pid)
        job_stop(guardian, 0, "lockctl was killed");
}

/* Returns once the lock may be released. */
static void job_watch(struct guardian *guardian) {
    for (;;) {
        usec left = (guardian->terminated ? guardian->kill_at : guardian->stop_at) - boot_now();
        poll(guardian->polled, 2, poll_ms(left));
        signals_hear(guardian);
        dangers_hear(guardian);
        if (!tree_reap(guardian->child, &guardian->status))
            return;

        if (guardian->status == RUNNING) {
            if (guardian->stop_at <= boot_now())
                job_stop(guardian, NEVER, "--max-hold was reached");
        } else if (guardian->signalled || WIFSIGNALED(guardian->status)) {
            job_stop(guardian, NEVER, ""); /* It was cut short, so what it leaves behind is still at work. */
        } else if (guardian->kill_at == NEVER) {
            return; /* It finished, so what it leaves behind is meant to stay. */
        }

        if (guardian->kill_at <= boot_now()) {
            tree_kill(guardian->child, &guardian->status);
            return;
        }
        if (guardian->kill_at != NEVER && !guardian->terminated) {
            guardian->terminated = true;
            tree_terminate();
        }
    }
}

static int job_run(struct guardian *guardian) {
    const struct job *job = guardian->job;
    if (!guardian_prepare(guardian)) {
        cli_say("cannot guard the job: %s", strerror(errno));
        return EX_OSERR;
    }
    dangers_hear(guardian);
    if (*guardian->why)
        return EX_TEMPFAIL;
    pid_t self = getpid();
    guardian->child = fork();
    if (guardian->child == 0)
        job_exec(guardian, self);
    if (guardian->child < 0) {
        cli_say("cannot fork: %s", strerror(errno));
        return EX_OSERR;
    }
    /* Out of reach of signals to the job's group. A group of its own in the same session would not do: the
     * job's end could then orphan that group anew, which makes the kernel hang up on it. */
    setsid();
    guardian->stop_at = job->max_hold == NEVER ? NEVER : boot_now() + job->max_hold;
    job_watch(guardian);
    if (*guardian->why)
        return EX_TEMPFAIL;
    return WIFSIGNALED(guardian->status) ? 128 + WTERMSIG(guardian->status) : WEXITSTATUS(guardian->status);
}

int guardian_main(struct lockd *lockd, const struct job *job, const struct origin *origin) {
    struct guardian guardian = {
        .lockd = lockd, .job = job, .origin = origin, .status = RUNNING, .stop_at = NEVER, .kill_at = NEVER};
    int code = job_run(&guardian);

    struct lockd_options release = job->lock;
    release.waive_keep = guardian.child <= 0 || (job->free_on_failure && code != 0);
    bool lost = lockd_unlock(lockd, job->names[0], &release) == LOCKD_LOST;
    if (*guardian.why) {
        cli_say("%s %s: %s", guardian.child > 0 ? "stopped" : "did not start", job->argv[0], guardian.why);
    } else if (lost) {
        cli_say("the lock %s was lost by the time %s ended", job->names[0], job->argv[0]);
        return EX_TEMPFAIL;
    }
    return code;
}
