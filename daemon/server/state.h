/* The structs that the server's files share. Each file calls only those below it here:
 *
 *   server, snapshot       making and ending it, its part of a turn, and upgrades
 *   listener               accepting connections
 *   input                  reading and serving lines
 *   output                 writing replies
 *   conn_close             ending a connection
 *   commands, sink         verbs to the core, and the core's answers to replies
 *   dispatch, query, watch requests that stay open
 *   task                   the record of such a request
 *   replies                reply lines
 *   queues, conn           who is served and written to next; a connection's buffers */
#ifndef LOCKD_SERVER_STATE_H
#define LOCKD_SERVER_STATE_H

#include "conf/conf.h"
#include "daemon/server/alive.h"
#include "daemon/server/loss_log.h"
#include "daemon/server/query.h"
#include "daemon/server/users.h"
#include "util/buffer.h"

#include <event2/event.h>

enum { READ_SIZE = LINE_SIZE_MAX + 2 }; /* the longest line, with CR LF */

TAILQ_HEAD(conn_list, conn);
TAILQ_HEAD(task_list, task);

/* A client's connection. Input and output stop and start independently:
 *
 *   reading --it sends more than can be served now--> paused --its requests are served--> reading
 *   reading --end of input, but no hang-up----------> paused for good
 *
 * A paused socket is in the server's `paused_epoll`, so that a hang-up is still seen. */
struct conn {
    struct server *server;
    struct client *client;
    struct user_account *account;
    struct peer peer;
    int fd; /* -1 in an upgrade's preflight */

    struct buffer in;       /* read, and not yet served */
    struct event *readable; /* NULL until input_start() */
    bool read_paused;
    bool input_ended;   /* the client has closed its write side */
    bool has_backlog;   /* `in` may hold whole lines */
    bool skipping_line; /* input is dropped up to the end of a line that has been refused */
    bool awaits_reply;  /* to an untagged request, so later requests wait */
    bool congested;     /* as core_congested() last said */
    bool in_serve_queue, in_write_queue;
    uint64_t served_turn; /* the last turn in which it was served */

    struct buffer out;
    struct event *writable; /* only while the socket is full */

    LIST_HEAD(, task) tasks;
    TAILQ_ENTRY(conn) link, serve_link, write_link;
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
    usec warned_at;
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

    int paused_epoll; /* asks for no events on its sockets, and so reports only hang-ups */
    struct event *paused_event;

    struct conn_list conns;
    struct conn_list serve_queue, write_queue; /* see queues.h */
    size_t serve_queue_length;
    uint64_t turn;         /* counts the turns of the loop */
    size_t names_per_turn; /* that one connection may ask about before others are served */
    bool has_work;         /* for the next turn, so the loop must not sleep */

    struct task_list watchers;
    struct task_list yielded;  /* queries between two pages of their reply */
    struct task_list deferred; /* queries that wait for the end of an upgrade */
    bool defers_queries;
    struct event *watch_timer;
    struct {
        query_handler *start;
        void *context;
    } handlers[VERBS];

    char input[READ_SIZE];
    char line[LINE_BUFFER_SIZE]; /* the reply being written */
    char row[LINE_BUFFER_SIZE];  /* a query's line, which may stay open across calls to the core */
};

#endif
