/* The faults of a torture run. All are among those that the guarantees cover. */
#ifndef LOCKD_TORTURE_FAULT_H
#define LOCKD_TORTURE_FAULT_H

#include "tests/torture/world.h"

/* One fault as it happens. */
struct incident {
    struct world *world;
    const struct fault *fault;
    struct dice dice;
    int host;           /* the host, or the host of the client, that it hits */
    struct redis *node; /* the Redis server that it hits */
    struct redis *other_node;
    int number; /* the client, sentinel or slot that it hits */
    usec began, ended;
};

enum { ON_SINGLE = 1, ON_SENTINEL = 2, ON_CLUSTER = 4, ON_ALL = 7 };

struct fault {
    const char *name;
    int shapes;
    usec longest; /* it lasts a random time up to this */
    void (*begin)(struct incident *incident);
    void (*end)(struct incident *incident); /* may be NULL */
};

/* Both end with a row without a name. One fault from each may go on at the same time. */
extern const struct fault host_faults[], redis_faults[];

/* A server that is a primary now. */
struct redis *redis_faults_pick_primary(struct world *world, struct dice *dice);
/* Waits until the servers agree on their roles and replicas follow, so that they can fail over again. */
void redis_faults_await_recovery(struct world *world);

#endif
