/* Faults of Redis: its servers, its data, and who is the primary. */
#include "tests/torture/fault.h"

#include <string.h>

struct redis *redis_faults_pick_primary(struct world *world, struct dice *dice) {
    struct redis *primary = world->redis->nodes[0];
    int slot = dice_below(dice, CLUSTER_SLOTS);
    if (world->shape == SHAPE_SENTINEL)
        WAIT_UNTIL((primary = sentinel_primary(world->redis)) != NULL);
    if (world->shape == SHAPE_CLUSTER)
        WAIT_UNTIL((primary = cluster_owner(world->redis, slot)) != NULL);
    return primary;
}

static bool sentinels_settled(struct topology *redis, const struct redis *primary) {
    for (int i = 0; i < SENTINELS; i++) {
        const char *view = redis_try(redis->sentinels[i], "SENTINEL MASTER main");
        if (!strstr(view, "\nflags\nmaster\n") || !strstr(view, text("\nport\n%d\n", primary->relay->port)))
            return false;
    }
    return true;
}

static bool recovered(struct world *world) {
    struct topology *redis = world->redis;
    if (world->shape == SHAPE_CLUSTER && !cluster_healthy(redis))
        return false;
    struct redis *primary = world->shape == SHAPE_SENTINEL ? sentinel_primary(redis) : NULL;
    if (world->shape == SHAPE_SENTINEL && !(primary && sentinels_settled(redis, primary)))
        return false;
    for (int i = 0; i < redis->node_count; i++) {
        struct redis *node = redis->nodes[i];
        if (primary && node != primary && redis_is_primary(node)) {
            /* The sentinels would take ten seconds to demote the old primary. */
            redis_do(node, "REPLICAOF 127.0.0.1 %d", primary->relay->port);
            redis_do(node, "CONFIG REWRITE");
        }
        if (!strcmp(redis_info(node, "master_link_status"), "down"))
            return false;
    }
    return true;
}

void redis_faults_await_recovery(struct world *world) {
    /* Sentinels that notice a stall of their own do nothing for 30 seconds. */
    for (usec deadline = rig_now() + 3 * PATIENCE; !recovered(world); rig_sleep(30 * MSEC))
        if (rig_now() > deadline)
            rig_fail("Redis itself does not recover");
}

static void flush_scripts(struct incident *incident) {
    redis_do(incident->node, "SCRIPT FLUSH");
}

static void flush_data(struct incident *incident) {
    redis_try(incident->node, "FLUSHALL");
}

static void close_clients(struct incident *incident) {
    redis_do(incident->node, "CLIENT KILL TYPE %s", dice_one_in(&incident->dice, 2) ? "normal" : "pubsub");
}

static void limit_memory(struct redis *node, const char *policy) {
    redis_do(node, "CONFIG SET maxmemory-policy %s", policy);
    redis_do(node, "CONFIG SET maxmemory 1");
}

static void fill_memory(struct incident *incident) {
    limit_memory(incident->node, "noeviction");
}

static void evict_keys(struct incident *incident) {
    limit_memory(incident->node, dice_one_in(&incident->dice, 2) ? "volatile-lru" : "allkeys-random");
}

static void free_memory(struct incident *incident) {
    redis_do(incident->node, "CONFIG SET maxmemory 0");
    redis_try(incident->node, "CONFIG REWRITE"); /* a sentinel may have had it save the limit */
}

static void freeze_node(struct incident *incident) {
    child_signal(incident->node->child, SIGSTOP);
}

static void thaw_node(struct incident *incident) {
    child_signal(incident->node->child, SIGCONT);
}

static void kill_node(struct incident *incident) {
    redis_kill(incident->node);
}

static void stop_node(struct incident *incident) {
    redis_stop(incident->node);
}

static void take_snapshot(struct incident *incident) {
    redis_save(incident->node);
}

static void restart_empty(struct incident *incident) {
    redis_restart_empty(incident->node);
}

static void restart_from_snapshot(struct incident *incident) {
    redis_restart_from_snapshot(incident->node);
}

static void kill_sentinel(struct incident *incident) {
    incident->node = incident->world->redis->sentinels[dice_below(&incident->dice, SENTINELS)];
    redis_kill(incident->node);
}

/* The sentinels may refuse, if the last failover is too recent. */
static void switch_primary(struct incident *incident) {
    redis_try(incident->world->redis->sentinels[dice_below(&incident->dice, SENTINELS)],
              "SENTINEL FAILOVER main");
}

/* The daemons still reach the primary, while its replica and the sentinels do not. */
static void depose_primary(struct incident *incident) {
    relay_hold(incident->node->relay, RELAY_BOTH | RELAY_PEERS_ONLY);
}

static void reconnect_primary(struct incident *incident) {
    relay_heal(incident->node->relay);
}

static void promote_replica(struct incident *incident) {
    struct topology *redis = incident->world->redis;
    for (int i = 0; i < redis->node_count; i++)
        if (strtol(redis_info(redis->nodes[i], "master_port"), NULL, 10) == incident->node->relay->port)
            redis_try(redis->nodes[i], "CLUSTER FAILOVER");
}

/* Leaves a slot that is in use half moved. */
static void begin_resharding(struct incident *incident) {
    struct world *world = incident->world;
    const char *key;
    while (!*(key = redis_do(incident->node, "RANDOMKEY")))
        incident->node = redis_faults_pick_primary(world, &incident->dice);
    incident->number = cluster_slot(world->redis, key);
    do
        incident->other_node = redis_faults_pick_primary(world, &incident->dice);
    while (incident->other_node == incident->node);
    cluster_move_begin(incident->number, incident->node, incident->other_node);
    cluster_move_keys(incident->number, incident->node, incident->other_node, 1);
}

static void finish_resharding(struct incident *incident) {
    WAIT_UNTIL(cluster_move_keys(incident->number, incident->node, incident->other_node, 1000) == 0);
    cluster_move_end(incident->world->redis, incident->number, incident->node, incident->other_node);
}

const struct fault redis_faults[] = {
    {"flush the scripts", ON_ALL, 0, flush_scripts, NULL},
    {"flush the data", ON_ALL, 0, flush_data, NULL},
    {"close Redis's connections", ON_ALL, 0, close_clients, NULL},
    {"fill Redis's memory", ON_ALL, LEASE, fill_memory, free_memory},
    {"evict keys", ON_ALL, LEASE / 10, evict_keys, free_memory},
    {"freeze Redis", ON_ALL, 5 * LEASE / 2, freeze_node, thaw_node},
    {"restart Redis with its data", ON_ALL, LEASE / 3, stop_node, restart_from_snapshot},
    {"restart Redis empty", ON_ALL, LEASE / 3, kill_node, restart_empty},
    {"roll Redis back", ON_ALL, LEASE / 2, take_snapshot, restart_from_snapshot},
    {"lose the primary", ON_SENTINEL | ON_CLUSTER, 3 * LEASE, kill_node, restart_from_snapshot},
    {"kill a sentinel", ON_SENTINEL, LEASE, kill_sentinel, restart_empty},
    {"switch the primary", ON_SENTINEL, 4 * LEASE, switch_primary, NULL},
    {"depose the primary", ON_SENTINEL, 5 * LEASE, depose_primary, reconnect_primary},
    {"promote a replica", ON_CLUSTER, LEASE / 2, promote_replica, NULL},
    {"move a slot", ON_CLUSTER, LEASE, begin_resharding, finish_resharding},
    {0},
};
