/* The connection that waits for published messages, on whichever server it is pointed at. */
#ifndef LOCKD_REDIS_NET_SUBSCRIBER_H
#define LOCKD_REDIS_NET_SUBSCRIBER_H

#include "daemon/redis/net/node.h"

struct subscriber;

/* Copies the subscriptions. It runs the `message` hook, and `listening` if there is one. */
struct subscriber *subscriber_new(const struct link_options *options,
                                  const struct subscriptions *subscriptions,
                                  const struct upstream_hooks *hooks);
void subscriber_free(struct subscriber *subscriber);
/* Whether it is pointed at the very server that this node is connected to. */
bool subscriber_is_at(const struct subscriber *subscriber, const struct node *node);
/* Moves it to a connected node, unless it is there. */
void subscriber_point(struct subscriber *subscriber, const struct node *node);

#endif
