/* Daemons, each standing for one host, and lockctl. Both programs come from $LOCKD_BIN_DIR.
 *
 * At exit each daemon is sent SIGTERM. The test fails if one crashed, or logged a sanitizer's report. */
#ifndef LOCKD_TESTS_HOST_H
#define LOCKD_TESTS_HOST_H

#include "tests/support/child.h"

struct host {
    const char *name; /* its host_name: "host1" for the first, and so on */
    const char *socket, *state_dir;
    const char *config;      /* the file that it is given with -c; empty unless the test writes to it */
    const char *const *argv; /* may be changed before host_boot() */
    const char *const *env;  /* likewise */
    struct child *child;     /* the latest run */
    bool ended;              /* that run's end was expected */
};

/* The full path of "lockd", "lockctl" or another file of the build. */
const char *program_path(const char *name);

/* Returns once it can grant locks: host_start(redis->url, "--lease", "1s"). See host_await_ready(). */
#define host_start(url, ...) host_await_ready(host_launch(url, ##__VA_ARGS__))
#define host_start_with(flags) host_await_ready(host_boot(host_prepare(flags)))
/* Returns once it accepts connections. */
#define host_launch(url, ...) host_boot(host_prepare(WORDS("--redis", url, ##__VA_ARGS__)))

/* Makes its folder, but starts nothing. The flags may override the socket, state_dir and host_name. */
struct host *host_prepare(const char *const *flags);
/* Starts it, first or again, and returns once it accepts connections. */
struct host *host_boot(struct host *host);
/* Ends the wait of a first use, as `lockctl init` does. A daemon with no state takes an emptied Redis for a
 * first use too, so where another host may hold a lock, use WAIT_UNTIL(host_ready(host)) instead. */
struct host *host_await_ready(struct host *host);
/* The last line of its reply to STATUS. */
const char *host_status(struct host *host);
bool host_ready(struct host *host);
/* What its latest run has logged. */
const char *host_log(struct host *host);

/* After SIGKILL it may be booted again. After another signal that ends it, call host_wait(). */
void host_signal(struct host *host, int signal);
/* Waits for its end, and returns the exit status. */
int host_wait(struct host *host);
/* SIGTERM, after which it must exit with 0. */
void host_stop(struct host *host);

/* lockctl, with LOCKD_SOCKET naming this host: ctl_run(host, "list", "--json").out */
#define ctl_start(host, ...) ctl_spawn(host, WORDS(__VA_ARGS__))
#define ctl_run(host, ...) child_finish(ctl_start(host, __VA_ARGS__))
struct child *ctl_spawn(const struct host *host, const char *const *arguments);

#endif
