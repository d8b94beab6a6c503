/* Asks a server what it is, and so finds the primary where there are no witnesses. */
#ifndef LOCKD_REDIS_NET_ROLE_H
#define LOCKD_REDIS_NET_ROLE_H

#include "daemon/redis/net/node.h"

/* The first answer settles the network's topology. */
void role_poll(struct node *node);
/* Takes note that it refused a write as a replica. */
void role_lose(struct node *node);
/* The configured server, or if that is a replica, the server at the head of its chain. */
struct node *role_follow(struct network *network);

/* What is known of the way from the configured server to its primary. */
struct chain {
    const struct node *primary; /* NULL if it leads to none */
    usec trusted_at;
    const char *doubt, *trouble; /* the first that an endpoint on the way has, or NULL */
    bool uses_dns;
};
struct chain role_chain(const struct network *network);

#endif
