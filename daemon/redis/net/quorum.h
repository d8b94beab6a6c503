/* Counts the votes of the sentinels, or of a Cluster's nodes, on who is a slot's primary.
 *
 * A primary that has been deposed may go on answering, and cannot be relied on to know. But any two
 * majorities share a voter, and a voter never goes back to an older view. So a poll in which a majority
 * named the old primary was sent before any daemon could start using the new one.
 *
 * That needs both majorities to be of the same set. A failover changes the set of a Cluster's primaries:
 * with A replaced by its replica R, {A, C} is a majority of A, B and C, and {R, B} one of R, B and C. It
 * leaves the set of all nodes as it is. So every node is a voter, whatever its role or health. */
#ifndef LOCKD_REDIS_NET_QUORUM_H
#define LOCKD_REDIS_NET_QUORUM_H

#include "daemon/redis/net/node.h"

/* Counts the voters, and gives each one vote however many addresses it has. */
void quorum_count_voters(struct network *network);
/* The latest time such that a majority has named `primary` in polls sent then or later; 0 if none does. */
usec quorum_trusted_at(const struct network *network, unsigned slot, const struct node *primary);
/* Whom a majority names, or NULL. */
struct node *quorum_primary(const struct network *network, unsigned slot);
/* Whether a majority names it for some slot; in a Cluster, for one that it says is its own. */
bool quorum_names(const struct network *network, const struct node *primary);
/* Whether a majority answers at all. */
bool quorum_is_reachable(const struct network *network);
/* Why a slot may have no primary. Of kind FAILURE_NONE while some voter has yet to be tried. */
void quorum_explain(const struct network *network, struct failure *why);

#endif
