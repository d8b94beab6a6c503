/* Polls a Cluster node: its slot map, and which other nodes it knows. */
#include "daemon/redis/net/cluster.h"

#include "daemon/base/memory.h"
#include "daemon/redis/net/decoder.h"

#include <limits.h>

/* The CRC-16 of XMODEM, over the hash tag if there is one, as the Cluster specification defines. */
unsigned cluster_key_slot(const char *key, size_t size) {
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

/* `address` is "host:port" and ends after `size` bytes. An IPv6 host has no brackets. */
static struct node *node_addressed(struct node *sender, const char *address, size_t size) {
    const char *colon = memrchr(address, ':', size);
    if (!colon)
        return NULL;
    char host[HOST_SIZE];
    snprintf(host, sizeof host, "%.*s", (int)(colon - address), address);
    long long port = strtoll(colon + 1, NULL, 10);
    return port ? node_named(sender, host, port) : NULL;
}

/* A line of CLUSTER NODES: "ID HOST:PORT@BUS_PORT FLAGS ...". */
struct cluster_member {
    char id[SERVER_ID_SIZE], address[2 * HOST_SIZE], flags[128];
};

/* Advances `*text` past the next member. A node in its handshake has a made-up id, and is none yet. */
static bool member_next(const char **text, struct cluster_member *member) {
    while (**text) {
        char line[sizeof *member];
        size_t size = strcspn(*text, "\n");
        snprintf(line, sizeof line, "%.*s", (int)size, *text);
        *text += size + ((*text)[size] != 0);
        if (sscanf(line, "%40s %511s %127s", member->id, member->address, member->flags) == 3 &&
            !strstr(member->flags, "handshake"))
            return true;
    }
    return false;
}

static void on_nodes(void *context, const redisReply *reply) {
    struct node *node = context;
    if (!link_expect(node->link, reply, REDIS_REPLY_STRING))
        return;
    size_t count = 0;
    bool identified = false;
    struct cluster_member member;
    for (const char *text = reply->str; member_next(&text, &member); count++) {
        if (strstr(member.flags, "myself")) {
            memcpy(node->identity.id, member.id, sizeof node->identity.id);
            identified = true;
        }
    }
    if (!identified || count >= NODES_MAX) {
        link_drop(node->link, FAILURE_OTHER,
                  identified ? "its Cluster has more nodes than lockd can poll"
                             : "its list of nodes is nonsense");
        return;
    }
    node->listed = count;
    node->nodes_text = must(strdup(reply->str));
}

/* The node of this id, at the address that the slot map gives; NULL if it gives none. */
static struct node *slots_find(struct node *sender, const redisReply *slots, const char *id) {
    for (size_t i = 0; i < slots->elements; i++) {
        const redisReply *server;
        for (size_t at = 2; (server = reply_element(slots->element[i], at, REDIS_REPLY_ARRAY)); at++) {
            const redisReply *host = reply_element(server, 0, REDIS_REPLY_STRING);
            const redisReply *port = reply_element(server, 1, REDIS_REPLY_INTEGER);
            const redisReply *name = reply_element(server, 2, REDIS_REPLY_STRING);
            if (port && name && strcmp(name->str, id) == 0)
                return node_named(sender, host ? host->str : "", port->integer);
        }
    }
    return NULL;
}

/* Only the slot map has the addresses that clients are meant to use, but it leaves some nodes out. */
static void members_dial(struct node *node, const redisReply *slots) {
    struct cluster_member member;
    for (const char *text = node->nodes_text; member_next(&text, &member);)
        if (!slots_find(node, slots, member.id) && !strstr(member.flags, "myself"))
            node_addressed(node, member.address, strcspn(member.address, "@,"));
    free(node->nodes_text);
    node->nodes_text = NULL;
}

static bool vote_parse(struct node *sender, const redisReply *range, struct vote *vote) {
    const redisReply *first = reply_element(range, 0, REDIS_REPLY_INTEGER);
    const redisReply *last = reply_element(range, 1, REDIS_REPLY_INTEGER);
    const redisReply *owner = reply_element(range, 2, REDIS_REPLY_ARRAY);
    const redisReply *host = reply_element(owner, 0, REDIS_REPLY_STRING);
    const redisReply *port = reply_element(owner, 1, REDIS_REPLY_INTEGER);
    if (!first || !last || !port || first->integer < 0 || first->integer > last->integer ||
        last->integer >= SLOT_COUNT)
        return false;
    *vote = (struct vote){(unsigned)first->integer, (unsigned)last->integer,
                          node_named(sender, host ? host->str : "", port->integer)};
    return vote->primary != NULL;
}

static int vote_compare(const void *a, const void *b) {
    return (int)((const struct vote *)a)->first - (int)((const struct vote *)b)->first;
}

static void on_slots(void *context, const redisReply *reply) {
    struct node *node = context;
    if (!link_expect(node->link, reply, REDIS_REPLY_ARRAY))
        return;
    struct vote *votes = memory_new((reply->elements + 1) * sizeof *votes);
    for (size_t i = 0; i < reply->elements; i++) {
        if (!vote_parse(node, reply->element[i], &votes[i])) {
            free(votes);
            link_drop(node->link, FAILURE_OTHER,
                      "its slot map is nonsense, or has a primary with no usable address");
            return;
        }
    }
    qsort(votes, reply->elements, sizeof *votes, vote_compare);
    if (node->nodes_text)
        members_dial(node, reply);
    node_record_votes(node, votes, reply->elements);
}

void cluster_poll(struct node *node) {
    if (!node_begin_poll(node))
        return;
    if (node_begin_listing(node))
        link_ask(node->link, (const char *[]){"CLUSTER", "NODES", NULL}, on_nodes, node);
    link_ask(node->link, (const char *[]){"CLUSTER", "SLOTS", NULL}, on_slots, node);
}

/* "ASK slot host:port" */
struct node *cluster_redirection(struct node *sender, const char *error) {
    const char *space = strrchr(error, ' ');
    return space ? node_addressed(sender, space + 1, strlen(space + 1)) : NULL;
}
