/* A process that shows which signals were sent to more than lockctl alone. */
#include "client/lockctl/run/signal_probe.h"

#include "client/lockctl/run/ipc.h"
#include "client/lockctl/run/process.h"

#include <sched.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

/* The probe shares its parent's memory, which makes it far cheaper to start and end than a fork. That
 * includes errno and the sanitizer's state, so its code makes no call that can fail, and is not checked. */
#define RUNS_IN_PROBE __attribute__((no_sanitize_address))

struct probe_args {
    pid_t parent;
    int requests; /* a signalfd, which gives each process its own signals */
};

RUNS_IN_PROBE void signal_discard(int signal) {
    sigset_t wanted, pending;
    sigemptyset(&wanted);
    sigaddset(&wanted, signal);
    while (sigpending(&pending) == 0 && sigismember(&pending, signal))
        sigwaitinfo(&wanted, NULL);
}

RUNS_IN_PROBE static int probe_main(void *context) {
    const struct probe_args *args = context;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_NAME, "signal-probe");
    struct signalfd_siginfo request;
    while (getppid() == args->parent && read(args->requests, &request, sizeof request) > 0)
        if ((pid_t)request.ssi_pid == args->parent)
            signal_discard(request.ssi_int);
    return 0;
}

pid_t signal_probe_start(void) {
    static _Alignas(16) char stack[64 * 1024];
    static struct probe_args args;
    sigset_t requests;
    sigemptyset(&requests);
    sigaddset(&requests, SIGNAL_RELAY);
    args = (struct probe_args){getpid(), signalfd(-1, &requests, SFD_CLOEXEC)};
    /* A child with no exit signal is hidden from wait(). With shared descriptors it keeps none open that the
     * parent closes. */
    return args.requests < 0 ? -1 : clone(probe_main, stack + sizeof stack, CLONE_VM | CLONE_FILES, &args);
}

bool signal_probe_has_pending(pid_t probe, int signal) {
    return probe > 0 && process_is_running(probe) && process_has_pending(probe, signal);
}

void signal_probe_clear(pid_t probe, int signal) {
    if (probe <= 0)
        return;
    sigqueue(probe, SIGNAL_RELAY, (union sigval){.sival_int = signal});
    kill(probe, SIGCONT); /* It may have been stopped with the job's group. */
}

void signal_probe_kill(pid_t probe) {
    if (probe > 0)
        kill(probe, SIGKILL);
}

void signal_probe_reap(pid_t probe) {
    if (probe > 0)
        waitpid(probe, NULL, __WALL);
}
