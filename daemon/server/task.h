/* The record of a request that the server itself keeps open: an operator's query, or WATCH. */
#ifndef LOCKD_SERVER_TASK_H
#define LOCKD_SERVER_TASK_H

#include "daemon/server/state.h"

struct task *task_new(struct conn *conn, const char *tag, enum verb verb, const char *name);
struct task *task_of(struct query *query);
/* Puts it at the end of one of the server's lists, or with NULL in none. */
void task_move(struct task *task, struct task_list *list);
/* True for a query that has been given to its handler. */
bool task_is_running(const struct task *task);
/* Tells its handler that it is gone, replies with the error unless that is ERROR_NONE, and frees it. */
void task_abort(struct task *task, enum error_code error, const char *sentence);
void task_free(struct task *task);

#endif
