/* Asks a server what it is, and so finds the primary where there are no witnesses. */
#include "daemon/redis/net/role.h"

#include <stdlib.h>
#include <string.h>

enum { CHAIN_MAX = 4 };

/* `label` runs from the line break before a field's name to the colon after it. */
static void info_field(const char *info, const char *label, char value[HOST_SIZE]) {
    const char *found = strstr(info, label);
    found = found ? found + strlen(label) : "";
    snprintf(value, HOST_SIZE, "%.*s", (int)strcspn(found, "\r\n"), found);
}

/* NULL if the daemon can work with this server. */
static const char *introduction_judge(struct network *network, const char *info) {
    if (!strstr(info, "# "))
        return "it sent nonsense (a reply to INFO with no section); is this a Redis port?";
    if (strstr(info, "_mode:sentinel"))
        return "it is a sentinel: name it in sentinels, and set sentinel_name";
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

/* INFO says what ROLE does, and the scripts need it in the ACL anyway. */
static void on_info(void *context, const redisReply *reply) {
    struct node *node = context;
    if (!link_expect(node->link, reply, REDIS_REPLY_STRING))
        return;
    const char *objection = node->introduced ? NULL : introduction_judge(node->network, reply->str);
    if (objection) {
        link_drop(node->link, objection);
        return;
    }
    /* Asking again costs the server less than a new connection would. */
    if (!node->introduced && strstr(reply->str, "\nloading:1")) {
        link_blame(node->link, "it is loading its data", node->unready);
        node->polling = false;
        network_stir(node->network);
        return;
    }
    /* A Cluster's replicas redirect every command, so their role needs no watching. */
    bool cluster = node->network->topology == TOPOLOGY_CLUSTER;
    bool replica = !cluster && strstr(reply->str, "\nrole:slave");
    if (replica && node->introduced && !node->replica) {
        role_lose(node);
        return;
    }
    char host[HOST_SIZE];
    char port[HOST_SIZE];
    info_field(reply->str, "\nmaster_host:", host);
    info_field(reply->str, "\nmaster_port:", port);
    if (!target_parse(&node->upstream, host, strtoll(port, NULL, 10)))
        node->upstream.port = 0;
    node->replica = replica;
    node->introduced = true;
    node->polling = false;
    if (cluster)
        node_poll(node);
    network_stir(node->network);
}

void role_poll(struct node *node) {
    link_ask(node->link, (const char *[]){"INFO", node->introduced ? "replication" : NULL, NULL}, on_info,
             node);
}

struct node *role_follow(struct network *network, struct node *previous) {
    /* Losing the replica that showed the way is no reason to leave the server that it led to. */
    struct node *node = node_trouble(network->seed) ? previous : network->seed;
    for (int hops = 0; hops < CHAIN_MAX && node->replica && node->upstream.port; hops++) {
        struct node *next = node_get(network, &node->upstream, false);
        if (!next)
            break;
        node = next;
    }
    return node;
}
