/* `lockctl run`: notes how it was started, and takes on an init's duties if that was as pid 1. */
#include "client/lockctl/origin.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool signal_is_relayed(int signal, bool init) {
    switch (signal) {
    case SIGHUP:
    case SIGINT:
    case SIGQUIT:
    case SIGTERM:
    case SIGUSR1:
    case SIGUSR2:
    case SIGALRM:
        return true;
    /* A container's manager can signal only pid 1, and some images are stopped with these. */
    case SIGWINCH:
    case SIGPWR:
    case SIGABRT:
        return init;
    default:
        return init && signal >= SIGRTMIN && signal != SIGNAL_RELAY && signal != SIGNAL_HELD;
    }
}

bool origin_read(struct origin *origin, int argc, char **argv) {
    *origin = (struct origin){.pid = getpid(),
                              .group = getpgrp(),
                              .arguments = program_invocation_name,
                              .arguments_end = strchr(argv[argc - 1], '\0') + 1};
    sigprocmask(SIG_SETMASK, NULL, &origin->mask);
    sigaction(SIGCHLD, NULL, &origin->on_child);
    sigemptyset(&origin->relayed);
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action;
        /* Signals that the caller has us ignore, as nohup does, are not for the job either. */
        if (signal_is_relayed(signal, origin->pid == 1) && sigaction(signal, NULL, &action) == 0 &&
            action.sa_handler != SIG_IGN)
            sigaddset(&origin->relayed, signal);
    }
    for (int i = 0; i < argc; i++)
        if (!(argv[i] = strdup(argv[i])))
            return false;
    return true;
}

void origin_rename(const struct origin *origin, const char *name) {
    size_t size = (size_t)(origin->arguments_end - origin->arguments);
    memset(origin->arguments, 0, size);
    snprintf(origin->arguments, size, "%s", name);
    prctl(PR_SET_NAME, name);
}

static void signal_exit(int signal) {
    _exit(128 + signal);
}

void origin_wait_as_init(const struct origin *origin) {
    if (origin->pid != 1)
        return;
    /* The kernel drops a signal to pid 1 that has no handler. */
    for (int signal = 1; signal < NSIG; signal++)
        if (sigismember(&origin->relayed, signal) == 1 && signal != SIGWINCH)
            sigaction(signal, &(struct sigaction){.sa_handler = signal_exit}, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}
