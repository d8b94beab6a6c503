/* Polls a Redis server with INFO: whether lockd can use it, and whether it is a primary, a replica or a
 * Cluster node. */
#ifndef LOCKD_REDIS_NET_ROLE_H
#define LOCKD_REDIS_NET_ROLE_H

#include "daemon/redis/net/node.h"

/* Does nothing if the node is down, or has yet to answer the last poll. The first answer from any node
 * decides the network's topology. */
void role_poll(struct node *node);

#endif
