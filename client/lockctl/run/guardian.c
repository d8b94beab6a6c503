/* The guardian, which starts the job, keeps its deadline and ends its tree.
 *
 * It prints nothing while the job lives, since a full pipe or a paused terminal would block it. */
#include "client/lockctl/run/guardian.h"

#include "client/lib/clock.h"
#include "client/lib/private.h"
#include "client/lockctl/lockctl.h"
#include "client/lockctl/run/dependents.h"
#include "client/lockctl/run/environment.h"
#include "client/lockctl/run/ipc.h"
#include "client/lockctl/run/process_tree.h"
#include "client/lockctl/run/signal_probe.h"
#include "client/lockctl/run/signal_relay.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

enum { RUNNING = -1, EXIT_CANNOT_RUN = 126, EXIT_NOT_FOUND = 127 };
#define WAKEUP_PERIOD_MIN (10 * MSEC)
/* A dependent need not be the guardian's child, so its end may bring no SIGCHLD. */
#define DEPENDENTS_POLL (100 * MSEC)

struct guardian {
    struct lockd *lockd;
    const struct job *job;
    const struct startup *startup;
    int signals; /* a signalfd */
    bool connected;
    struct fd_store fd_store;
    struct signal_relay relay;
    struct dependents dependents;
    pid_t child; /* the job */
    int status;  /* the job's wait status, or RUNNING */
    usec max_hold_at, term_at, kill_at;
    bool terminated;       /* TERM has been sent */
    char stop_reason[640]; /* why the guardian stopped the job, or "" */
};

/* Starting */

/* A steady SIGCONT wakes the guardian even if it was stopped together with lockctl, and after a suspend. */
static bool wakeup_timer_start(usec valid) {
    timer_t timer;
    usec period = valid / 30 > WAKEUP_PERIOD_MIN ? valid / 30 : WAKEUP_PERIOD_MIN;
    struct timespec interval = timespec_of(period);
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    return timer_create(CLOCK_BOOTTIME, &event, &timer) == 0 &&
           timer_settime(timer, 0, &(struct itimerspec){interval, interval}, NULL) == 0;
}

static bool guardian_prepare(struct guardian *guardian) {
    sigset_t awaited;
    sigemptyset(&awaited);
    sigaddset(&awaited, SIGCHLD);
    sigaddset(&awaited, SIGCONT);
    sigaddset(&awaited, SIGNAL_RELAY);
    sigaddset(&awaited, SIGNAL_HELD);
    guardian->signals = signalfd(-1, &awaited, SFD_CLOEXEC | SFD_NONBLOCK);
    /* Under another name it survives `pkill -9 -f lockctl`, and can clean up. And the signal probe, which
     * shares its command line, gets no signal that was aimed at lockctl alone. */
    startup_set_title(guardian->startup, GUARDIAN_NAME);
    return guardian->signals >= 0 && lockd_fd(guardian->lockd) >= 0 &&
           prctl(PR_SET_CHILD_SUBREAPER, 1) == 0 && prctl(PR_SET_PDEATHSIG, SIGCONT) == 0 &&
           wakeup_timer_start(guardian->job->grant.valid_ms * MSEC) &&
           fd_store_attach(&guardian->fd_store, guardian->lockd) && environment_export(guardian->job);
}

/* Runs in the job's process. The command starts once the guardian has closed the pipe `gate`. */
static _Noreturn void job_exec(const struct guardian *guardian, pid_t parent, const int gate[2]) {
    char **argv = guardian->job->argv, byte;
    /* With lockctl and the guardian both dead, nothing would stop the job if the lock were lost. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    close(gate[1]);
    if (read(gate[0], &byte, 1) != 0 || getppid() != parent)
        _exit(EX_TEMPFAIL);
    close(gate[0]);
    if (!guardian->job->hide_fd_store && !fd_store_inherit(&guardian->fd_store)) {
        cli_say("cannot guard the job: %s", strerror(errno));
        _exit(EX_OSERR);
    }
    sigaction(SIGCHLD, &guardian->startup->sigchld_action, NULL);
    sigprocmask(SIG_SETMASK, &guardian->startup->mask, NULL);
    execvp(argv[0], argv);
    int error = errno;
    cli_say("cannot run %s: %s", argv[0], strerror(error));
    _exit(error == ENOENT || error == ENOTDIR ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN);
}

static bool job_start(struct guardian *guardian) {
    int gate[2];
    pid_t self = getpid();
    if (pipe2(gate, O_CLOEXEC) < 0 || (guardian->child = fork()) < 0)
        return false;
    if (guardian->child == 0)
        job_exec(guardian, self, gate);
    /* The probe starts after the job's process, so that it gets no signal that the job misses. */
    guardian->relay.probe = signal_probe_start();
    /* A new session keeps signals to the job's group from the guardian. A group of its own in the same
     * session would not do: the job's end could then orphan that group anew, which makes the kernel hang up
     * on it. */
    setsid();
    close(gate[0]);
    close(gate[1]);
    if (guardian->job->max_hold != NEVER)
        guardian->max_hold_at = boot_now() + guardian->job->max_hold;
    return true;
}

/* Stopping */

static bool stop_planned(const struct guardian *guardian) {
    return guardian->kill_at != NEVER;
}

/* TERM at `term_at`, and KILL after `allowed` or --kill-after, whichever is sooner. Never delays either. */
static void stop_plan(struct guardian *guardian, usec term_at, usec allowed) {
    guardian->term_at = usec_min(guardian->term_at, term_at);
    guardian->kill_at = usec_min(guardian->kill_at, term_at + usec_min(allowed, guardian->job->kill_after));
}

static void job_stop(struct guardian *guardian, usec allowed, const char *stop_reason) {
    stop_plan(guardian, boot_now(), allowed);
    if (!*guardian->stop_reason)
        snprintf(guardian->stop_reason, sizeof guardian->stop_reason, "%s", stop_reason);
}

static void job_terminate(struct guardian *guardian) {
    guardian->terminated = true;
    if (*guardian->stop_reason)
        process_tree_terminate(NO_PROCESS_GROUP);
    else
        signal_relay_terminate_rest(&guardian->relay);
    signal_probe_clear(guardian->relay.probe, SIGTERM);
}

/* Watching */

static void signals_read(struct guardian *guardian) {
    struct signalfd_siginfo signals[16];
    ssize_t size = read(guardian->signals, signals, sizeof signals);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *signals; i++) {
        int signal = (int)signals[i].ssi_signo, value = signals[i].ssi_int;
        pid_t sender = (pid_t)signals[i].ssi_pid;
        if (signal == SIGNAL_RELAY && sender == guardian->startup->pid)
            signal_relay_add(&guardian->relay, value, boot_now());
        else if (signal == SIGNAL_HELD)
            dependents_answer(&guardian->dependents, guardian->job, sender, value);
    }
}

/* Stops the job if the lock is lost, or lockctl has died. */
static void stop_if_unsafe(struct guardian *guardian) {
    struct lockd_event event;
    enum lockd_status status;
    /* The last third of the time left is for KILL to take effect. */
    while ((status = lockd_next(guardian->lockd, 0, &event)) == LOCKD_OK)
        job_stop(guardian, event.grant.valid_ms * MSEC * 2 / 3, lockd_error());
    guardian->connected = status == LOCKD_TIMEOUT;
    if (getppid() != guardian->startup->pid)
        job_stop(guardian, 0, "lockctl was killed");
}

static void events_await(struct guardian *guardian, usec until) {
    struct pollfd polled[] = {{.fd = guardian->signals, .events = POLLIN},
                              {.fd = guardian->connected ? lockd_fd(guardian->lockd) : -1, .events = POLLIN}};
    poll(polled, 2, poll_ms(until - boot_now()));
    signals_read(guardian);
    stop_if_unsafe(guardian);
}

static usec wakeup_next(const struct guardian *guardian, usec now) {
    if (stop_planned(guardian))
        return guardian->terminated ? guardian->kill_at : usec_min(guardian->term_at, guardian->kill_at);
    return usec_min(guardian->max_hold_at, guardian->status == RUNNING ? NEVER : now + DEPENDENTS_POLL);
}

/* Returns once the lock may be released. */
static void job_watch(struct guardian *guardian) {
    while (process_tree_reap(guardian->child, &guardian->status)) {
        usec now = boot_now();
        bool ended = guardian->status != RUNNING;
        if (ended && !stop_planned(guardian)) {
            /* Leftover processes are stopped if the job was interrupted. Otherwise they are meant to stay. */
            if (WIFSIGNALED(guardian->status) || signal_relay_end_requested(&guardian->relay))
                stop_plan(guardian, now + RELAY_DELAY, NEVER);
            else if (!dependents_remain(&guardian->dependents))
                return;
        }
        if (guardian->max_hold_at <= now && !stop_planned(guardian))
            job_stop(guardian, NEVER, "--max-hold was reached");

        if (guardian->kill_at <= boot_now()) {
            process_tree_kill(guardian->child, &guardian->status);
            return;
        }
        if (guardian->term_at <= boot_now() && !guardian->terminated)
            job_terminate(guardian);
        usec relay_at = signal_relay_deliver(&guardian->relay, ended ? 0 : guardian->child, now);
        events_await(guardian, usec_min(relay_at, wakeup_next(guardian, now)));
    }
}

static int job_run(struct guardian *guardian) {
    if (!guardian_prepare(guardian)) {
        cli_say("cannot guard the job: %s", strerror(errno));
        return EX_OSERR;
    }
    stop_if_unsafe(guardian);
    if (*guardian->stop_reason)
        return EX_TEMPFAIL;
    if (!job_start(guardian)) {
        cli_say("cannot start the job: %s", strerror(errno));
        return EX_OSERR;
    }
    job_watch(guardian);
    if (*guardian->stop_reason)
        return EX_TEMPFAIL;
    return WIFSIGNALED(guardian->status) ? 128 + WTERMSIG(guardian->status) : WEXITSTATUS(guardian->status);
}

int guardian_main(struct lockd *lockd, const struct job *job, const struct startup *startup,
                  struct fd_store fd_store) {
    struct guardian guardian = {.lockd = lockd,
                                .job = job,
                                .startup = startup,
                                .fd_store = fd_store,
                                .relay = {.startup = startup},
                                .status = RUNNING,
                                .max_hold_at = NEVER,
                                .term_at = NEVER,
                                .kill_at = NEVER};
    int code = job_run(&guardian);
    free(guardian.dependents.pids);
    fd_store_detach(&guardian.fd_store);
    signal_probe_kill(guardian.relay.probe);

    struct lockd_options release = job->lock;
    release.waive_keep = guardian.child <= 0 || (job->free_on_failure && code != 0);
    private_set_job_exit(lockd, code);
    bool lost = lockd_unlock(lockd, job->names[0], &release) == LOCKD_LOST;
    signal_probe_reap(guardian.relay.probe);
    if (*guardian.stop_reason) {
        cli_say("%s %s: %s", guardian.child > 0 ? "stopped" : "did not start", job->argv[0],
                guardian.stop_reason);
    } else if (lost) {
        cli_say("the lock %s was lost by the time %s ended", job->names[0], job->argv[0]);
        return EX_TEMPFAIL;
    }
    return code;
}
