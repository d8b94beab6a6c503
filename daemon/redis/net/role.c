/* Asks a server what it is, and so finds the primary where there are no witnesses. */
#include "daemon/redis/net/role.h"

#include "daemon/redis/net/tls.h"

#include <string.h>
#include <sys/param.h>

enum { CHAIN_MAX = 4 };

/* NULL if the daemon can work with this server. */
static const char *info_judge(const struct node *node, const char *info) {
    struct network *network = node->network;
    const char *objection = info_objection(info, !node->identified);
    if (objection || node->identified)
        return objection;
    bool cluster = strstr(info, "\ncluster_enabled:1") != NULL;
    if (network->topology == TOPOLOGY_UNKNOWN)
        network->topology = cluster ? TOPOLOGY_CLUSTER : TOPOLOGY_SINGLE;
    /* Keys are laid out for the topology, so it cannot change under held locks. */
    if (cluster != (network->topology == TOPOLOGY_CLUSTER))
        return cluster ? "it has become a Cluster node; restart lockd to use it"
                       : "it is no longer a Cluster node; restart lockd to use it";
    return NULL;
}

void role_lose(struct node *node) {
    /* Dialling again resolves the name again, which is how managed services point at a new primary. */
    link_drop(node->link, "it has become a replica");
}

static void node_identify(struct node *node, const char *info) {
    node->identified = true;
    if (node->network->topology == TOPOLOGY_CLUSTER)
        return;
    info_identify(info, node->id);
    if (node->network->topology != TOPOLOGY_SINGLE || node->target.port == 0)
        return;
    if (!node->watch)
        node->watch = address_watch_new(node);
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
    if (!node->identified && strstr(reply->str, "\nloading:1")) {
        link_explain(node->link, "it is loading its data", node->unready);
        node->polling = false;
        network_changed(node->network);
        return;
    }
    /* A Cluster's replicas redirect every command, so their role needs no watching. */
    bool cluster = node->network->topology == TOPOLOGY_CLUSTER;
    bool replica = !cluster && info_is_replica(reply->str);
    if (replica && node->identified && !node->replica) {
        role_lose(node);
        return;
    }
    node->replica_of = info_primary(reply->str);
    node->replica = replica;
    node->role_asked_at = node->poll_sent_at;
    if (!node->identified)
        node_identify(node, reply->str);
    node->polling = false;
    if (cluster)
        node_poll(node);
    network_changed(node->network);
}

void role_poll(struct node *node) {
    link_ask(node->link, (const char *[]){"INFO", node->identified ? "replication" : NULL, NULL}, on_info,
             node);
}

struct node *role_follow(struct network *network) {
    struct node *node = network->seed;
    for (int hops = 0; hops < CHAIN_MAX && node->replica && node->replica_of.port; hops++) {
        struct node *next = node_get(network, &node->replica_of, false);
        if (!next)
            break;
        node = next;
    }
    return node;
}

/* Another daemon could be led elsewhere at any step of the way, so the oldest confirmation counts. */
struct chain role_chain(const struct network *network) {
    struct chain chain = {.trusted_at = NEVER};
    const struct node *node = network->seed;
    for (int hops = 0; node && hops <= CHAIN_MAX; hops++) {
        chain.uses_dns |= node->target.port && tls_host_is_name(node->target.host);
        if (node->watch) {
            chain.trusted_at = MIN(chain.trusted_at, address_watch_confirmed_at(node->watch));
            chain.doubt = chain.doubt ? chain.doubt : address_watch_doubt(node->watch);
            chain.trouble = chain.trouble ? chain.trouble : address_watch_trouble(node->watch);
        }
        if (!node->replica) {
            chain.primary = node;
            break;
        }
        chain.trusted_at = MIN(chain.trusted_at, node->role_asked_at);
        node = node->replica_of.port ? node_find(network, &node->replica_of, false) : NULL;
    }
    return chain;
}
