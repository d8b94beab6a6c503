/* Faults of a Cluster: failovers, slots on the move, and cuts in its bus. */
#include "tests/torture/bus.h"
#include "tests/torture/fault.h"

#include <stdlib.h>

#define ELECTION_MAX (4 * SEC)

/* NULL if it has none. */
static struct redis *replica_of(struct topology *redis, const struct redis *primary) {
    for (int i = 0; i < redis->node_count; i++)
        if (strtol(redis_info(redis->nodes[i], "master_port"), NULL, 10) == primary->relay->port)
            return redis->nodes[i];
    return NULL;
}

static void promote_replica(struct incident *incident) {
    struct redis *replica = replica_of(incident->world->redis, incident->node);
    if (replica)
        redis_try(replica, "CLUSTER FAILOVER");
}

/* A node may have keys of a slot that is not its own, from a move that was given up. */
static bool pick_slot_in_use(struct incident *incident) {
    struct topology *redis = incident->world->redis;
    incident->node = redis_faults_pick_primary(incident->world, &incident->dice);
    const char *key = redis_faults_pick_key(incident->node, &incident->dice);
    incident->number = cluster_slot(redis, key);
    return *key && cluster_owner(redis, incident->number) == incident->node;
}

/* Moves one or both of a bucket's keys. */
static void begin_move(struct incident *incident) {
    WAIT_UNTIL(pick_slot_in_use(incident));
    do
        incident->other_node = redis_faults_pick_primary(incident->world, &incident->dice);
    while (incident->other_node == incident->node);
    cluster_move_begin(incident->number, incident->node, incident->other_node);
    cluster_move_keys(incident->number, incident->node, incident->other_node,
                      1 + dice_below(&incident->dice, 2));
}

static void finish_move(struct incident *incident) {
    WAIT_UNTIL(cluster_move_keys(incident->number, incident->node, incident->other_node, 1000) == 0);
    cluster_move_end(incident->world->redis, incident->number, incident->node, incident->other_node);
}

/* What has moved stays behind on a node that does not serve it. */
static void abandon_move(struct incident *incident) {
    bool source_first = dice_one_in(&incident->dice, 2);
    redis_try(source_first ? incident->node : incident->other_node, "CLUSTER SETSLOT %d STABLE",
              incident->number);
    rig_sleep(dice_below(&incident->dice, LEASE / 10));
    redis_try(source_first ? incident->other_node : incident->node, "CLUSTER SETSLOT %d STABLE",
              incident->number);
}

static void isolate_primary(struct incident *incident) {
    bus_split_off(incident->world->bus, incident->node);
}

static void split_at_random(struct incident *incident) {
    struct topology *redis = incident->world->redis;
    for (int i = 0; i < redis->node_count; i++)
        if (dice_one_in(&incident->dice, 2))
            bus_split_off(incident->world->bus, redis->nodes[i]);
}

static void heal_bus(struct incident *incident) {
    bus_heal(incident->world->bus);
}

static void require_full_coverage(struct topology *redis, const char *setting) {
    for (int i = 0; i < redis->node_count; i++)
        redis_do(redis->nodes[i], "CONFIG SET cluster-require-full-coverage %s", setting);
}

/* Each side then has two of the three primaries, as it sees them, and goes on taking writes. One host reaches
 * only the old primary's side, and another only the other. */
static void split_at_vote(struct incident *incident) {
    struct topology *redis = incident->world->redis;
    struct bus *bus = incident->world->bus;
    require_full_coverage(redis, "no");
    bus_split_off_next_voter(bus);
    bus_split_off(bus, incident->node);
    for (usec deadline = rig_now() + ELECTION_MAX; bus_awaits_voter(bus) && rig_now() < deadline;)
        rig_sleep(MSEC);
    for (int i = 0; i < redis->node_count; i++) {
        int cut_off = (incident->host + bus_is_split_off(bus, redis->nodes[i])) % HOSTS;
        relay_single_out(redis->nodes[i]->relay, world_host_mark(cut_off));
        relay_hold(redis->nodes[i]->relay, RELAY_BOTH);
    }
    rig_sleep(2 * LEASE);
}

static void heal_split(struct incident *incident) {
    struct topology *redis = incident->world->redis;
    heal_bus(incident);
    for (int i = 0; i < redis->node_count; i++)
        relay_heal(redis->nodes[i]->relay);
    require_full_coverage(redis, "yes");
}

const struct fault cluster_faults[] = {
    {FAULT("promote a replica", ON_CLUSTER, LEASE / 2, promote_replica, NULL), LOSES_DATA},
    {FAULT("move a slot", ON_CLUSTER, LEASE, begin_move, finish_move), LOSES_DATA},
    {FAULT("abandon the move of a slot", ON_CLUSTER, LEASE, begin_move, abandon_move), LOSES_DATA},
    {FAULT("cut a primary off the bus", ON_CLUSTER, 4 * LEASE, isolate_primary, heal_bus), LOSES_DATA},
    {FAULT("split the bus at random", ON_CLUSTER, 4 * LEASE, split_at_random, heal_bus), LOSES_DATA},
    {FAULT("split the bus at a vote", ON_CLUSTER, 6 * LEASE, split_at_vote, heal_split), LOSES_DATA,
     .absence = ABSENCE_SILENCE, .all_absent = true},
    {0},
};
