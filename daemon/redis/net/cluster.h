/* A Cluster's primaries as witnesses: their slot maps, and how many of them there are. */
#ifndef LOCKD_REDIS_NET_CLUSTER_H
#define LOCKD_REDIS_NET_CLUSTER_H

#include "daemon/redis/net/node.h"

void cluster_poll(struct node *node);
/* Gives a vote to every node that owns a slot in anybody's map. While the maps differ that is more nodes
 * than any one of them shows, so that a deposed primary and its heir cannot each tip a majority. */
void cluster_census(struct network *network);
/* Reads the node out of a redirection from `sender`. NULL if it names none. */
struct node *cluster_redirection(struct node *sender, const char *error);

#endif
