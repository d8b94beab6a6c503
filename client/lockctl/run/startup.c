/* Saves the state that lockctl was started in, and takes on an init's duties if it is pid 1. */
#include "client/lockctl/run/startup.h"

#include "client/lockctl/run/ipc.h"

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

bool startup_save(struct startup *startup, int argc, char **argv) {
    *startup = (struct startup){.pid = getpid(),
                                .group = getpgrp(),
                                .arguments = program_invocation_name,
                                .arguments_end = strchr(argv[argc - 1], '\0') + 1};
    sigprocmask(SIG_SETMASK, NULL, &startup->mask);
    sigaction(SIGCHLD, NULL, &startup->sigchld_action);
    sigemptyset(&startup->relayed);
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action;
        /* Signals that the caller has us ignore, as nohup does, are not for the job either. */
        if (signal_is_relayed(signal, startup->pid == 1) && sigaction(signal, NULL, &action) == 0 &&
            action.sa_handler != SIG_IGN)
            sigaddset(&startup->relayed, signal);
    }
    for (int i = 0; i < argc; i++)
        if (!(argv[i] = strdup(argv[i])))
            return false;
    return true;
}

void startup_set_title(const struct startup *startup, const char *name) {
    size_t size = (size_t)(startup->arguments_end - startup->arguments);
    memset(startup->arguments, 0, size);
    snprintf(startup->arguments, size, "%s", name);
    prctl(PR_SET_NAME, name);
}

static void exit_on_signal(int signal) {
    _exit(128 + signal);
}

void startup_act_as_init(const struct startup *startup) {
    if (startup->pid != 1)
        return;
    /* The kernel drops a signal to pid 1 that has no handler. */
    for (int signal = 1; signal < NSIG; signal++)
        if (sigismember(&startup->relayed, signal) == 1 && signal != SIGWINCH)
            sigaction(signal, &(struct sigaction){.sa_handler = exit_on_signal}, NULL);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_IGN}, NULL);
}
