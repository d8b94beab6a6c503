/* A Cluster's primaries as witnesses: their slot maps, and how many of them there are. */
#include "daemon/redis/net/cluster.h"

#include "daemon/base/memory.h"
#include "daemon/redis/net/decoder.h"

#include <limits.h>

/* The CRC-16 of XMODEM, over the hash tag if there is one, as the Cluster specification defines. */
unsigned upstream_slot(const char *key, size_t size) {
    const char *open = memchr(key, '{', size);
    const char *close = open ? memchr(open, '}', size - (size_t)(open - key)) : NULL;
    if (close && close > open + 1) {
        key = open + 1;
        size = (size_t)(close - key);
    }
    unsigned crc = 0;
    for (size_t i = 0; i < size; i++) {
        crc ^= (unsigned)(unsigned char)key[i] << CHAR_BIT;
        for (int bit = 0; bit < CHAR_BIT; bit++)
            crc = crc & 0x8000 ? (crc << 1) ^ 0x1021 : crc << 1;
    }
    return crc % SLOT_COUNT;
}

/* A node that gives no host means the one that it was reached at. */
static struct node *node_named(struct node *sender, const char *host, long long port) {
    struct target target;
    if (!*host && sender->target.port == 0)
        return sender;
    if (!target_parse(&target, *host ? host : sender->target.host, port))
        return NULL;
    return node_get(sender->network, &target, false);
}

static bool claim_parse(struct node *sender, const redisReply *range, struct claim *claim) {
    const redisReply *first = reply_element(range, 0, REDIS_REPLY_INTEGER);
    const redisReply *last = reply_element(range, 1, REDIS_REPLY_INTEGER);
    const redisReply *owner = reply_element(range, 2, REDIS_REPLY_ARRAY);
    const redisReply *host = reply_element(owner, 0, REDIS_REPLY_STRING);
    const redisReply *port = reply_element(owner, 1, REDIS_REPLY_INTEGER);
    if (!first || !last || !port || first->integer < 0 || first->integer > last->integer ||
        last->integer >= SLOT_COUNT)
        return false;
    *claim = (struct claim){(unsigned)first->integer, (unsigned)last->integer,
                            node_named(sender, host ? host->str : "", port->integer)};
    return claim->primary != NULL;
}

static int claim_compare(const void *a, const void *b) {
    return (int)((const struct claim *)a)->first - (int)((const struct claim *)b)->first;
}

static void on_slots(void *context, const redisReply *reply) {
    struct node *node = context;
    if (!link_expect(node->link, reply, REDIS_REPLY_ARRAY))
        return;
    struct claim *claims = memory_new((reply->elements + 1) * sizeof *claims);
    for (size_t i = 0; i < reply->elements; i++) {
        if (!claim_parse(node, reply->element[i], &claims[i])) {
            free(claims);
            link_drop(node->link, "its slot map is nonsense, or has a primary with no usable address");
            return;
        }
    }
    qsort(claims, reply->elements, sizeof *claims, claim_compare);
    node_testify(node, claims, reply->elements);
}

void cluster_poll(struct node *node) {
    link_ask(node->link, (const char *[]){"CLUSTER", "SLOTS", NULL}, on_slots, node);
}

void cluster_census(struct network *network) {
    struct node *node;
    TAILQ_FOREACH (node, &network->nodes, entry)
        node->elector = false;
    network->electorate = 0;
    TAILQ_FOREACH (node, &network->nodes, entry) {
        for (size_t i = 0; i < node->claim_count; i++) {
            network->electorate += !node->claims[i].primary->elector;
            node->claims[i].primary->elector = true;
        }
    }
}

/* "ASK slot host:port", where an IPv6 host has no brackets. */
struct node *cluster_redirection(struct node *sender, const char *error) {
    const char *address = strrchr(error, ' ');
    const char *colon = address ? strrchr(address, ':') : NULL;
    if (!colon)
        return NULL;
    char host[HOST_SIZE];
    snprintf(host, sizeof host, "%.*s", (int)(colon - address - 1), address + 1);
    return node_named(sender, host, strtoll(colon + 1, NULL, 10));
}
