/* Faults of Redis: its servers, its data, and who is the primary. */
#include "tests/support/relay_loop.h"
#include "tests/torture/fault.h"

#include <string.h>

struct redis *redis_faults_pick_primary(struct world *world, struct dice *dice) {
    struct redis *primary = world->endpoint;
    int slot = dice_below(dice, CLUSTER_SLOTS);
    if (world->shape == SHAPE_SENTINEL)
        WAIT_UNTIL((primary = sentinel_primary(world->redis)) != NULL);
    if (world->shape == SHAPE_CLUSTER)
        WAIT_UNTIL((primary = cluster_owner(world->redis, slot)) != NULL);
    return primary;
}

const char *redis_faults_pick_key(struct redis *node, struct dice *dice) {
    const char *picked = "";
    char *keys = text("%s", redis_do(node, "KEYS lockd:*")), *rest;
    int seen = 0;
    for (char *key = strtok_r(keys, "\n", &rest); key; key = strtok_r(NULL, "\n", &rest))
        if (dice_one_in(dice, ++seen))
            picked = key;
    return picked;
}

static bool sentinels_settled(struct topology *redis, const struct redis *primary) {
    for (int i = 0; i < SENTINELS; i++) {
        const char *view = redis_try(redis->sentinels[i], "SENTINEL MASTER main");
        if (!strstr(view, "\nflags\nmaster\n") || !strstr(view, text("\nport\n%d\n", primary->relay->port)))
            return false;
    }
    return true;
}

/* A node that restarts with the keys of an abandoned move takes that move up again, and then ignores what the
 * others say of the slot. It shows that as "[SLOT-<-ID]". */
static void close_open_slots(struct topology *redis) {
    for (int i = 0; i < redis->node_count; i++)
        for (const char *at = redis_try(redis->nodes[i], "CLUSTER NODES"); (at = strchr(at, '['));)
            redis_try(redis->nodes[i], "CLUSTER SETSLOT %d STABLE", (int)strtol(++at, NULL, 10));
}

static bool recovered(struct world *world) {
    struct topology *redis = world->redis;
    if (world->shape == SHAPE_CLUSTER)
        close_open_slots(redis);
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

static const char *describe_nodes(struct topology *redis) {
    const char *views = "";
    for (int i = 0; i < redis->node_count; i++) {
        struct redis *node = redis->nodes[i];
        views = text("%s\n--- port %d, a %s, with its link %s ---\n%s", views, node->port,
                     redis_info(node, "role"), redis_info(node, "master_link_status"),
                     redis_try(node, "CLUSTER NODES"));
    }
    return views;
}

void redis_faults_await_recovery(struct world *world) {
    /* Sentinels that notice a stall of their own do nothing for 30 seconds. */
    for (usec deadline = rig_now() + 3 * PATIENCE; !recovered(world); rig_sleep(30 * MSEC))
        if (rig_now() > deadline)
            rig_fail("Redis itself does not recover:%s", describe_nodes(world->redis));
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

/* Replication and the Cluster keep time by this clock too, and would stall for as long as a step back. */
static void step_clock(struct incident *incident, int direction) {
    bool far = incident->world->shape == SHAPE_SINGLE && dice_one_in(&incident->dice, 2);
    incident->step = direction * dice_below(&incident->dice, (far ? 3600 * SEC : 3 * LEASE) / MSEC) * MSEC;
    redis_clock_step(incident->node, incident->step);
}

static void step_clock_forward(struct incident *incident) {
    step_clock(incident, 1);
}

static void step_clock_back(struct incident *incident) {
    step_clock(incident, -1);
}

/* A server on its own may stay wrong, and so restart with a clock that is far from its last. */
static void correct_clock(struct incident *incident) {
    if (incident->world->shape != SHAPE_SINGLE || dice_one_in(&incident->dice, 2))
        redis_clock_step(incident->node, -incident->step);
}

/* New links lead to the other node. Old links live on, and both nodes take writes. */
static void swap_endpoint(struct incident *incident) {
    struct world *world = incident->world;
    world->endpoint = world->redis->nodes[world->endpoint == world->redis->nodes[0]];
    relay_retarget(world->endpoint->relay, world->endpoint->port);
}

/* One host has to dial again at once, so that hosts are on both nodes. */
static void redial_one_host(struct incident *incident) {
    struct relay *relay = incident->node->relay;
    struct relay_rules before = relay->state->rules;
    relay_single_out(relay, world_host_mark(dice_below(&incident->dice, HOSTS)));
    relay_cut(relay);
    relay_single_out(relay, before.singled_out);
}

/* A managed service's failover, to a replica that lacks the last writes. */
static void move_endpoint(struct incident *incident) {
    struct topology *redis = incident->world->redis;
    struct redis *replica = redis->nodes[incident->node == redis->nodes[0]];
    redis_do(replica, "REPLICAOF 127.0.0.1 %d", incident->node->port);
    replica_await(replica, incident->node);
    redis_do(replica, "REPLICAOF NO ONE");
    rig_sleep(dice_below(&incident->dice, LEASE / 10));
    swap_endpoint(incident);
    redial_one_host(incident);
}

static void move_endpoint_back(struct incident *incident) {
    swap_endpoint(incident);
    redial_one_host(incident);
}

/* A primary that is silent for long enough, or whose clock jumps, may be replaced: that too loses data. */
const struct fault redis_faults[] = {
    {FAULT("flush the scripts", ON_ALL, 0, flush_scripts, NULL)},
    {FAULT("flush the data", ON_ALL, 0, flush_data, NULL), LOSES_DATA},
    {FAULT("close Redis's connections", ON_ALL, 0, close_clients, NULL)},
    {FAULT("freeze Redis", ON_SINGLE, 5 * LEASE / 2, freeze_node, thaw_node)},
    {FAULT("freeze Redis", ON_REPLICATED, 5 * LEASE / 2, freeze_node, thaw_node), LOSES_DATA},
    {FAULT("restart Redis with its data", ON_ALL, LEASE / 3, stop_node, restart_from_snapshot), LOSES_DATA},
    {FAULT("restart Redis empty", ON_ALL, LEASE / 3, kill_node, restart_empty), LOSES_DATA},
    {FAULT("roll Redis back", ON_ALL, LEASE / 2, take_snapshot, restart_from_snapshot), LOSES_DATA},
    {FAULT("step the clock forward", ON_SINGLE, LEASE, step_clock_forward, correct_clock)},
    {FAULT("step the clock back", ON_SINGLE, LEASE, step_clock_back, correct_clock)},
    {FAULT("step the clock forward", ON_REPLICATED, LEASE, step_clock_forward, correct_clock), LOSES_DATA},
    {FAULT("step the clock back", ON_REPLICATED, LEASE, step_clock_back, correct_clock), LOSES_DATA},
    {FAULT("move the endpoint", ON_SINGLE, 2 * LEASE, move_endpoint, NULL), LOSES_DATA},
    {FAULT("move the endpoint and back", ON_SINGLE, 3 * LEASE, move_endpoint, move_endpoint_back),
     LOSES_DATA},
    {FAULT("lose the primary", ON_REPLICATED, 3 * LEASE, kill_node, restart_from_snapshot), LOSES_DATA},
    {FAULT("kill a sentinel", ON_SENTINEL, LEASE, kill_sentinel, restart_empty)},
    {FAULT("switch the primary", ON_SENTINEL, 4 * LEASE, switch_primary, NULL), LOSES_DATA},
    {FAULT("depose the primary", ON_SENTINEL, 5 * LEASE, depose_primary, reconnect_primary), LOSES_DATA},
    {0},
};
