/* A client that holds one lock while a test does something to Redis. */
#ifndef LOCKD_TESTS_HOLDER_H
#define LOCKD_TESTS_HOLDER_H

#include "tests/support/support.h"

struct holder {
    struct talk *talk;
    const char *name;
    int64_t token;
    usec validity; /* about what a renewal gives */
};

struct holder *holder_start(struct host *host, const char *name);
/* Until when its lock is certain. Fails if it has been lost, or has another token. */
usec holder_deadline(struct holder *holder);
/* Waits for a renewal that is sent from now on. */
void holder_await_renewal(struct holder *holder);
/* Fails if this other host can take the lock. */
void holder_expect_exclusion(struct holder *holder, struct host *other);
/* Releases it to a waiter on the other host, which must get a higher token. */
void holder_hand_over(struct holder *holder, struct host *other);

/* Waits until a TRY of a new name is granted. */
void host_await_grants(struct host *host);
/* Waits until it is refused as unavailable with `cause` in the sentence, and returns that line. */
const char *host_await_refusal(struct host *host, const char *cause);

#endif
