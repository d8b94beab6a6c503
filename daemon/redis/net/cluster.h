/* A Cluster's nodes as witnesses: their slot maps, and how many of them there are. */
#ifndef LOCKD_REDIS_NET_CLUSTER_H
#define LOCKD_REDIS_NET_CLUSTER_H

#include "daemon/redis/net/node.h"

void cluster_poll(struct node *node, bool with_list);
/* Reads the node out of a redirection from `sender`. NULL if it names none. */
struct node *cluster_redirection(struct node *sender, const char *error);

#endif
