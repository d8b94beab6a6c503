/* A job for tests of `lockctl run`: a tree of processes that is hard to end, and a witness to its end. */
#ifndef LOCKD_TESTS_JOB_H
#define LOCKD_TESTS_JOB_H

#include "tests/support/fleet.h"

struct stubborn {
    struct child *lockctl;
    pid_t guardian, job;
    const char *pids; /* a file that lists the whole tree */
};

/* Runs a job under the lock x. It ignores TERM, as do its child, a double-forked grandchild and one in a
 * session of its own. Returns once they all run. */
struct stubborn stubborn_start(struct host *host, const char *const *options);
bool stubborn_alive(const struct stubborn *stubborn);
/* Queues a run for x that fails if any of the stubborn tree is left when it starts. */
struct child *witness_start(const struct fleet *fleet, const struct stubborn *stubborn);
void witness_expect_content(const struct child *witness);

/* Waits until the child has printed this. */
void output_await(const struct child *child, const char *part);
/* Waits until some host lists a waiter for the name. */
void waiter_await(struct host *host, const char *name);
void outcome_expect(struct outcome outcome, int status, const char *part_of_err);

#endif
