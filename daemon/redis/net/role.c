/* Polls a Redis server with INFO. */
#include "daemon/redis/net/role.h"

#include "daemon/redis/net/cluster.h"

/* Keys are laid out for the topology, so the first answer decides it for good. */
static bool topology_agrees(struct network *network, bool cluster) {
    if (network->topology == TOPOLOGY_UNKNOWN)
        network->topology = cluster ? TOPOLOGY_CLUSTER : TOPOLOGY_SINGLE;
    return cluster == (network->topology == TOPOLOGY_CLUSTER);
}

static void node_identify(struct node *node, const char *info) {
    struct network *network = node->network;
    node->identified = true;
    if (network->topology == TOPOLOGY_CLUSTER)
        return;
    info_identify(info, node->identity.id);
    if (network->topology != TOPOLOGY_SINGLE || node->target.port == 0)
        return;
    if (!node->watch) {
        struct watched_server server = {&node->target, node->link, &node->identity, network->check_interval,
                                        network->changed};
        node->watch = address_watch_new(&server, &network->redis_options);
    }
    address_watch_start(node->watch);
}

/* INFO says what ROLE does, and the scripts need it in the ACL anyway. */
static void on_info(void *context, const redisReply *reply) {
    struct node *node = context;
    if (!link_expect(node->link, reply, REDIS_REPLY_STRING))
        return;
    struct failure why;
    if (info_is_unusable(reply->str, !node->identified, &why)) {
        link_drop(node->link, why.kind, why.text);
        return;
    }
    if (!node->identified && !topology_agrees(node->network, info_is_cluster(reply->str))) {
        link_drop(node->link, FAILURE_OTHER,
                  info_is_cluster(reply->str) ? "it has become a Cluster node; restart lockd to use it"
                                              : "it is no longer a Cluster node; restart lockd to use it");
        return;
    }
    /* Asking again costs the server less than a new connection would. */
    if (!node->identified && info_is_loading(reply->str)) {
        link_explain(node->link, FAILURE_OTHER, "it is loading its data", &node->unready);
        node_end_poll(node);
        return;
    }
    /* A Cluster's replicas redirect every command, so their role needs no watching. */
    bool cluster = node->network->topology == TOPOLOGY_CLUSTER;
    bool replica = !cluster && info_is_replica(reply->str);
    if (replica && node->identified && !node->identity.replica) {
        /* Dialling again resolves the name again, which is how managed services point at a new primary. */
        link_drop(node->link, FAILURE_REPLICATION, "it has become a replica");
        return;
    }
    node->replica_of = info_primary(reply->str);
    node->identity.replica = replica;
    node->role_asked_at = node->poll_sent_at;
    if (!node->identified)
        node_identify(node, reply->str);
    node_end_poll(node);
    if (cluster)
        cluster_poll(node);
}

void role_poll(struct node *node) {
    if (!node_begin_poll(node))
        return;
    link_ask(node->link, (const char *[]){"INFO", node->identified ? "replication" : NULL, NULL}, on_info,
             node);
}
