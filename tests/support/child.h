/* Child processes. Each leads a session, and all in that session are killed when this process ends. */
#ifndef LOCKD_TESTS_CHILD_H
#define LOCKD_TESTS_CHILD_H

#include "tests/support/rig.h"

#include <signal.h>
#include <sys/types.h>

struct child {
    pid_t pid;
    const char *out_path, *err_path;
};

struct child_options {
    const char *const *env; /* WORDS("KEY=value", ...), added to ours */
    const char *input;      /* the text on its stdin; none by default */
};

/* What a program left behind. */
struct outcome {
    int status; /* its exit code, or 128 + the signal that killed it */
    const char *out, *err;
};

/* Like fork(): returns NULL in the child, which keeps our descriptors and should end with _exit(). */
struct child *child_fork(void);
/* Runs argv[0], found on PATH, with its output going to files. `options` may be NULL. */
struct child *child_spawn(const char *const *argv, const struct child_options *options);
#define child_start(...) child_spawn(WORDS(__VA_ARGS__), NULL)
#define child_run(...) child_finish(child_start(__VA_ARGS__))

bool child_running(const struct child *child);
/* Returns once a SIGSTOP or SIGKILL has taken effect. */
void child_signal(const struct child *child, int signal);
/* Waits for its end, and returns a status as in `outcome`. May be called again. */
int child_wait(const struct child *child);
/* Waits for its end. A sanitizer's report in its stderr fails the test. */
struct outcome child_finish(const struct child *child);
/* Its output so far. */
const char *child_out(const struct child *child);
const char *child_err(const struct child *child);
/* Kills it and gives up its pid, for programs that start thousands. Its descendants are left alone. */
void child_discard(struct child *child);

/* Of any process. A zombie is not alive. */
bool process_alive(pid_t pid);
/* The state letter of ps(1), or 0 if there is no such process. */
char process_state(pid_t pid);
/* A number from /proc/PID/status, such as "VmRSS" (in KiB). */
int64_t process_status(pid_t pid, const char *key);
int process_descriptors(pid_t pid);
usec process_cpu(pid_t pid);

#endif
