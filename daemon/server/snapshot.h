/* Passes the listener and the connections on through an exec. */
#ifndef LOCKD_SERVER_SNAPSHOT_H
#define LOCKD_SERVER_SNAPSHOT_H

#include "daemon/base/serializer.h"
#include "daemon/server/query.h"

/* A query that has begun cannot be passed on, but one that waits to begin can. So while queries are
 * held, new ones wait; releasing them gives each to its handler. */
void server_hold_queries(struct server *server);
void server_release_queries(struct server *server);
/* Makes this query wait too, to be given to its handler again. */
void query_defer(struct query *query);
size_t server_running_queries(const struct server *server);
/* Ends them with ERROR_UNAVAILABLE. */
void server_abort_running_queries(struct server *server, const char *sentence);

/* Changes nothing. Running queries are left out. */
void server_save(struct server *server, struct serializer *serializer);
/* Whether the server's sockets survive an exec. */
void server_set_inheritable(struct server *server, bool inheritable);
/* Fills a new server and connects its clients to the core, in the order that core_load() needs. Queries are
 * held afterwards. Unless `adopt` is set it is a rehearsal, which touches no descriptor. */
void server_load(struct server *server, struct serializer *serializer, unsigned format, bool adopt);

#endif
