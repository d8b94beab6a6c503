/* The process that the caller started, once it has the lock.
 *
 *     lockctl ── guardian ─┬─ job ── ...
 *                          └─ signal probe
 *
 * The job stays in lockctl's process group, so the terminal and the shell treat it as they would without us.
 * Both lockctl and the guardian keep the connection open, and whichever outlives the other kills the job's
 * tree before it lets go. If both die, the job's copy of the fd store keeps it open. */
#include "client/lockctl/run/supervise.h"

#include "client/lockctl/lockctl.h"
#include "client/lockctl/run/guardian.h"
#include "client/lockctl/run/ipc.h"
#include "client/lockctl/run/process_tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

/* Collects every child that has ended, since as pid 1 lockctl inherits all orphans. True, with its wait
 * status, if the guardian is among them. */
static bool children_reap(pid_t guardian, int *guardian_status) {
    int status;
    for (pid_t child; (child = waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
        if (child == guardian && WIFSTOPPED(status)) {
            kill(guardian, SIGCONT);
        } else if (child == guardian) {
            *guardian_status = status;
            return true;
        }
    }
    return false;
}

/* Reports signals to the guardian until it has ended, and returns its wait status. */
static int guardian_await(pid_t guardian, const sigset_t *awaited, bool *ctrl_c) {
    int status;
    while (!children_reap(guardian, &status)) {
        siginfo_t info;
        int signal = sigwaitinfo(awaited, &info);
        if (signal > 0 && signal != SIGCHLD) {
            *ctrl_c = *ctrl_c || (signal == SIGINT && info.si_code == SI_KERNEL);
            sigqueue(guardian, SIGNAL_RELAY, (union sigval){.sival_int = signal});
        }
    }
    return status;
}

int job_supervise(struct lockd *lockd, const struct job *job, const struct startup *startup) {
    if (!process_tree_adopt_orphans()) {
        cli_say("cannot follow the job's processes: /proc is not mounted for this pid namespace");
        return EX_OSERR;
    }
    struct fd_store fd_store;
    if (!fd_store_open(&fd_store)) {
        cli_say("cannot guard the job: %s", strerror(errno));
        return EX_OSERR;
    }
    sigset_t blocked, awaited = startup->relayed;
    sigaddset(&awaited, SIGCHLD);
    sigfillset(&blocked);
    sigprocmask(SIG_SETMASK, &blocked, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);

    pid_t guardian = lockd_fork(lockd);
    if (guardian == 0)
        _exit(guardian_main(lockd, job, startup, fd_store));
    if (guardian < 0) {
        cli_say("cannot fork: %s", strerror(errno));
        return EX_OSERR;
    }
    sigorset(&blocked, &startup->mask, &awaited);
    sigprocmask(SIG_SETMASK, &blocked, NULL);

    bool ctrl_c = false;
    int status = guardian_await(guardian, &awaited, &ctrl_c);
    if (WIFSIGNALED(status)) {
        int signal = WTERMSIG(status);
        process_tree_kill(0, &status);
        cli_say("stopped the job under %s: its guardian was killed by signal %d", job->names[0], signal);
        return EX_TEMPFAIL;
    }
    /* A shell leaves its loop or script on Ctrl-C only if the command itself dies of the signal. */
    if (ctrl_c && WEXITSTATUS(status) == 128 + SIGINT && getsid(0) != getpid()) {
        raise(SIGINT);
        sigdelset(&blocked, SIGINT);
        sigprocmask(SIG_SETMASK, &blocked, NULL);
    }
    return WEXITSTATUS(status);
}
