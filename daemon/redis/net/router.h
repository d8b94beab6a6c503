/* Polls the nodes, and decides from their answers which server gets a slot's commands. */
#ifndef LOCKD_REDIS_NET_ROUTER_H
#define LOCKD_REDIS_NET_ROUTER_H

#include "daemon/redis/net/node.h"

struct router {
    struct network network;
    struct node *followed; /* the primary, where there are no voters */
    struct event *timer;
    usec poll_interval, polled_at, poll_at;
    usec troubled_at;               /* since when some slot has had no usable and undisputed primary, or 0 */
    struct failure no_majority;     /* why the voters may name no primary */
    struct failure no_primary;      /* for when the server that is named is a replica */
    char announced[HOST_SIZE + 16]; /* the primary that was last logged */
};

/* `changed` is activated whenever router_review() is due. False, with the reason in `error`, for a bad TLS
 * file. */
bool router_init(struct router *router, struct event_base *base, const struct conf *conf,
                 struct event *changed, char *error, size_t error_size);
void router_finish(struct router *router);
/* Works out the primaries from what the nodes have said. Only this frees nodes, until the end. */
void router_review(struct router *router);
/* Brings the next poll forward. */
void router_poll_soon(struct router *router);
/* See upstream_verify(). */
void router_verify(struct router *router);

/* The slot's primary, connected or not; NULL if none is agreed on. */
struct node *router_primary(const struct router *router, unsigned slot);
/* The same if it can be used now. Else NULL, with `*trouble` set as by node_trouble(). */
struct node *router_route(const struct router *router, unsigned slot, const struct failure **trouble);
/* As in struct outcome; 0 if this node is not the primary. */
usec router_trusted_at(const struct router *router, unsigned slot, const struct node *node);

#endif
