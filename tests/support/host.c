/* Daemons, each standing for one host, and lockctl. */
#include "tests/support/host.h"

#include "tests/support/talk.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { LOG_TAIL_SIZE = 6000 };

const char *program_path(const char *name) {
    const char *folder = getenv("LOCKD_BIN_DIR");
    const char *path = text("%s/%s", folder ? folder : "build", name);
    char *resolved = realpath(path, NULL);
    if (!resolved)
        rig_fail("there is no %s: build it, or set LOCKD_BIN_DIR", path);
    path = text("%s", resolved);
    free(resolved);
    return path;
}

static void signal_at_exit(void *subject) {
    struct host *host = subject;
    if (!host->child || host->ended)
        return;
    /* In this order: a SIGCONT during its exit would hang the leak checker, which stops the process. */
    child_signal(host->child, SIGCONT);
    child_signal(host->child, SIGTERM);
}

static void expect_clean_exit(void *subject) {
    struct host *host = subject;
    if (!host->child || host->ended)
        return;
    int status = host_wait(host);
    if (status)
        rig_fail("%s ended with status %d", host->name, status);
}

static void print_log(void *subject) {
    struct host *host = subject;
    if (!host->child)
        return;
    const char *log = host_log(host);
    size_t size = strlen(log);
    fprintf(stderr, "--- log of %s%s ---\n%s", host->name, process_alive(host->child->pid) ? "" : " (ended)",
            log + (size > LOG_TAIL_SIZE ? size - LOG_TAIL_SIZE : 0));
}

static const char *flag_value(const char *const *flags, const char *flag) {
    for (; flags && *flags; flags++)
        if (!strcmp(*flags, flag))
            return flags[1];
    return NULL;
}

/* Returns the value that the flag ends up with. */
static const char *add_default(const char *const **flags, const char *flag, const char *value) {
    if (!flag_value(*flags, flag))
        *flags = words_join(WORDS(flag, value), *flags);
    return flag_value(*flags, flag);
}

struct host *host_prepare(const char *const *flags) {
    static int made;
    struct host *host = rig_alloc(sizeof *host);
    const char *folder = scratch_folder("host"), *config = text("%s/lockd.conf", folder);
    file_write(config, "");
    flags = words_join(flags, NULL);
    host->name = add_default(&flags, "--host-name", text("host%d", ++made));
    host->socket = add_default(&flags, "--socket", text("%s/sock", folder));
    host->state_dir = add_default(&flags, "--state-dir", scratch_folder("state"));
    host->config = add_default(&flags, "-c", config);
    host->argv = words_join(WORDS(program_path("lockd")), flags);
    rig_at_exit(STAGE_SIGNAL, signal_at_exit, host);
    rig_at_exit(STAGE_VERIFY, expect_clean_exit, host);
    rig_at_exit(STAGE_REPORT, print_log, host);
    return host;
}

static bool accepts(struct host *host) {
    if (!child_running(host->child))
        rig_fail("%s did not start: status %d", host->name, host_wait(host));
    int fd = unix_connect(host->socket);
    return fd >= 0 && close(fd) == 0;
}

struct host *host_boot(struct host *host) {
    host->child = child_spawn(host->argv, &(struct child_options){.env = host->env});
    host->ended = false;
    WAIT_UNTIL(accepts(host));
    return host;
}

/* The last line of the reply. */
static const char *ask(struct host *host, const char *request) {
    struct talk talk = {.fd = unix_connect(host->socket)};
    if (talk.fd < 0)
        rig_fail("%s does not accept connections", host->name);
    talk_send(&talk, "%s", request);
    const char *line = talk_skip_to(&talk, "[OE][KR]*");
    talk_close(&talk);
    return line;
}

const char *host_status(struct host *host) {
    return ask(host, "STATUS");
}

bool host_ready(struct host *host) {
    return line_integer(host_status(host), "ready") == 1;
}

struct host *host_await_ready(struct host *host) {
    for (usec deadline = rig_now() + PATIENCE;; rig_sleep(10 * MSEC)) {
        const char *status = host_status(host);
        if (line_integer(status, "ready") == 1)
            return host;
        if (rig_now() > deadline)
            rig_fail("%s does not become ready: %s", host->name, status);
        if (line_matches(status, "OK trouble=*lockctl%20init*"))
            ask(host, "INIT");
    }
}

const char *host_log(struct host *host) {
    return child_err(host->child);
}

void host_signal(struct host *host, int signal) {
    if (!process_alive(host->child->pid))
        rig_fail("%s has ended by itself", host->name);
    child_signal(host->child, signal);
    if (signal == SIGKILL)
        host_wait(host);
}

int host_wait(struct host *host) {
    host->ended = true;
    return child_finish(host->child).status;
}

void host_stop(struct host *host) {
    signal_at_exit(host);
    expect_clean_exit(host);
}

struct child *ctl_spawn(const struct host *host, const char *const *arguments) {
    return child_spawn(words_join(WORDS(program_path("lockctl")), arguments),
                       &(struct child_options){.env = WORDS(text("LOCKD_SOCKET=%s", host->socket))});
}
