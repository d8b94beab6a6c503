/* WATCH: passes this host's events to those who asked, and drops what a slow one has no room for. */
#ifndef LOCKD_SERVER_WATCH_H
#define LOCKD_SERVER_WATCH_H

#include "daemon/server/state.h"
#include "proto/request.h"

void watch_start(struct conn *conn, const struct request_line *request);
/* Adds the event to the output of each watcher whose prefix it has. */
void watch_publish(struct server *server, const struct lock_event *event);
/* Has watch_flush() called soon. */
void watch_schedule(struct server *server);
/* The callback of `watch_timer`, with the server as `context`: queues the watchers' output for writing. */
void watch_flush(evutil_socket_t fd, short what, void *context);

#endif
