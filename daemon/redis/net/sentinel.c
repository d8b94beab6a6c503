/* Polls a sentinel: whom it names as the primary, and which other sentinels it knows. */
#include "daemon/redis/net/sentinel.h"

#include "daemon/base/memory.h"
#include "daemon/redis/net/decoder.h"
#include "proto/duration.h"

enum { PEERS_MAX = 64 };

static bool address_parse(struct target *target, const redisReply *host, const redisReply *port) {
    return host && port && target_parse(target, host->str, strtoll(port->str, NULL, 10));
}

static const redisReply *field_find(const redisReply *pairs, const char *name) {
    const redisReply *key;
    for (size_t i = 0; (key = reply_element(pairs, i, REDIS_REPLY_STRING)); i += 2)
        if (strcmp(key->str, name) == 0)
            return reply_element(pairs, i + 1, REDIS_REPLY_STRING);
    return NULL;
}

static void on_id(void *context, const redisReply *reply) {
    struct node *node = context;
    if (reply_has_error(reply, "unknown command"))
        link_drop(node->link, FAILURE_SENTINEL, "it is no sentinel");
    if (!link_expect(node->link, reply, REDIS_REPLY_STRING))
        return;
    snprintf(node->identity.id, sizeof node->identity.id, "%s", reply->str);
    node->identified = true;
}

static void on_peers(void *context, const redisReply *reply) {
    struct node *node = context;
    if (reply_has_error(reply, "No such master"))
        link_drop(node->link, FAILURE_SENTINEL, "it monitors no primary by the name in sentinel_name");
    if (!link_expect(node->link, reply, REDIS_REPLY_ARRAY))
        return;
    if (reply->elements > PEERS_MAX) {
        link_drop(node->link, FAILURE_SENTINEL, "it knows more sentinels than lockd can poll");
        return;
    }
    free(node->peers);
    node->peers = memory_new((reply->elements + 1) * sizeof *node->peers);
    node->peer_count = 0;
    node->listed = reply->elements + 1;
    for (size_t i = 0; i < reply->elements; i++) {
        const redisReply *pairs = reply->element[i];
        const redisReply *id = field_find(pairs, "runid");
        struct sentinel_peer *peer = &node->peers[node->peer_count++];
        if (id)
            snprintf(peer->id, sizeof peer->id, "%s", id->str);
        /* One whose address has been taken over is listed with port 0. It cannot be asked, but it counts. */
        address_parse(&peer->target, field_find(pairs, "ip"), field_find(pairs, "port"));
    }
}

static void on_primary(void *context, const redisReply *reply) {
    struct node *node = context;
    if (!link_expect(node->link, reply, REDIS_REPLY_ARRAY))
        return;
    struct target target;
    if (!address_parse(&target, reply_element(reply, 0, REDIS_REPLY_STRING),
                       reply_element(reply, 1, REDIS_REPLY_STRING))) {
        link_drop(node->link, FAILURE_OTHER, "it sent nonsense for the primary's address");
        return;
    }
    struct vote *vote = memory_new(sizeof *vote);
    *vote = (struct vote){0, SLOT_COUNT - 1, node_get(node->network, &target, false)};
    node_record_votes(node, vote, 1);
}

/* Only for advice, so a refusal is no fault. */
static void on_settings(void *context, const redisReply *reply) {
    struct node *node = context;
    const redisReply *value = reply ? field_find(reply, "down-after-milliseconds") : NULL;
    uint64_t ms;
    if (value && number_parse(value->str, DURATION_MAX / MSEC, &ms))
        node->network->down_after = (usec)ms * MSEC;
}

void sentinel_poll(struct node *node) {
    if (!node_begin_poll(node))
        return;
    const char *name = node->network->sentinel_name;
    if (!node->identified)
        link_ask(node->link, (const char *[]){"SENTINEL", "MYID", NULL}, on_id, node);
    if (node_begin_listing(node)) {
        link_ask(node->link, (const char *[]){"SENTINEL", "MASTER", name, NULL}, on_settings, node);
        link_ask(node->link, (const char *[]){"SENTINEL", "SENTINELS", name, NULL}, on_peers, node);
    }
    link_ask(node->link, (const char *[]){"SENTINEL", "GET-MASTER-ADDR-BY-NAME", name, NULL}, on_primary,
             node);
}

static bool id_is_configured(const struct network *network, const char *id) {
    const struct node *node;
    TAILQ_FOREACH (node, &network->nodes, entry)
        if (node->configured && strcmp(node->identity.id, id) == 0)
            return true;
    return false;
}

void sentinel_discover(struct network *network) {
    const struct node *node;
    TAILQ_FOREACH (node, &network->nodes, entry)
        for (size_t i = 0; i < node->peer_count; i++)
            if (node->peers[i].target.port && !id_is_configured(network, node->peers[i].id))
                node_get(network, &node->peers[i].target, true);
}
