/* One attempt at a connection, and then its bytes: TCP, a Unix socket or TLS. */
#ifndef LOCKD_REDIS_NET_STREAM_H
#define LOCKD_REDIS_NET_STREAM_H

#include "daemon/redis/net/failure.h"
#include "daemon/redis/net/lookup.h"

#include <openssl/ssl.h>

struct event_base;
struct stream;

/* A TLS session for short connections to resume. They ask for TLS 1.2, whose resumed handshake costs the
 * server a ninth of a full one; that of 1.3 saves it next to nothing. */
struct resumption {
    SSL_SESSION *session;
    bool needs_newer; /* the server has turned TLS 1.2 down */
};

struct stream_options {
    struct event_base *base;
    SSL_CTX *tls;              /* NULL for none */
    const char *tls_name;      /* if not NULL, a name that certificates may have in place of the target's */
    const char *tls_only_name; /* if not NULL, the name that they must have instead of both */
    struct resumption *resumption; /* NULL for none */
    usec timeout;                  /* for each address */
};

/* Only `failed` may free the stream. */
struct stream_hooks {
    void (*opened)(void *context);
    void (*received)(void *context, const char *bytes, size_t size);
    void (*failed)(void *context, const struct failure *why);
};

/* Which addresses an attempt dials, and how. */
struct dial_plan {
    struct addresses *addresses; /* must outlive the stream; filled by a lookup if it is empty */
    size_t first;                /* the address to begin with */
    usec repeat_gap;             /* while a connection is not taken, another is tried this often */
};

struct stream *stream_new(const struct stream_options *options, const struct target *target,
                          struct dial_plan plan, const struct stream_hooks *hooks, void *context);
void stream_free(struct stream *stream);
/* For an open stream. Runs no hook. */
void stream_write(struct stream *stream, const char *bytes, size_t size);
/* Makes what progress it can without waiting for the loop. May run any hook but `failed`. */
void stream_poll(struct stream *stream);
/* Stops all traffic, and has `failed` run from the loop. The first reason stands. */
void stream_fail(struct stream *stream, enum failure_kind kind, const char *why);
bool stream_is_open(const struct stream *stream);
bool stream_is_looking_up(const struct stream *stream);
/* Whether the server has said anything, if only in a TLS handshake that failed. */
bool stream_was_answered(const struct stream *stream);
/* Whether it failed because the server closed the connection. */
bool stream_was_closed(const struct stream *stream);
/* The IP address that it is connected to, or "". */
const char *stream_ip(const struct stream *stream);

#endif
