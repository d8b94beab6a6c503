/* The servers that the daemon knows of, each with its link and what it last said about who is primary. */
#ifndef LOCKD_REDIS_NET_NODE_H
#define LOCKD_REDIS_NET_NODE_H

#include "daemon/redis/net/address_watch.h"
#include "daemon/redis/net/info.h"
#include "daemon/redis/net/link.h"
#include "daemon/redis/upstream.h"

#include <sys/queue.h>

enum { SLOT_COUNT = 16384, NODES_MAX = 512 };

/* Whom a sentinel or a Cluster node names as the primary of a range of slots. */
struct vote {
    unsigned first, last;
    struct node *primary; /* NULL if there was no room for another node */
};

/* A sentinel that another one lists. */
struct sentinel_peer {
    char id[SERVER_ID_SIZE];
    struct target target;
};

/* One address of a Redis server or a sentinel. A poll asks it who is primary: see role.h, sentinel.h and
 * cluster.h. */
struct node {
    TAILQ_ENTRY(node) entry;
    struct network *network;
    struct target target;
    struct link *link;
    struct address_watch *watch; /* NULL unless it has been a single server over TCP */
    bool sentinel;
    bool configured; /* the settings name it, so it is never freed */
    usec wanted_at;  /* when a reply last named it; it is freed a while after that */
    bool is_voter;   /* its votes count: see quorum_count_voters() */
    bool elected;    /* a majority named it as a primary at the latest router_review() */

    /* The rest, but for the id, is forgotten when the connection ends. */
    struct identity identity;
    bool identified;        /* it has said who it is, and can be used */
    struct failure unready; /* why it is connected but not identified, if that is known */
    bool polling;
    usec poll_sent_at;

    usec role_asked_at;       /* when the poll behind `identity.replica` was sent */
    struct target replica_of; /* a replica's primary; its port is 0 if unknown */

    usec asked_at;      /* when the poll behind the votes was sent; 0 if it has answered none */
    struct vote *votes; /* in order of slot */
    size_t vote_count;

    size_t listed;    /* how many voters it knows of, itself included */
    usec listed_at;   /* when it was last asked for them; 0 if never */
    char *nodes_text; /* a reply to CLUSTER NODES, until the slot map behind it arrives */
    struct sentinel_peer *peers;
    size_t peer_count;
};

/* All the nodes, and what they share. */
struct network {
    TAILQ_HEAD(, node) nodes;
    size_t node_count;
    struct link_options redis_options, sentinel_options;
    const char *sentinel_name;
    enum topology topology;
    struct node *seed;   /* the `redis` setting; NULL under Sentinel */
    size_t listed;       /* the most voters that any node knows of */
    size_t voter_count;  /* how many exist, reachable or not */
    usec down_after;     /* the sentinels' down-after-milliseconds, or 0 if unknown */
    usec check_interval; /* of address watches */

    void (*connected)(struct node *node); /* runs when a node's link has come up */
    struct event *changed;                /* activated whenever a node's state changes */
};

/* NULL if there is none. */
struct node *node_find(const struct network *network, const struct target *target, bool sentinel);
/* Finds the node, or adds and dials it. NULL if there are too many. */
struct node *node_get(struct network *network, const struct target *target, bool sentinel);
void node_free(struct node *node);

/* False if the node is down, or has yet to answer the last poll. Else the caller must send one. */
bool node_begin_poll(struct node *node);
/* True if this poll must ask for the list of voters too. That rarely changes, so quick polls leave it out. */
bool node_begin_listing(struct node *node);
void node_end_poll(struct node *node);
/* Ends a poll, and replaces the node's votes with these, which it will free. */
void node_record_votes(struct node *node, struct vote *votes, size_t count);
/* Whom it names as this slot's primary, or NULL. */
struct node *node_vote(const struct node *voter, unsigned slot);

/* NULL if it is connected and identified, else why not: of kind FAILURE_NONE during the first attempt. */
const struct failure *node_trouble(const struct node *node);

#endif
