/* Operators' requests, which the server checks and hands to code that knows Redis; and its counters.
 *
 * No function here calls a handler back, or closes a connection, before it returns. */
#ifndef LOCKD_SERVER_QUERY_H
#define LOCKD_SERVER_QUERY_H

#include "daemon/base/histogram.h"
#include "daemon/core/core.h"
#include "proto/line.h"
#include "proto/verbs.h"

struct server;

/* One request. It lives until query_finish(), query_fail() or the return of `gone`. */
struct query {
    enum verb verb;
    const char *name; /* or LIST's prefix; "" if none */
    bool local, now;
    uint64_t token; /* 0 if not given */
    const struct peer *peer;

    /* For the handler to set, unless it ends the query at once. */
    enum reason reason; /* for ERROR_UNAVAILABLE; REASON_REDIS at first */
    void *job;
    void (*resume)(struct query *query); /* see query_yield() */
    void (*gone)(struct query *query);   /* cancelled, or the connection has closed: send nothing more */
};

typedef void query_handler(void *context, struct query *query);

/* Names the handler of an operator's verb, such as LIST. Access is checked before it is called. */
void server_handle(struct server *server, enum verb verb, query_handler *handler, void *context);

/* Begin a line, add fields with proto/line.h, and send it before beginning another. */
struct line query_row(struct query *query);
void query_send(struct query *query, struct line *row);

/* The same for the closing OK. */
struct line query_ok(struct query *query);
void query_finish(struct query *query, struct line *ok);
void query_fail(struct query *query, enum error_code error, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Has `resume` called once, in a later turn of the loop, when the client has read what was sent. Rows
 * are never refused, so a long reply must yield after each page. */
void query_yield(struct query *query);

enum { PEER_PHRASE_SIZE = 80 };
/* Names a client for the log, leaving out what is unknown: "user app (pid 812, import)", or "user app" for
 * one in another container. Returns `text`. */
const char *peer_phrase(const struct peer *peer, char text[PEER_PHRASE_SIZE]);

/* What a client was refused for, or slowed by. */
enum limit {
    LIMIT_CONNECTIONS,
    LIMIT_USER_CONNECTIONS,
    LIMIT_DESCRIPTORS,
    LIMIT_BUFFERS,
    LIMIT_LOCKS, /* locks and waiters, which the core counts */
    LIMIT_QUERIES,
    LIMIT_WATCHERS,
    LIMITS
};

/* Such as "user_connections", for a label. */
const char *limit_word(enum limit limit);

struct server_counts {
    size_t connections, watchers, queries, buffer_bytes; /* now */
    uint64_t accepted, requests;                         /* these and the rest: since the start */
    uint64_t busy;
    uint64_t errors[ERROR_CODES];
    uint64_t refusals[LIMITS];
    uint64_t events[EVENT_KINDS];
    uint64_t losses[LOSSES];
    uint64_t events_missed;  /* by slow watchers */
    struct histogram waited; /* until each grant */
    struct histogram held;   /* until each release or loss */
};

const struct server_counts *server_counts(const struct server *server);

#endif
