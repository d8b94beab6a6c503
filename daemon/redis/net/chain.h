/* Finds the primary where there are no voters. The configured server may be a replica, even of another
 * replica; the chain is the way from it to the primary. */
#ifndef LOCKD_REDIS_NET_CHAIN_H
#define LOCKD_REDIS_NET_CHAIN_H

#include "daemon/redis/net/node.h"

struct chain {
    const struct node *primary;            /* NULL if it leads to none */
    usec trusted_at;                       /* as in struct outcome */
    const struct failure *doubt, *trouble; /* the first that an address watch on the way has, or NULL */
    bool uses_dns;
};

/* Dials each server on the way, and returns the last, which may still be a replica. */
struct node *chain_follow(struct network *network);
/* What is known of the chain now. Changes nothing. */
struct chain chain_read(const struct network *network);

#endif
