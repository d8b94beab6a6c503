/* One connection: its buffers, their limits, and whether it is read. */
#ifndef LOCKD_SERVER_CONN_H
#define LOCKD_SERVER_CONN_H

#include "daemon/server/state.h"

enum {
    UNSENT_MAX = 512 * 1024,     /* with more unsent than this, a connection's requests wait */
    THROTTLED_BUFFER_MAX = 2048, /* what a throttled connection may still buffer, each way */
};

/* Connects it to the core. It is not read until input_start(). */
struct conn *conn_new(struct server *server, int fd, const struct peer *peer);

/* True if the client has closed both directions, or died. */
bool conn_has_hung_up(const struct conn *conn);
/* Watches only for a hang-up. If the kernel has no room for that watch, the socket goes on being read. */
void conn_pause_reading(struct conn *conn);
void conn_resume_reading(struct conn *conn);
/* Needed before close() too: a child between fork and exec keeps the socket, and so the watch, alive. */
void conn_unwatch_hang_up(struct conn *conn);

/* Change `in` or `out`, and count the memory against the user. */
void conn_buffer_add(struct conn *conn, struct buffer *buffer, const char *bytes, size_t count);
void conn_buffer_drop(struct conn *conn, struct buffer *buffer, size_t count);
void conn_add_output(struct conn *conn, const char *bytes, size_t count);

/* True while its user's buffers are over their limit. */
bool conn_is_throttled(const struct conn *conn);
bool conn_output_is_full(const struct conn *conn);
/* True while its next request must wait: for an untagged one's reply, or for the client to read. */
bool conn_is_blocked(const struct conn *conn);

#endif
