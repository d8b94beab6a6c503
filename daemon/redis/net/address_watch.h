/* Checks that a single server's address still leads to the server that its link is connected to.
 *
 * A name, a proxy or a floating address can move to a promoted replica while old connections go on working.
 * Only a new connection shows that. So each check looks the name up, dials every address, and asks each
 * server who it is. If that finds another primary, the link is moved there. */
#ifndef LOCKD_REDIS_NET_ADDRESS_WATCH_H
#define LOCKD_REDIS_NET_ADDRESS_WATCH_H

#include "daemon/redis/net/info.h"
#include "daemon/redis/net/link.h"

struct address_watch;
struct event;

/* All that this points to must outlive the watch. */
struct watched_server {
    const struct target *target;
    struct link *link;
    const struct identity *identity; /* of the server at the other end of `link` */
    usec check_interval;
    struct event *changed; /* activated when a check has found something */
};

struct address_watch *address_watch_new(const struct watched_server *server,
                                        const struct link_options *options);
void address_watch_free(struct address_watch *watch);
/* Start it once the link is up and the identity is known, and stop it when the link goes down. */
void address_watch_start(struct address_watch *watch);
void address_watch_stop(struct address_watch *watch);
/* Brings the next check forward, unless checks are failing. */
void address_watch_check_soon(struct address_watch *watch);

/* When the latest lookup began that led to the connected server; 0 if there is none. */
usec address_watch_confirmed_at(const struct address_watch *watch);
/* Why that is not more recent, or NULL if the latest check succeeded. */
const struct failure *address_watch_doubt(const struct address_watch *watch);
/* The same, but only once the server should not be used any more. */
const struct failure *address_watch_trouble(const struct address_watch *watch);

#endif
