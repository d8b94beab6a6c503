/* Asks a server what it is, and so finds the primary where there are no witnesses. */
#ifndef LOCKD_REDIS_NET_ROLE_H
#define LOCKD_REDIS_NET_ROLE_H

#include "daemon/redis/net/node.h"

/* The first answer settles the network's topology. */
void role_poll(struct node *node);
/* Takes note that it refused a write as a replica. */
void role_lose(struct node *node);
/* The configured server, or if that is a replica, the server at the head of its chain. `previous` is what
 * this returned last. */
struct node *role_follow(struct network *network, struct node *previous);

#endif
