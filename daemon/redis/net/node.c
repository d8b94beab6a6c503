/* The servers that the daemon knows of, each with its link and what it last said about who is primary. */
#include "daemon/redis/net/node.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/redis/net/cluster.h"
#include "daemon/redis/net/role.h"
#include "daemon/redis/net/sentinel.h"

#include <event2/event.h>

void network_changed(struct network *network) {
    event_active(network->changed, EV_TIMEOUT, 0);
}

void node_poll(struct node *node) {
    if (node->polling || !link_is_up(node->link))
        return;
    node->polling = true;
    node->poll_sent_at = clock_now();
    if (!node->sentinel && !(node->identified && node->network->topology == TOPOLOGY_CLUSTER)) {
        role_poll(node);
        return;
    }
    /* The list of witnesses rarely changes, so quick polls leave it out. */
    usec list_gap = node->network->redis_options.ping_interval;
    bool with_list = !node->listed_at || node->poll_sent_at > node->listed_at + list_gap;
    if (with_list)
        node->listed_at = node->poll_sent_at;
    if (node->sentinel)
        sentinel_poll(node, with_list);
    else
        cluster_poll(node, with_list);
}

void node_record_votes(struct node *node, struct vote *votes, size_t count) {
    free(node->votes);
    node->votes = votes;
    node->vote_count = count;
    node->asked_at = node->poll_sent_at;
    node->polling = false;
    network_changed(node->network);
}

static void on_opened(void *context) {
    node_poll(context);
}

static void node_forget(struct node *node) {
    node->poll_sent_at = node->listed_at = 0;
    node_record_votes(node, NULL, 0);
    free(node->peers);
    node->peers = NULL;
    free(node->nodes_text);
    node->nodes_text = NULL;
    node->peer_count = node->listed = 0;
    node->identified = node->replica = false;
    *node->unready = 0;
    if (node->watch)
        address_watch_stop(node->watch);
}

static void on_failed(void *context) {
    node_forget(context);
}

struct node *node_find(const struct network *network, const struct target *target, bool sentinel) {
    struct node *node;
    TAILQ_FOREACH (node, &network->nodes, entry)
        if (node->sentinel == sentinel && target_equal(&node->target, target))
            break;
    return node;
}

struct node *node_get(struct network *network, const struct target *target, bool sentinel) {
    static const struct link_hooks hooks = {.opened = on_opened, .failed = on_failed};
    struct node *node = node_find(network, target, sentinel);
    if (!node) {
        if (network->node_count == NODES_MAX)
            return NULL;
        node = memory_new(sizeof *node);
        node->network = network;
        node->target = *target;
        node->sentinel = sentinel;
        node->link =
            link_new(sentinel ? &network->sentinel_options : &network->redis_options, target, &hooks, node);
        TAILQ_INSERT_TAIL(&network->nodes, node, entry);
        network->node_count++;
    }
    node->wanted_at = clock_now();
    return node;
}

void node_free(struct node *node) {
    TAILQ_REMOVE(&node->network->nodes, node, entry);
    node->network->node_count--;
    link_free(node->link);
    node_forget(node);
    if (node->watch)
        address_watch_free(node->watch);
    free(node);
}

const char *node_trouble(const struct node *node) {
    if (link_is_up(node->link) && node->identified)
        return NULL;
    return *node->unready ? node->unready : link_cause(node->link);
}
