/* Turns a target into socket addresses as libc does, without blocking and without remembering anything. */
#ifndef LOCKD_REDIS_NET_LOOKUP_H
#define LOCKD_REDIS_NET_LOOKUP_H

#include "daemon/redis/net/target.h"
#include "proto/terms.h"

#include <sys/socket.h>

struct event_base;
struct address_lookup;

enum { ADDRESSES_MAX = 16 };

struct addresses {
    usec asked_at, answered_at;
    size_t count;
    struct {
        struct sockaddr_storage address;
        socklen_t size;
    } at[ADDRESSES_MAX];
};

/* Writes "" if it is no IP address. */
void addresses_ip(const struct addresses *addresses, size_t index, char ip[INET6_ADDRSTRLEN]);

/* `error` says why if there are none. */
typedef void lookup_handler(void *context, const struct addresses *addresses, const char *error);

/* The handler runs once, from the event loop, and that ends the lookup. */
struct address_lookup *lookup_start(struct event_base *base, const struct target *target,
                                    lookup_handler *handler, void *context);
void lookup_abandon(struct address_lookup *lookup);

#endif
