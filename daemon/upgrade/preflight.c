/* Runs the new binary in a child, and reads its result. */
#include "daemon/upgrade/preflight.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/core/saved.h"
#include "daemon/upgrade/memfile.h"
#include "daemon/upgrade/state.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Longer for a daemon with millions of locks to load. */
#define TIMEOUT(names) (8 * SEC + 10 * (usec)(names))

struct preflight {
    const char *path;
    pid_t pid;
    int pipe;
    struct event *readable;
    usec deadline;
    bool output_ended;
    char output[2 * CONF_ERROR_SIZE];
    size_t length;
};

static _Noreturn void child_run(struct daemon *daemon, const char *path, char *const *argv, int pipe,
                                int settings_fd) {
    enum { SETTINGS_FD = STDERR_FILENO + 1 };
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    dup2(pipe, STDOUT_FILENO);
    dup2(pipe, STDERR_FILENO);
    dup2(settings_fd, SETTINGS_FD);
    closefrom(SETTINGS_FD + 1);
    core_set_journal(daemon->core, NULL); /* its mapping is shared with the parent */
    int state = state_save(daemon, true, clock_now());
    if (state >= 0)
        memfile_exec(path, argv, PREFLIGHT_VARIABLE, state, SETTINGS_FD);
    dprintf(STDERR_FILENO, "cannot %s %s: %s\n", state < 0 ? "save the state for" : "run", path,
            strerror(errno));
    _exit(EXIT_FAILURE);
}

/* Kills the child's group, and returns its wait status. If it was already exiting, that is not SIGKILL. */
static int child_reap(struct preflight *preflight) {
    int status = 0;
    if (preflight->pid > 0) {
        kill(-preflight->pid, SIGKILL);
        kill(preflight->pid, SIGKILL);
        waitpid(preflight->pid, &status, 0);
    }
    preflight->pid = -1;
    return status;
}

enum preflight_result preflight_poll(struct preflight *preflight, char reason[CONF_ERROR_SIZE]) {
    if (!preflight->output_ended && clock_now() < preflight->deadline)
        return PREFLIGHT_RUNNING;
    int status = child_reap(preflight);
    while (preflight->length && preflight->output[preflight->length - 1] == '\n')
        preflight->length--;
    preflight->output[preflight->length] = '\0';
    const char *last = strrchr(preflight->output, '\n');
    last = last ? last + 1 : preflight->output;

    if (!preflight->output_ended) {
        snprintf(reason, CONF_ERROR_SIZE, "%s did not say in time whether it can take over", preflight->path);
    } else if (WIFSIGNALED(status) && WTERMSIG(status) != SIGKILL) {
        snprintf(reason, CONF_ERROR_SIZE, "%s crashed: %s", preflight->path, strsignal(WTERMSIG(status)));
    } else if (WIFEXITED(status) && status && *last) {
        snprintf(reason, CONF_ERROR_SIZE, "%.*s", CONF_ERROR_SIZE - 1, last);
    } else if (!status && strncmp(last, PREFLIGHT_IF_IDLE_LINE, strlen(PREFLIGHT_IF_IDLE_LINE)) == 0) {
        snprintf(reason, CONF_ERROR_SIZE, "%s", last + strlen(PREFLIGHT_IF_IDLE_LINE));
        return PREFLIGHT_PASSED_IF_IDLE;
    } else if (!status && strcmp(last, PREFLIGHT_PASSED_LINE) == 0) {
        return PREFLIGHT_PASSED;
    } else {
        snprintf(reason, CONF_ERROR_SIZE, "%s is not a lockd that can take over", preflight->path);
    }
    return PREFLIGHT_FAILED;
}

static void on_readable(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct preflight *preflight = context;
    /* Only the last line matters. */
    const size_t half = sizeof preflight->output / 2;
    if (preflight->length == sizeof preflight->output - 1) {
        memmove(preflight->output, preflight->output + preflight->length - half, half);
        preflight->length = half;
    }
    ssize_t count =
        read(fd, preflight->output + preflight->length, sizeof preflight->output - 1 - preflight->length);
    if (count > 0)
        preflight->length += (size_t)count;
    else
        preflight->output_ended = true;
}

struct preflight *preflight_start(struct daemon *daemon, const char *path, char *const *argv,
                                  int settings_fd) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        return NULL;
    /* The child must not run the handlers that it inherits, which would signal this process's loop. */
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (pid == 0)
        child_run(daemon, path, argv, ends[1], settings_fd);
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return NULL;
    }
    struct preflight *preflight = memory_new(sizeof *preflight);
    *preflight = (struct preflight){
        .path = path,
        .pid = pid,
        .pipe = ends[0],
        .readable = must(event_new(daemon->base, ends[0], EV_READ | EV_PERSIST, on_readable, preflight)),
        .deadline = clock_now() + TIMEOUT(core_counts(daemon->core).names),
    };
    event_add(preflight->readable, NULL);
    return preflight;
}

void preflight_free(struct preflight *preflight) {
    if (!preflight)
        return;
    child_reap(preflight);
    event_free(preflight->readable);
    close(preflight->pipe);
    free(preflight);
}
