/* Sentinels as witnesses: what to ask them, and how many there are. */
#ifndef LOCKD_REDIS_NET_SENTINEL_H
#define LOCKD_REDIS_NET_SENTINEL_H

#include "daemon/redis/net/node.h"

void sentinel_poll(struct node *node);
/* Dials the sentinels that the config leaves out, and gives each sentinel one vote however many addresses
 * it has. */
void sentinel_census(struct network *network);

#endif
