/* Child processes, and what /proc says about them. */
#include "tests/support/child.h"

#include "tests/support/janitor.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

struct child *child_fork(void) {
    janitor_folder();
    fflush(NULL);
    pid_t parent = getpid(), pid = fork();
    if (pid < 0)
        rig_fail("cannot fork: %s", strerror(errno));
    if (pid == 0) {
        setsid();
        if (getppid() != parent)
            _exit(1); /* the janitor may have swept before our session existed */
        return NULL;
    }
    janitor_adopt(pid);
    struct child *child = rig_alloc(sizeof *child);
    *child = (struct child){pid, "/dev/null", "/dev/null"};
    return child;
}

static void redirect(int target, const char *path, int flags) {
    int fd = open(path, flags, 0644);
    if (fd < 0 || dup2(fd, target) < 0)
        _exit(126);
}

/* A test runner started in the background passes on ignored signals, which programs would inherit. */
static void reset_signals(void) {
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
}

struct child *child_spawn(const char *const *argv, const struct child_options *options) {
    struct child_options given = options ? *options : (struct child_options){0};
    const char *folder = scratch_folder("child");
    const char *in = text("%s/in", folder), *out = text("%s/out", folder), *err = text("%s/err", folder);
    file_write(in, given.input ? given.input : "");
    /* The exec family does not write to its strings, though their type allows it. */
    union {
        const char *const *given;
        char *const *writable;
    } arguments = {argv}, env = {given.env};

    struct child *child = child_fork();
    if (child) {
        child->out_path = out;
        child->err_path = err;
        return child;
    }
    redirect(STDIN_FILENO, in, O_RDONLY);
    redirect(STDOUT_FILENO, out, O_WRONLY | O_CREAT | O_APPEND);
    redirect(STDERR_FILENO, err, O_WRONLY | O_CREAT | O_APPEND);
    closefrom(STDERR_FILENO + 1);
    reset_signals();
    for (char *const *setting = env.writable; setting && *setting; setting++)
        putenv(*setting);
    execvp(argv[0], arguments.writable);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", argv[0], strerror(errno));
    _exit(127);
}

/* -1 while it runs. It stays a zombie, which keeps its pid ours to signal. */
static int peek_status(const struct child *child) {
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT))
        rig_fail("process %d is not our child", child->pid);
    if (!info.si_pid)
        return -1;
    return info.si_code == CLD_EXITED ? info.si_status : 128 + info.si_status;
}

bool child_running(const struct child *child) {
    return peek_status(child) < 0;
}

void child_signal(const struct child *child, int signal) {
    if (kill(child->pid, signal))
        rig_fail("cannot signal process %d: %s", child->pid, strerror(errno));
    if (signal == SIGSTOP)
        WAIT_UNTIL(process_state(child->pid) == 'T' || !process_alive(child->pid));
    if (signal == SIGKILL)
        child_wait(child);
}

int child_wait(const struct child *child) {
    for (usec deadline = rig_now() + PATIENCE; child_running(child); rig_sleep(2 * MSEC))
        if (rig_now() > deadline)
            rig_fail("process %d does not end; its stderr:\n%s", child->pid, child_err(child));
    return peek_status(child);
}

struct outcome child_finish(const struct child *child) {
    int status = child_wait(child);
    struct outcome outcome = {status, child_out(child), child_err(child)};
    if (strstr(outcome.err, "Sanitizer") || strstr(outcome.err, "runtime error:"))
        rig_fail("a sanitizer reported on process %d:\n%s", child->pid, outcome.err);
    return outcome;
}

const char *child_out(const struct child *child) {
    return file_read(child->out_path);
}

const char *child_err(const struct child *child) {
    return file_read(child->err_path);
}

void child_discard(struct child *child) {
    kill(child->pid, SIGKILL);
    janitor_forget(child->pid);
    waitpid(child->pid, NULL, 0);
}

/* Copies what follows "key:" in /proc/PID/status, or "". */
static void read_status(pid_t pid, const char *key, char value[static 64]) {
    char line[256];
    snprintf(line, sizeof line, "/proc/%d/status", pid);
    FILE *file = fopen(line, "re");
    value[0] = '\0';
    if (!file)
        return;
    for (size_t length = strlen(key); fgets(line, sizeof line, file);)
        if (!strncmp(line, key, length) && line[length] == ':')
            sscanf(line + length + 1, "%63s", value);
    fclose(file);
}

char process_state(pid_t pid) {
    char value[64];
    read_status(pid, "State", value);
    return value[0];
}

bool process_alive(pid_t pid) {
    char state = process_state(pid);
    return state && state != 'Z' && state != 'X';
}

int64_t process_status(pid_t pid, const char *key) {
    char value[64];
    read_status(pid, key, value);
    if (!value[0])
        rig_fail("process %d has no %s", pid, key);
    return strtoll(value, NULL, 10);
}

int process_descriptors(pid_t pid) {
    DIR *folder = opendir(text("/proc/%d/fd", pid));
    if (!folder)
        rig_fail("cannot list the descriptors of process %d: %s", pid, strerror(errno));
    int count = 0;
    for (struct dirent *entry; (entry = readdir(folder));)
        count += entry->d_name[0] != '.';
    closedir(folder);
    return count;
}

usec process_cpu(pid_t pid) {
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used))
        rig_fail("cannot read the CPU time of process %d", pid);
    return used.tv_sec * SEC + used.tv_nsec / 1000;
}
