/* Asks a server what it is, and so finds the primary where there are no witnesses. */
#include "daemon/redis/net/role.h"

#include "daemon/redis/net/cluster.h"

/* NULL if the daemon can work with this server. */
static const char *info_judge(const struct node *node, const char *info) {
    struct network *network = node->network;
    const char *objection = info_objection(info, !node->identified);
    if (objection || node->identified)
        return objection;
    bool cluster = info_is_cluster(info);
    if (network->topology == TOPOLOGY_UNKNOWN)
        network->topology = cluster ? TOPOLOGY_CLUSTER : TOPOLOGY_SINGLE;
    /* Keys are laid out for the topology, so it cannot change under held locks. */
    if (cluster != (network->topology == TOPOLOGY_CLUSTER))
        return cluster ? "it has become a Cluster node; restart lockd to use it"
                       : "it is no longer a Cluster node; restart lockd to use it";
    return NULL;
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
    const char *objection = info_judge(node, reply->str);
    if (objection) {
        link_drop(node->link, objection);
        return;
    }
    /* Asking again costs the server less than a new connection would. */
    if (!node->identified && info_is_loading(reply->str)) {
        link_explain(node->link, "it is loading its data", node->unready);
        node_end_poll(node);
        return;
    }
    /* A Cluster's replicas redirect every command, so their role needs no watching. */
    bool cluster = node->network->topology == TOPOLOGY_CLUSTER;
    bool replica = !cluster && info_is_replica(reply->str);
    if (replica && node->identified && !node->identity.replica) {
        /* Dialling again resolves the name again, which is how managed services point at a new primary. */
        link_drop(node->link, "it has become a replica");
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
