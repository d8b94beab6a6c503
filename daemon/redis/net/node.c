/* The servers that the daemon knows of, each with its link and what it last said about who is primary. */
#include "daemon/redis/net/node.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <assert.h>
#include <event2/event.h>

static void network_changed(struct network *network) {
    event_active(network->changed, EV_TIMEOUT, 0);
}

bool node_begin_poll(struct node *node) {
    if (node->polling || !link_is_up(node->link))
        return false;
    node->polling = true;
    node->poll_sent_at = clock_now();
    return true;
}

bool node_begin_listing(struct node *node) {
    assert(node->polling);
    usec gap = node->network->redis_options.ping_interval;
    if (node->listed_at && node->poll_sent_at <= node->listed_at + gap)
        return false;
    node->listed_at = node->poll_sent_at;
    return true;
}

void node_end_poll(struct node *node) {
    node->polling = false;
    network_changed(node->network);
}

void node_record_votes(struct node *node, struct vote *votes, size_t count) {
    free(node->votes);
    node->votes = votes;
    node->vote_count = count;
    node->asked_at = node->poll_sent_at;
    node_end_poll(node);
}

static int vote_locate(const void *key, const void *element) {
    unsigned slot = *(const unsigned *)key;
    const struct vote *vote = element;
    return slot < vote->first ? -1 : slot > vote->last;
}

struct node *node_vote(const struct node *voter, unsigned slot) {
    if (voter->vote_count == 0)
        return NULL;
    const struct vote *vote = bsearch(&slot, voter->votes, voter->vote_count, sizeof *vote, vote_locate);
    return vote ? vote->primary : NULL;
}

static void on_opened(void *context) {
    struct node *node = context;
    node->network->connected(node);
}

static void node_forget(struct node *node) {
    node->poll_sent_at = node->listed_at = 0;
    node_record_votes(node, NULL, 0);
    free(node->peers);
    node->peers = NULL;
    free(node->nodes_text);
    node->nodes_text = NULL;
    node->peer_count = node->listed = 0;
    node->identified = node->identity.replica = false;
    failure_clear(&node->unready);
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

const struct failure *node_trouble(const struct node *node) {
    if (link_is_up(node->link) && node->identified)
        return NULL;
    return node->unready.kind ? &node->unready : link_failure(node->link);
}
