/* Keeps the network polled, and says from that which server a slot's commands may go to. */
#ifndef LOCKD_REDIS_NET_ROUTER_H
#define LOCKD_REDIS_NET_ROUTER_H

#include "daemon/redis/net/node.h"

struct router {
    struct network network;
    struct node *followed; /* the primary, where there are no witnesses */
    struct event *timer;
    usec poll_interval, polled_at, poll_at;
    usec troubled_at;               /* since when some slot has had no usable and undisputed primary, or 0 */
    struct failure no_majority;     /* why the voters may name no primary */
    struct failure no_primary;      /* for when the server that is named is a replica */
    char announced[HOST_SIZE + 16]; /* the primary that was last logged */
};

/* `news` is activated whenever router_review() is due. False, with the reason in `error`, for a bad TLS file.
 */
bool router_init(struct router *router, struct event_base *base, const struct conf *conf,
                 struct event *changed, char *error, size_t error_size);
void router_finish(struct router *router);
/* Takes in what the nodes have said. Only this frees nodes. */
void router_review(struct router *router);
/* Brings the next poll forward. */
void router_poll_soon(struct router *router);
/* See upstream_verify(). */
void router_verify(struct router *router);

/* The slot's primary, connected or not; NULL if none is agreed on. */
struct node *router_primary(const struct router *router, unsigned slot);
/* The same if it can be used now. Else NULL, with `*trouble` set as by node_trouble(). */
struct node *router_route(const struct router *router, unsigned slot, const struct failure **trouble);
/* See `trusted_at`; 0 if this node is not the primary. */
usec router_trusted_at(const struct router *router, unsigned slot, const struct node *node);

#endif
