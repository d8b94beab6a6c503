/* Gives operators' queries to their handlers: at once, page by page, or after an upgrade. */
#ifndef LOCKD_SERVER_DISPATCH_H
#define LOCKD_SERVER_DISPATCH_H

#include "daemon/server/query.h"
#include "proto/request.h"

struct conn;

void query_start(struct conn *conn, const struct request_line *request);
/* Resumes the first query that has yielded and whose client has read its rows. Called once a turn, so that
 * a turn makes one page however many queries run. */
void query_resume_next(struct server *server);

/* An upgrade cannot pass on a running query, but can pass on one that has not started. So between these two
 * calls new queries wait. */
void server_defer_queries(struct server *server);
void server_start_deferred_queries(struct server *server);
/* Makes this query wait too, to be given to its handler again. */
void query_defer(struct query *query);
size_t server_running_queries(const struct server *server);
/* Ends them with ERROR_UNAVAILABLE. */
void server_abort_running_queries(struct server *server, const char *sentence);

#endif
