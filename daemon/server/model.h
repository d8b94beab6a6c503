/* The server's insides, shared by its own files only. */
#ifndef LOCKD_SERVER_MODEL_H
#define LOCKD_SERVER_MODEL_H

#include "daemon/server/alive.h"
#include "daemon/server/loss_log.h"
#include "daemon/server/query.h"
#include "daemon/server/server.h"
#include "daemon/server/users.h"
#include "proto/buffer.h"
#include "proto/request.h"

#include <event2/event.h>

enum {
    READ_SIZE = LINE_SIZE_MAX + 2, /* the longest line, with CR LF */
    UNSENT_MAX = 512 * 1024,       /* with more unsent than this, a connection's requests wait */
    BUFFERS_MAX = 128 << 20,
    USER_BUFFERS_MAX = 32 << 20,
    USER_BUFFERS_ASSURED = 1 << 20, /* whatever other users take */
    RATION = 2048,                  /* a connection's allowance each way, past those limits */
    QUERIES_MAX = 1024,
    USER_QUERIES_MAX = 256,
    WATCHERS_MAX = 64,
    USER_WATCHERS_MAX = 16,
};

TAILQ_HEAD(conn_list, conn);
TAILQ_HEAD(task_list, task);

/* A client's connection. Input and output stop and start independently:
 *
 *   reading --it sends more than can be served now--> parked --its requests are served--> reading
 *   reading --end of input, but no hang-up----------> parked for good
 *
 * A parked socket is not read. It sits in the server's `hangups`, so that its death is still seen. */
struct conn {
    struct server *server;
    struct client *client;
    struct user *user;
    struct peer peer;
    int fd; /* -1 in an upgrade's rehearsal */

    struct buffer in;
    struct event *readable;
    bool parked;
    bool ended;      /* it has closed its write side */
    bool behind;     /* `in` may hold whole lines */
    bool skipping;   /* the rest of a line that has been refused */
    bool held_up;    /* by an untagged request that is not answered yet */
    bool congested;  /* the core asked for a pause */
    bool queued;     /* in the server's `ready` */
    uint64_t served; /* the last turn in which it was */

    struct buffer out;
    struct event *writable;   /* only while the socket is full */
    struct conn_list *outbox; /* the one it is in, if any */

    LIST_HEAD(, task) tasks;
    TAILQ_ENTRY(conn) link, ready_link, outbox_link;
};

/* A request that the server itself keeps open: an operator's query, or WATCH. */
struct task {
    struct query query;
    struct conn *conn;
    char tag[TAG_SIZE_MAX + 1];
    struct task_list *list; /* the server's `watchers`, `yielded` or `deferred`, or NULL */
    uint64_t missed;        /* events that a watcher has not been told of */
    LIST_ENTRY(task) conn_link;
    TAILQ_ENTRY(task) link;
    char name[];
};

struct listener {
    int fd;         /* -1 if none */
    uint64_t inode; /* of the file to remove, or 0 if that is systemd's */
    struct event *acceptable, *retry;
    usec warned;
};

struct server {
    struct event_base *base;
    const struct conf *conf;
    struct core *core;
    struct core_sink sink;
    struct listener listener;
    struct alive alive;
    struct users users;
    struct server_counts counts;
    struct loss_log loss_log;

    int hangups; /* an epoll descriptor that asks for no events, and so reports hang-ups alone */
    struct event *hung_up;

    struct conn_list conns;
    struct conn_list ready;           /* have requests to serve */
    struct conn_list grants, replies; /* have output to write; grants go first */
    size_t ready_count;
    uint64_t turn;
    size_t share; /* names that one connection may ask about in this turn */
    bool busy;    /* work is left for the next turn */

    struct task_list watchers, yielded, deferred;
    bool holds_queries;
    struct event *watch_timer;
    struct {
        query_handler *start;
        void *context;
    } handlers[VERBS];

    char input[READ_SIZE];
    char line[LINE_BUFFER_SIZE]; /* the reply being written */
    char row[LINE_BUFFER_SIZE];  /* a query's line, which may stay open across calls to the core */
};

/* listener.c */
void listener_start(struct server *server, int fd, uint64_t inode);
/* Removes the socket's file too, if it was bound here. */
void listener_stop(struct server *server);

/* conn.c. Only the event loop and server_turn() close a connection, so callbacks can trust theirs. */
struct conn *conn_new(struct server *server, int fd, const struct peer *peer);
/* Releases all that it holds. */
void conn_close(struct conn *conn);
/* Leaves the core in the dark. */
void conn_free(struct conn *conn);
bool conn_hung_up(const struct conn *conn);
/* If the kernel has no room for that, it goes on being read. */
void conn_park(struct conn *conn);
void conn_unpark(struct conn *conn);
/* Closes a connection that has ended its input, once it has nothing and is owed nothing. */
void conn_close_if_done(struct conn *conn);
void conns_reap(evutil_socket_t fd, short what, void *server);
/* Change `in` or `out`, and keep the accounts. */
void conn_buffer_add(struct conn *conn, struct buffer *buffer, const char *bytes, size_t count);
void conn_buffer_drop(struct conn *conn, struct buffer *buffer, size_t count);
/* Its user has more than its share of buffers. */
bool conn_rationed(const struct conn *conn);

/* input.c */
void input_read(evutil_socket_t fd, short what, void *context);
/* Has its waiting requests served in a turn to come, if they can be. */
void input_wake(struct conn *conn);
void input_unqueue(struct conn *conn);
void input_serve_ready(struct server *server);

/* output.c */
void output_add(struct conn *conn, const char *bytes, size_t count);
/* Has its output written at the end of this turn. */
void output_post(struct conn *conn);
/* The same, ahead of others': a new holder's delay holds up all who wait behind it. */
void output_post_first(struct conn *conn);
void output_unpost(struct conn *conn);
bool output_backed_up(const struct conn *conn);
void output_flush(struct server *server);

/* commands.c */
bool command_is_query(enum verb verb);
void command_run(struct conn *conn, const struct request_line *request);

/* replies.c */
struct line reply_begin(struct conn *conn, const char *tag, const char *word);
/* Sends a row or a notice. */
void reply_send(struct conn *conn, struct line *line);
/* Sends the last line of the reply to the request that has this tag. */
void reply_finish(struct conn *conn, const char *tag, struct line *line);
void reply_failure(struct conn *conn, const char *tag, enum error_code error, enum reason reason,
                   const char *sentence);
/* The same with no particular reason. */
void reply_error(struct conn *conn, const char *tag, enum error_code error, const char *sentence);
void reply_limit(struct conn *conn, const char *tag, enum limit limit, const char *sentence);
struct core_sink reply_sink(struct server *server);

/* query.c */
struct task *task_new(struct conn *conn, const char *tag, enum verb verb, const char *name);
/* Ends it from outside: with this error, or in silence for ERROR_NONE. */
void task_abort(struct task *task, enum error_code error, const char *sentence);
/* Its handler has it. */
bool task_is_running(const struct task *task);
void query_start(struct conn *conn, const struct request_line *request);
/* The client has taken all its output. */
void tasks_drained(struct conn *conn);
void queries_resume(struct server *server);

/* watch.c */
void watch_start(struct conn *conn, const struct request_line *request);
void watch_publish(struct server *server, const struct lock_event *event);
void watch_schedule(struct server *server);
void watch_flush(evutil_socket_t fd, short what, void *context);

#endif
