/* A private network in which the test decides what names resolve to. */
#ifndef LOCKD_TESTS_RESOLVER_H
#define LOCKD_TESTS_RESOLVER_H

#include "tests/support/redis.h"

/* Whether this machine lets a process have the namespaces that resolver_start() needs. */
bool resolver_is_possible(void);
/* Moves this process, and so all that it starts later, into a network that has only loopback. There every
 * name is 127.0.0.1, says a name server at that address. Call it before anything else. */
void resolver_start(void);
/* The IPv4 addresses that the name server gives, between spaces. With "" it ignores queries. */
void resolver_answer(const char *addresses);
/* Queries received so far. */
int resolver_queries(void);
/* Lists a name server that never answers ahead of the one that does. libc waits a second for it. */
void resolver_add_dead_server(void);
/* Replaces the content of /etc/hosts. */
void resolver_set_hosts(const char *content);

/* Another server on the same port, at 127.0.0.2. */
struct redis *redis_start_twin(const struct redis *redis);

#endif
