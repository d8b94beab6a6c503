/* Redis with replicas, under Sentinel, and as a Cluster. */
#ifndef LOCKD_TESTS_TOPOLOGY_H
#define LOCKD_TESTS_TOPOLOGY_H

#include "tests/support/redis.h"

enum { NODES_MAX = 12, SENTINELS = 3, CLUSTER_SLOTS = 16384 };

/* Zero gives the default. */
struct topology_options {
    int primaries;             /* of a Cluster: 3 */
    int replicas;              /* for each primary: 1 under Sentinel, none in a Cluster */
    usec failure_timeout;      /* until a silent node counts as failed: 500 ms */
    bool relayed;              /* each node announces the port of its own `relay` */
    bool clocked;              /* each node's wall clock can be steered: see redis_clock.h */
    const char *const *server; /* more options for each node */
};

struct topology {
    int node_count;
    struct redis *nodes[NODES_MAX]; /* the first primaries, then their replicas */
    struct redis *sentinels[SENTINELS];
    const char *const *flags; /* what a daemon needs: host_start_with(topology->flags) */
};

/* Returns once it is in step with the primary. */
struct redis *replica_start(struct redis *primary);
bool redis_is_primary(struct redis *redis);
/* Waits until a replica has all that was written to its primary so far. */
void replica_await(struct redis *replica, struct redis *primary);

/* Three sentinels, with a quorum of two, watch a primary named "main". Ready for a failover on return.
 * Takes the fields of topology_options: sentinel_start(.relayed = true). */
#define sentinel_start(...) sentinel_start_with((struct topology_options){__VA_ARGS__})
struct topology *sentinel_start_with(struct topology_options options);
/* The node that a majority of the sentinels name, or NULL. */
struct redis *sentinel_primary(struct topology *topology);
/* A planned failover. Returns the new primary once a majority names it. */
struct redis *sentinel_failover(struct topology *topology);

#define cluster_start(...) cluster_start_with((struct topology_options){__VA_ARGS__})
struct topology *cluster_start_with(struct topology_options options);
/* Gives a node the slots from `first` to just before `end`. */
void cluster_add_slots(struct redis *node, int first, int end);
int cluster_slot(struct topology *topology, const char *key);
/* The first running primary that claims the slot, or NULL. */
struct redis *cluster_owner(struct topology *topology, int slot);
/* True if every node answers, and all agree that every slot is served. */
bool cluster_healthy(struct topology *topology);
/* Has a replica take over from its primary, and waits for that. */
void cluster_failover(struct redis *replica);
/* Resharding, as redis-cli does it, in three steps. */
void cluster_move_begin(int slot, struct redis *from, struct redis *to);
/* Moves up to `count` keys, and returns how many there were. */
int cluster_move_keys(int slot, struct redis *from, struct redis *to, int count);
void cluster_move_end(struct topology *topology, int slot, struct redis *from, struct redis *to);

#endif
