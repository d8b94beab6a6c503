/* A process through which the nodes of a Cluster talk to each other, and which can split them in two sides.
 * It leaves clients' and replicas' links alone. */
#ifndef LOCKD_TORTURE_BUS_H
#define LOCKD_TORTURE_BUS_H

#include "tests/support/topology.h"

/* Returns once all nodes use it. They go on doing so after a restart. */
struct bus *bus_start(struct topology *cluster);

/* Nodes that are split off hear only each other. */
void bus_split_off(struct bus *bus, const struct redis *node);
bool bus_is_split_off(const struct bus *bus, const struct redis *node);
/* The next primary to vote for a failover is split off as soon as its vote is through. */
void bus_split_off_next_voter(struct bus *bus);
bool bus_awaits_voter(const struct bus *bus);
void bus_heal(struct bus *bus);

#endif
