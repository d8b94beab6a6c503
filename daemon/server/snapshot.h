/* Passes the listener and the connections on through an exec. */
#ifndef LOCKD_SERVER_SNAPSHOT_H
#define LOCKD_SERVER_SNAPSHOT_H

#include "daemon/base/serializer.h"

struct server;

/* Changes nothing. Running queries are left out. */
void server_save(struct server *server, struct serializer *serializer);
/* Whether the server's sockets survive an exec. */
void server_set_inheritable(struct server *server, bool inheritable);
/* Fills a new server and connects its clients to the core, in the order that core_load() needs. Queries are
 * deferred afterwards. Without `adopt`, as in a preflight, it touches no descriptor. */
void server_load(struct server *server, struct serializer *serializer, unsigned format, bool adopt);

#endif
