/* A client library, reached through its driver as tests/conformance/README.md describes. */
#ifndef LOCKD_TESTS_DRIVER_H
#define LOCKD_TESTS_DRIVER_H

#include "tests/support/support.h"

enum { DRIVER_REPORTS_MAX = 16 };

struct driver {
    const char *name;
    struct child *child;
    struct talk *talk;
    const char *unread[DRIVER_REPORTS_MAX]; /* reports that came ahead of an expected one */
    int unread_count;
};

/* Runs the program of that name in the build's drivers/, and returns once it is ready. */
struct driver *driver_start(const char *name, const char *socket_path);
#define driver_send(driver, ...) talk_send((driver)->talk, __VA_ARGS__)
/* The next report of the worker that the pattern starts with, or the next loss for "*". It must match. */
const char *driver_expect(struct driver *driver, const char *pattern);
/* Sends a command, whose result must be this word. */
const char *driver_ask(struct driver *driver, const char *command, const char *result);
/* Sends a `lock` that must succeed, and returns the token. */
int64_t driver_lock(struct driver *driver, const char *command);
void driver_expect_loss(struct driver *driver, int64_t token);
/* Whether a report has come that nothing has expected yet. It does not wait. */
bool driver_has_report(struct driver *driver);

#endif
