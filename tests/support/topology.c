/* Redis with replicas, under Sentinel, and as a Cluster. */
#include "tests/support/topology.h"

#include "tests/support/port.h"
#include "tests/support/redis_clock.h"

#include <stdlib.h>
#include <string.h>

static int public_port(const struct redis *redis) {
    return redis->relay ? redis->relay->port : redis->port;
}

static int64_t info_number(struct redis *redis, const char *field) {
    return strtoll(redis_info(redis, field), NULL, 10);
}

bool redis_is_primary(struct redis *redis) {
    return !strcmp(redis_info(redis, "role"), "master");
}

void replica_await(struct redis *replica, struct redis *primary) {
    WAIT_UNTIL(!strcmp(redis_info(replica, "master_link_status"), "up"));
    int64_t written = info_number(primary, "master_repl_offset");
    WAIT_UNTIL(info_number(replica, "slave_repl_offset") >= written);
}

static void follow(struct redis *replica, struct redis *primary) {
    redis_do(replica, "REPLICAOF 127.0.0.1 %d", public_port(primary));
    redis_do(replica, "CONFIG REWRITE");
    replica_await(replica, primary);
}

struct redis *replica_start(struct redis *primary) {
    const char *password = primary->password;
    struct redis *replica =
        password ? redis_start("--requirepass", password, "--masterauth", password) : redis_start();
    follow(replica, primary);
    return replica;
}

static struct topology *start_nodes(int count, const struct topology_options *options,
                                    const char *const *common) {
    struct topology *topology = rig_alloc(sizeof *topology);
    if (count > NODES_MAX)
        rig_fail("a topology has at most %d nodes", NODES_MAX);
    while (topology->node_count < count) {
        struct redis *node = redis_prepare(words_join(common, options->server));
        if (options->clocked)
            redis_with_clock(node);
        if (options->relayed) {
            node->relay = relay_start(node->port);
            const char *port = text("%d", node->relay->port);
            node->argv =
                words_join(node->argv,
                           WORDS("--replica-announce-port", port, "--cluster-announce-port", port,
                                 "--cluster-announce-bus-port", text("%d", node->port + CLUSTER_BUS_OFFSET)));
        }
        topology->nodes[topology->node_count++] = redis_boot(node);
    }
    return topology;
}

static int failure_timeout_ms(const struct topology_options *options) {
    return options->failure_timeout ? (int)(options->failure_timeout / MSEC) : 500;
}

static bool sentinel_knows_all(struct redis *sentinel, int replicas) {
    return strstr(redis_info(sentinel, "master0"), text("slaves=%d,sentinels=%d", replicas, SENTINELS)) &&
           text_count(redis_do(sentinel, "SENTINEL REPLICAS main"), "master-link-status\nok") == replicas;
}

/* Sentinels greet each other only every two seconds, so pass their greetings on for them. */
static void introduce_sentinels(struct topology *topology) {
    for (int from = 0; from < SENTINELS; from++) {
        struct redis *sentinel = topology->sentinels[from];
        const char *hello = text("127.0.0.1,%d,%s,0,main,127.0.0.1,%d,0", sentinel->port,
                                 redis_do(sentinel, "SENTINEL MYID"), public_port(topology->nodes[0]));
        for (int to = 0; to < SENTINELS; to++)
            if (to != from)
                redis_do(topology->sentinels[to], "PUBLISH __sentinel__:hello %s", hello);
    }
}

struct topology *sentinel_start_with(struct topology_options options) {
    int replicas = options.replicas ? options.replicas : 1, timeout_ms = failure_timeout_ms(&options);
    struct topology *topology = start_nodes(1 + replicas, &options, NULL);
    struct redis *primary = topology->nodes[0];
    for (int i = 1; i <= replicas; i++)
        follow(topology->nodes[i], primary);

    const char *config = text("sentinel monitor main 127.0.0.1 %d 2\n"
                              "sentinel down-after-milliseconds main %d\n"
                              "sentinel failover-timeout main %d\n",
                              public_port(primary), timeout_ms, 4 * timeout_ms);
    if (primary->password)
        config = text("%ssentinel auth-pass main %s\n", config, primary->password);
    const char *addresses = "";
    for (int i = 0; i < SENTINELS; i++) {
        struct redis *sentinel = redis_prepare(WORDS("--sentinel"));
        file_write(text("%s/redis.conf", sentinel->folder), config);
        topology->sentinels[i] = redis_boot(sentinel);
        addresses = text("%s%s127.0.0.1:%d", addresses, i ? "," : "", sentinel->port);
    }
    introduce_sentinels(topology);
    for (int i = 0; i < SENTINELS; i++)
        WAIT_UNTIL(sentinel_knows_all(topology->sentinels[i], replicas));
    topology->flags = words_join(WORDS("--sentinels", addresses, "--sentinel-name", "main"), NULL);
    return topology;
}

static bool can_answer(const struct redis *redis) {
    return process_alive(redis->child->pid) && process_state(redis->child->pid) != 'T';
}

struct redis *sentinel_primary(struct topology *topology) {
    int votes[NODES_MAX] = {0};
    for (int i = 0; i < SENTINELS; i++) {
        if (!can_answer(topology->sentinels[i]))
            continue;
        const char *named = redis_try(topology->sentinels[i], "SENTINEL GET-MASTER-ADDR-BY-NAME main");
        for (int node = 0; node < topology->node_count; node++)
            if (!strcmp(named, text("127.0.0.1\n%d", public_port(topology->nodes[node]))) &&
                ++votes[node] > SENTINELS / 2)
                return topology->nodes[node];
    }
    return NULL;
}

struct redis *sentinel_failover(struct topology *topology) {
    struct redis *before, *after;
    WAIT_UNTIL((before = sentinel_primary(topology)) != NULL);
    WAIT_UNTIL(!strcmp(redis_try(topology->sentinels[0], "SENTINEL FAILOVER main"), "OK"));
    WAIT_UNTIL((after = sentinel_primary(topology)) != NULL && after != before);
    return after;
}

static const char *node_id(struct redis *node) {
    return redis_do(node, "CLUSTER MYID");
}

void cluster_add_slots(struct redis *node, int first, int end) {
    const char **argv = rig_alloc((size_t)(2 + end - first) * sizeof *argv);
    int count = 0;
    argv[count++] = "CLUSTER";
    argv[count++] = "ADDSLOTS"; /* ADDSLOTSRANGE needs Redis 7 */
    for (int slot = first; slot < end; slot++)
        argv[count++] = text("%d", slot);
    redisContext *context = redis_connect(node);
    freeReplyObject(redisCommandArgv(context, count, argv, NULL));
    redisFree(context);
}

bool cluster_healthy(struct topology *topology) {
    for (int i = 0; i < topology->node_count; i++) {
        struct redis *node = topology->nodes[i];
        if (!can_answer(node) || !strstr(redis_try(node, "CLUSTER INFO"), "cluster_state:ok") ||
            strstr(redis_try(node, "CLUSTER NODES"), "fail"))
            return false;
    }
    return true;
}

/* A node can learn that another is a replica before it learns whose, and until then ignores its failover. */
static bool knows_replicas(struct redis *node, int count) {
    const char *nodes = redis_do(node, "CLUSTER NODES");
    return text_count(nodes, "slave") == count && !strstr(nodes, "slave - ");
}

struct topology *cluster_start_with(struct topology_options options) {
    int primaries = options.primaries ? options.primaries : 3, count = primaries * (1 + options.replicas);
    struct topology *topology =
        start_nodes(count, &options,
                    WORDS("--cluster-enabled", "yes", "--cluster-replica-validity-factor", "0",
                          "--cluster-allow-replica-migration", "no", "--repl-ping-replica-period", "1",
                          "--cluster-node-timeout", text("%d", failure_timeout_ms(&options))));
    struct redis **nodes = topology->nodes;
    for (int i = 0; i < count; i++)
        redis_do(nodes[i], "CLUSTER SET-CONFIG-EPOCH %d", i + 1);
    for (int i = 0; i < primaries; i++)
        cluster_add_slots(nodes[i], CLUSTER_SLOTS * i / primaries, CLUSTER_SLOTS * (i + 1) / primaries);
    for (int i = 0; i < count; i++)
        for (int other = 0; other < i; other++)
            redis_do(nodes[i], "CLUSTER MEET 127.0.0.1 %d", nodes[other]->port);
    for (int i = primaries; i < count; i++)
        WAIT_UNTIL(!strcmp(redis_try(nodes[i], "CLUSTER REPLICATE %s", node_id(nodes[i % primaries])), "OK"));
    for (int i = primaries; i < count; i++)
        replica_await(nodes[i], nodes[i % primaries]);
    for (int i = 0; i < count; i++)
        WAIT_UNTIL(knows_replicas(nodes[i], count - primaries));
    WAIT_UNTIL(cluster_healthy(topology));
    topology->flags = words_join(WORDS("--redis", text("redis://127.0.0.1:%d", public_port(nodes[0]))), NULL);
    return topology;
}

int cluster_slot(struct topology *topology, const char *key) {
    return (int)redis_number(topology->nodes[0], "CLUSTER KEYSLOT %s", key);
}

/* A node's line in CLUSTER NODES ends with its slots: "connected 0-99 101 [100->-id]". */
static bool claims_slot(struct redis *node, int slot) {
    const char *own = strstr(redis_try(node, "CLUSTER NODES"), "myself,master");
    char *at = own ? strstr(own, "connected") : NULL;
    if (!at)
        return false;
    for (at += strlen("connected"); at[0] == ' ' && at[1] != '[';) {
        long first = strtol(at, &at, 10), last = *at == '-' ? strtol(at + 1, &at, 10) : first;
        if (first <= slot && slot <= last)
            return true;
    }
    return false;
}

struct redis *cluster_owner(struct topology *topology, int slot) {
    for (int i = 0; i < topology->node_count; i++)
        if (can_answer(topology->nodes[i]) && claims_slot(topology->nodes[i], slot))
            return topology->nodes[i];
    return NULL;
}

void cluster_failover(struct redis *replica) {
    redis_do(replica, "CLUSTER FAILOVER");
    WAIT_UNTIL(redis_is_primary(replica));
}

void cluster_move_begin(int slot, struct redis *from, struct redis *to) {
    redis_do(to, "CLUSTER SETSLOT %d IMPORTING %s", slot, node_id(from));
    redis_do(from, "CLUSTER SETSLOT %d MIGRATING %s", slot, node_id(to));
}

int cluster_move_keys(int slot, struct redis *from, struct redis *to, int count) {
    char *keys = text("%s", redis_do(from, "CLUSTER GETKEYSINSLOT %d %d", slot, count)), *rest;
    int moved = 0;
    for (char *key = strtok_r(keys, "\n", &rest); key; key = strtok_r(NULL, "\n", &rest), moved++)
        redis_do(from, "MIGRATE 127.0.0.1 %d %s 0 10000 REPLACE", to->port, key);
    return moved;
}

void cluster_move_end(struct topology *topology, int slot, struct redis *from, struct redis *to) {
    const char *id = node_id(to);
    redis_do(to, "CLUSTER SETSLOT %d NODE %s", slot, id);
    /* The others also learn it by gossip, and replicas refuse the command. */
    redis_try(from, "CLUSTER SETSLOT %d NODE %s", slot, id);
    for (int i = 0; i < topology->node_count; i++)
        if (can_answer(topology->nodes[i]))
            redis_try(topology->nodes[i], "CLUSTER SETSLOT %d NODE %s", slot, id);
}
