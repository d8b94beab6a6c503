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
    usec step;  /* by how much it has moved a clock */
    usec began, ended;
};

enum { ON_SINGLE = 1, ON_SENTINEL = 2, ON_CLUSTER = 4, ON_REPLICATED = 6, ON_ALL = 7 };

struct fault {
    const char *name;
    int shapes;
    usec longest; /* it lasts a random time up to this */
    void (*begin)(struct incident *incident), (*end)(struct incident *incident); /* either may be NULL */
    /* These tell the checker which keeps are promised. */
    bool loses_data;
    enum absence_kind absence;
    bool all_absent; /* rather than only the host that it hits */
};

#define FAULT(name_, shapes_, longest_, begin_, end_)                                                        \
    .name = (name_), .shapes = (shapes_), .longest = (longest_), .begin = (begin_), .end = (end_)
#define LOSES_DATA .loses_data = true

/* Each ends with a row without a name. A fault of a host and one of the others may go on at the same time. */
extern const struct fault host_faults[], redis_faults[], eviction_faults[], cluster_faults[];

/* A server that is a primary now. */
struct redis *redis_faults_pick_primary(struct world *world, struct dice *dice);
/* One of lockd's keys on this server, or "". */
const char *redis_faults_pick_key(struct redis *node, struct dice *dice);
/* Waits until the servers agree on their roles and replicas follow, so that they can fail over again. */
void redis_faults_await_recovery(struct world *world);

#endif
