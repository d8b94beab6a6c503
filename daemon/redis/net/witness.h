/* Counts the votes of the sentinels, or of a Cluster's primaries, on who is a slot's primary.
 *
 * A primary that has been deposed may go on answering, and cannot be relied on to know. But any two
 * majorities share a witness, and a witness never goes back to an older view. So a poll in which a majority
 * named the old primary was sent before any daemon could start using the new one. */
#ifndef LOCKD_REDIS_NET_WITNESS_H
#define LOCKD_REDIS_NET_WITNESS_H

#include "daemon/redis/net/node.h"

/* Whom this witness names, or NULL. */
struct node *witness_names(const struct node *witness, unsigned slot);
/* When the oldest poll was sent of the freshest majority that names `primary`; 0 if no majority does. */
usec witness_trust(const struct network *network, unsigned slot, const struct node *primary);
/* Whom a majority names, or NULL. */
struct node *witness_verdict(const struct network *network, unsigned slot);
/* Whether a majority names it for some slot. */
bool witness_backs(const struct network *network, const struct node *primary);
/* Whether a majority answers at all. */
bool witness_quorum(const struct network *network);
/* Why a slot may have no verdict; "" while some witness that could tip it has yet to be tried. */
void witness_explain(const struct network *network, char cause[CAUSE_SIZE]);

#endif
