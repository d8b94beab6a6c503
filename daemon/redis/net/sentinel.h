/* Sentinels as witnesses: what to ask them, and how many there are. */
#ifndef LOCKD_REDIS_NET_SENTINEL_H
#define LOCKD_REDIS_NET_SENTINEL_H

#include "daemon/redis/net/node.h"

void sentinel_poll(struct node *node, bool with_list);
/* Dials the sentinels that the config leaves out. */
void sentinel_discover(struct network *network);

#endif
