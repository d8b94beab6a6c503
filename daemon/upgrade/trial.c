/* Runs the new binary in a child, and reads its verdict. */
#include "daemon/upgrade/trial.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/core/saved.h"
#include "daemon/upgrade/state.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Longer for a daemon with millions of locks to load. */
#define PATIENCE(names) (8 * SEC + 10 * (usec)(names))

struct trial {
    const char *path;
    pid_t pid;
    int pipe;
    struct event *readable, *timeout;
    trial_handler *handler;
    void *context;
    char output[2 * CONF_ERROR_SIZE];
    size_t length;
};

static _Noreturn void child_run(struct daemon *daemon, const char *path, char *const *argv, int pipe) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    dup2(pipe, STDOUT_FILENO);
    dup2(pipe, STDERR_FILENO);
    closefrom(STDERR_FILENO + 1);
    core_set_journal(daemon->core, NULL); /* its mapping is shared with the parent */
    int state = state_save(daemon, true, clock_now());
    if (state >= 0)
        state_exec(state, TRIAL_VARIABLE, path, argv);
    dprintf(STDERR_FILENO, "cannot %s %s: %s\n", state < 0 ? "save the state for" : "run", path,
            strerror(errno));
    _exit(EXIT_FAILURE);
}

/* Returns the child's wait status. One that is already exiting keeps its own. */
static int child_end(struct trial *trial) {
    int status = 0;
    if (trial->pid > 0) {
        kill(-trial->pid, SIGKILL);
        kill(trial->pid, SIGKILL);
        waitpid(trial->pid, &status, 0);
    }
    trial->pid = -1;
    return status;
}

static void trial_judge(struct trial *trial, bool timed_out) {
    int status = child_end(trial);
    while (trial->length && trial->output[trial->length - 1] == '\n')
        trial->length--;
    trial->output[trial->length] = '\0';
    const char *last = strrchr(trial->output, '\n');
    last = last ? last + 1 : trial->output;

    char reason[sizeof trial->output];
    enum trial_verdict verdict = TRIAL_FAIL;
    if (timed_out) {
        snprintf(reason, sizeof reason, "%s did not say in time whether it can take over", trial->path);
    } else if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL) {
        snprintf(reason, sizeof reason, "%s crashed: %s", trial->path, strsignal(WTERMSIG(status)));
    } else if (WIFEXITED(status) && status && *last) {
        snprintf(reason, sizeof reason, "%s", last);
    } else if (!status && strncmp(last, TRIAL_PASSED_IF_IDLE, strlen(TRIAL_PASSED_IF_IDLE)) == 0) {
        verdict = TRIAL_PASS_IF_IDLE;
        snprintf(reason, sizeof reason, "%s", last + strlen(TRIAL_PASSED_IF_IDLE));
    } else {
        verdict = !status && strcmp(last, TRIAL_PASSED) == 0 ? TRIAL_PASS : TRIAL_FAIL;
        snprintf(reason, sizeof reason, "%s is not a lockd that can take over", trial->path);
    }
    trial->handler(trial->context, verdict, reason);
}

static void on_readable(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct trial *trial = context;
    /* Only the end matters. */
    const size_t half = sizeof trial->output / 2;
    if (trial->length == sizeof trial->output - 1) {
        memmove(trial->output, trial->output + trial->length - half, half);
        trial->length = half;
    }
    ssize_t count = read(fd, trial->output + trial->length, sizeof trial->output - 1 - trial->length);
    if (count > 0)
        trial->length += (size_t)count;
    else
        trial_judge(trial, false);
}

static void on_timeout(evutil_socket_t fd, short what, void *trial) {
    (void)fd, (void)what;
    trial_judge(trial, true);
}

struct trial *trial_start(struct daemon *daemon, const char *path, char *const *argv, trial_handler *handler,
                          void *context) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    /* The child must not run the handlers that it inherits, which would signal this process's loop. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        child_run(daemon, path, argv, ends[1]);
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return NULL;
    }
    struct trial *trial = memory_new(sizeof *trial);
    *trial = (struct trial){
        .path = path,
        .pid = pid,
        .pipe = ends[0],
        .readable = must(event_new(daemon->base, ends[0], EV_READ | EV_PERSIST, on_readable, trial)),
        .timeout = must(evtimer_new(daemon->base, on_timeout, trial)),
        .handler = handler,
        .context = context,
    };
    event_add(trial->readable, NULL);
    timer_set(trial->timeout, PATIENCE(core_counts(daemon->core).names));
    return trial;
}

void trial_free(struct trial *trial) {
    if (!trial)
        return;
    child_end(trial);
    event_free(trial->readable);
    event_free(trial->timeout);
    close(trial->pipe);
    free(trial);
}
