/* `lockctl run`: the process that the caller started, once it has the lock.
 *
 *     lockctl ── guardian ── job ── ...
 *
 * The job stays in lockctl's process group, so the terminal and the shell treat it as they would without us.
 * Both lockctl and the guardian keep the connection open, and whichever outlives the other kills the job's
 * tree before it lets go. */
#include "client/lockctl/guardian.h"
#include "client/lockctl/tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Signals that the caller has us ignore, as nohup does, are not for the job either. */
static sigset_t signals_awaited(void) {
    static const int relayed[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    for (size_t i = 0; i < sizeof relayed / sizeof *relayed; i++) {
        struct sigaction action;
        if (sigaction(relayed[i], NULL, &action) == 0 && action.sa_handler != SIG_IGN)
            sigaddset(&set, relayed[i]);
    }
    return set;
}

static bool session_led(void) {
    return getsid(0) == getpid();
}

/* A hang-up reaches only the session's leader, and an alarm only the process that set it. */
static bool signal_reached_group(const siginfo_t *info) {
    return info->si_code == SI_KERNEL && info->si_signo != SIGALRM &&
           !(info->si_signo == SIGHUP && session_led());
}

/* Relays signals until the guardian has ended, and returns its wait status. */
static int guardian_await(pid_t guardian, const sigset_t *awaited, bool *interrupted) {
    for (;;) {
        siginfo_t info;
        int status, signal = sigwaitinfo(awaited, &info);
        if (signal > 0 && signal != SIGCHLD) {
            bool to_group = signal_reached_group(&info);
            *interrupted = *interrupted || (signal == SIGINT && to_group);
            sigqueue(guardian, SIGNAL_RELAY, (union sigval){.sival_int = to_group ? -signal : signal});
        } else if (waitpid(guardian, &status, WNOHANG | WUNTRACED) == guardian) {
            if (!WIFSTOPPED(status))
                return status;
            kill(guardian, SIGCONT);
        }
    }
}

int job_supervise(struct lockd *lockd, const struct job *job) {
    if (!tree_adopt()) {
        cli_say("cannot follow the job's processes: /proc is not mounted for this pid namespace");
        return EX_OSERR;
    }
    struct origin origin = {.pid = getpid(), .group = getpgrp()};
    sigset_t all, awaited = signals_awaited(), blocked;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &origin.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &origin.on_child);

    pid_t guardian = lockd_fork(lockd);
    if (guardian == 0)
        _exit(guardian_main(lockd, job, &origin));
    if (guardian < 0) {
        cli_say("cannot fork: %s", strerror(errno));
        return EX_OSERR;
    }
    sigorset(&blocked, &origin.mask, &awaited);
    sigprocmask(SIG_SETMASK, &blocked, NULL);

    bool interrupted = false;
    int status = guardian_await(guardian, &awaited, &interrupted);
    if (WIFSIGNALED(status)) {
        int signal = WTERMSIG(status);
        tree_kill(0, &status);
        cli_say("stopped the job under %s: its guardian was killed by signal %d", job->names[0], signal);
        return EX_TEMPFAIL;
    }
    /* A shell leaves its loop or script on Ctrl-C only if the command itself dies of the signal. */
    if (interrupted && WEXITSTATUS(status) == 128 + SIGINT && !session_led()) {
        raise(SIGINT);
        sigdelset(&blocked, SIGINT);
        sigprocmask(SIG_SETMASK, &blocked, NULL);
    }
    return WEXITSTATUS(status);
}
