/* The servers that the daemon knows of, each with its link and what it last said about who is primary. */
#ifndef LOCKD_REDIS_NET_NODE_H
#define LOCKD_REDIS_NET_NODE_H

#include "daemon/redis/net/address_watch.h"
#include "daemon/redis/net/info.h"
#include "daemon/redis/net/link.h"
#include "daemon/redis/upstream.h"

#include <sys/queue.h>

enum { SLOT_COUNT = 16384, NODES_MAX = 512 };
#define POLL_GAP_MIN (20 * MSEC)

/* A witness's word that a server is the primary of some slots. */
struct vote {
    unsigned first, last;
    struct node *primary;
};

/* A sentinel that another has heard of. */
struct sentinel_peer {
    char id[SERVER_ID_SIZE];
    struct target target;
};

struct node {
    TAILQ_ENTRY(node) entry;
    struct network *network;
    struct target target;
    struct link *link;
    struct address_watch *watch; /* NULL unless it has been a single server over TCP */
    bool sentinel;
    bool elected;    /* the witnesses named it as a primary at the latest review */
    bool configured; /* kept for ever */
    usec wanted_at;  /* when something last named it; the others go a while after that */

    /* The rest is what it said over the present connection. */
    usec poll_sent_at;
    char unready[CAUSE_SIZE]; /* if not "", why its introduction is put off */
    bool polling;
    bool identified;
    bool replica;
    usec role_asked_at;
    struct target replica_of; /* a replica's primary; its port is 0 if unknown */

    usec asked_at;      /* when the poll behind the claims was sent; 0 if it has answered none */
    struct vote *votes; /* in order of slot */
    size_t vote_count;
    bool is_voter; /* its claims are votes */

    char id[SERVER_ID_SIZE]; /* outlives the connection */
    size_t listed;           /* how many witnesses it knows of, itself included */
    usec listed_at;          /* when it was last asked for them; 0 if never */
    char *nodes_text;        /* a reply to CLUSTER NODES, until the slot map behind it arrives */
    struct sentinel_peer *peers;
    size_t peer_count;
};

struct network {
    TAILQ_HEAD(, node) nodes;
    size_t node_count;
    struct link_options redis_options, sentinel_options;
    const char *sentinel_name;
    size_t listed; /* the most witnesses that any of them knows of */
    enum topology topology;
    struct node *seed;     /* the `redis` setting; NULL under Sentinel */
    size_t voter_count;    /* how many witnesses exist, reachable or not */
    usec down_after;       /* the latest that a sentinel said of that setting, or 0 */
    usec check_interval;   /* of endpoints */
    struct event *changed; /* activated whenever a node's state changes */
};

/* NULL if there is none. */
struct node *node_find(const struct network *network, const struct target *target, bool sentinel);
/* Finds the node, or dials it. NULL if there are too many. */
struct node *node_get(struct network *network, const struct target *target, bool sentinel);
void node_free(struct node *node);
/* Asks it who is primary, unless it is down or has yet to answer the last poll. */
void node_poll(struct node *node);
/* Ends a poll, and takes over the claims. */
void node_record_votes(struct node *node, struct vote *votes, size_t count);
/* NULL if it is connected and has introduced itself, else why not, or "" at the first attempt. */
const char *node_trouble(const struct node *node);
void network_changed(struct network *network);

#endif
