/* Checks that a single server's address still leads to the server that its link is connected to.
 *
 * A name, a proxy or a floating address can move to a promoted replica while old connections go on working.
 * Only a new connection shows that. So each check looks the name up, dials every address, and asks each
 * server who it is. If that finds another primary, the link is moved there. */
#ifndef LOCKD_REDIS_NET_ENDPOINT_H
#define LOCKD_REDIS_NET_ENDPOINT_H

#include "proto/terms.h"

struct endpoint;
struct node;

struct endpoint *endpoint_new(struct node *node);
void endpoint_free(struct endpoint *endpoint);
/* Checks run from the node's introduction until its connection ends. */
void endpoint_start(struct endpoint *endpoint);
void endpoint_stop(struct endpoint *endpoint);
/* Brings the next check forward, unless checks are failing. */
void endpoint_hurry(struct endpoint *endpoint);

/* When the latest lookup began that led to the connected server; 0 if there is none. */
usec endpoint_confirmed_at(const struct endpoint *endpoint);
/* Why that is not more recent, or NULL if the latest check succeeded. */
const char *endpoint_doubt(const struct endpoint *endpoint);
/* The same, but only once the server should not be used any more. */
const char *endpoint_trouble(const struct endpoint *endpoint);

#endif
