/* The usual scene of a test about locks: hosts A and B on one Redis, with a client each. */
#ifndef LOCKD_TESTS_FLEET_H
#define LOCKD_TESTS_FLEET_H

#include "tests/support/support.h"

struct fleet {
    struct redis *redis;
    struct relay *relay; /* between host A and Redis */
    struct host *host_a, *host_b;
    struct talk *a, *b;
};

/* A grant as its client sees it. */
struct grant {
    int64_t token;
    usec deadline; /* the safe one */
};

/* An unchecked fixture: starts one Redis for the tests of a case. */
void fleet_share_redis(void);
/* That Redis, flushed the first time that a test asks for it. host_start() ends the wait of first use. */
struct redis *fleet_redis(void);
/* On the shared Redis. The arguments are more flags for both daemons. */
#define fleet_start(...) fleet_start_on(NULL, WORDS(__VA_ARGS__))
/* On a Redis of the test's own, if not NULL. */
struct fleet fleet_start_on(struct redis *redis, const char *const *flags);

/* The hash that holds all locks, outside Cluster. */
#define STATE_KEY "lockd:{0}:state"
/* The field that a name has there while it is in use. */
const char *lock_field(const char *name);
/* What a relay sees of a batch that has an operation on the name. */
const char *lock_operation(const char *name);
bool lock_is_stored(struct redis *redis, const char *name);
/* The hash that has the name on this server, which may be a node of a Cluster, or "". */
const char *lock_key(struct redis *redis, const char *name);
/* How many fields of the hash match this glob. */
int state_count(struct redis *redis, const char *pattern);

/* Sends a request that must wait, and returns once its host has joined the name's queue in Redis. */
void fleet_enqueue(const struct fleet *fleet, struct talk *talk, const char *name, const char *options);
/* Waits until Redis holds no lock. */
void fleet_await_no_locks(const struct fleet *fleet);

/* Sends a request that must be answered with a grant. */
struct grant grant_ask(struct talk *talk, const char *request);
struct grant grant_parse(const char *reply, usec sent);
/* Fails unless the lock is still held with this token, and no notice has come. */
void grant_expect_kept(struct talk *talk, const char *name, struct grant grant);

#endif
