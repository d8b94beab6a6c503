/* Polls a Cluster node: its slot map, and which other nodes it knows. */
#ifndef LOCKD_REDIS_NET_CLUSTER_H
#define LOCKD_REDIS_NET_CLUSTER_H

#include "daemon/redis/net/node.h"

/* Does nothing if the node is down, or has yet to answer the last poll. */
void cluster_poll(struct node *node);
/* The node that a redirection from `sender` points to. NULL if it names none. */
struct node *cluster_redirection(struct node *sender, const char *error);
/* The slot of a key. */
unsigned cluster_key_slot(const char *key, size_t size);

#endif
