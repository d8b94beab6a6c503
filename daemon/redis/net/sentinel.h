/* Polls a sentinel: whom it names as the primary, and which other sentinels it knows. */
#ifndef LOCKD_REDIS_NET_SENTINEL_H
#define LOCKD_REDIS_NET_SENTINEL_H

#include "daemon/redis/net/node.h"

/* Does nothing if the node is down, or has yet to answer the last poll. */
void sentinel_poll(struct node *node);
/* Dials the sentinels that others list and the settings leave out. */
void sentinel_discover(struct network *network);

#endif
