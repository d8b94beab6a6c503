/* A client library, reached through its driver. */
#include "tests/e2e/driver.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static void stop_at_exit(void *subject) {
    struct driver *driver = subject;
    talk_half_close(driver->talk);
    int status = child_wait(driver->child);
    if (status != 0 && status != 128 + SIGKILL)
        rig_fail("the %s driver ended with status %d", driver->name, status);
}

struct driver *driver_start(const char *name, const char *socket_path) {
    const char *program = program_path(text("drivers/%s", name));
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        rig_fail("cannot make a socket pair");
    struct child *child = child_fork();
    if (!child) {
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        closefrom(STDERR_FILENO + 1);
        signal(SIGINT, SIG_DFL);
        setenv("LOCKD_SOCKET", socket_path, 1);
        execl(program, program, NULL);
        _exit(127);
    }
    close(ends[1]);
    struct driver *driver = rig_alloc(sizeof *driver);
    *driver = (struct driver){.name = name, .child = child, .talk = rig_alloc(sizeof *driver->talk)};
    driver->talk->fd = ends[0];
    rig_at_exit(STAGE_CLIENTS, stop_at_exit, driver);
    driver_expect(driver, "ready");
    return driver;
}

static bool read_report(struct driver *driver, usec timeout) {
    const char *line = talk_read(driver->talk, timeout);
    if (line && driver->unread_count == DRIVER_REPORTS_MAX)
        rig_fail("%s: too many reports, such as \"%s\"", driver->name, line);
    if (line)
        driver->unread[driver->unread_count++] = text("%s", line);
    return line;
}

const char *driver_expect(struct driver *driver, const char *pattern) {
    for (int i = 0;; i++) {
        if (i == driver->unread_count && !read_report(driver, PATIENCE))
            rig_fail("%s: expected \"%s\", but nothing came", driver->name, pattern);
        const char *line = driver->unread[i];
        if (*line != *pattern)
            continue;
        /* The result must be the second word, not one in the text for people. */
        if (strncmp(line, pattern, 2 + strcspn(pattern + 2, " ")) != 0 || !line_matches(line, pattern))
            rig_fail("%s: expected \"%s\", got \"%s\"", driver->name, pattern, line);
        for (driver->unread_count--; i < driver->unread_count; i++)
            driver->unread[i] = driver->unread[i + 1];
        return line;
    }
}

const char *driver_ask(struct driver *driver, const char *command, const char *result) {
    driver_send(driver, "%s", command);
    return driver_expect(driver, text("%c %s", *command, result));
}

int64_t driver_lock(struct driver *driver, const char *command) {
    return line_integer(driver_ask(driver, command, "ok"), "token");
}

void driver_expect_loss(struct driver *driver, int64_t token) {
    driver_expect(driver, text("* lost token=%" PRId64, token));
}

bool driver_has_report(struct driver *driver) {
    return driver->unread_count || read_report(driver, 0);
}
