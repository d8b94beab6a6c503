/* Where a server listens. */
#ifndef LOCKD_REDIS_NET_TARGET_H
#define LOCKD_REDIS_NET_TARGET_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>

enum { HOST_SIZE = 256 };

struct target {
    char host[HOST_SIZE];      /* a name or an IP address; a socket's path if `port` is 0 */
    unsigned port;             /* 0 for a Unix socket */
    char ip[INET6_ADDRSTRLEN]; /* if not "", dialled in place of looking `host` up */
    char text[HOST_SIZE + 16]; /* for people, and for telling targets apart */
};

void target_set(struct target *target, const char *host, unsigned port);
/* The same for what a server said. False if that is no TCP address. */
bool target_parse(struct target *target, const char *host, long long port);
bool target_equal(const struct target *a, const struct target *b);

#endif
