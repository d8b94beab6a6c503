/* One attempt at a connection, and then its bytes: TCP, a Unix socket or TLS. */
#ifndef LOCKD_REDIS_NET_STREAM_H
#define LOCKD_REDIS_NET_STREAM_H

#include "daemon/redis/net/target.h"
#include "proto/terms.h"

#include <openssl/ssl.h>

struct event_base;
struct stream;

#define STREAM_CLOSED "it closed the connection" /* one of the reasons for failing */

struct stream_options {
    struct event_base *base;
    SSL_CTX *tls;         /* NULL for none */
    const char *tls_name; /* if not NULL, a name that certificates may have in place of the target's */
    usec patience;        /* with each address */
};

/* Only `failed` may free the stream. */
struct stream_hooks {
    void (*opened)(void *context);
    void (*received)(void *context, const char *bytes, size_t size);
    void (*failed)(void *context, const char *why);
};

/* Looks the target up and tries each of its addresses, beginning with number `first`. */
struct stream *stream_new(const struct stream_options *options, const struct target *target, size_t first,
                          const struct stream_hooks *hooks, void *context);
void stream_free(struct stream *stream);
/* For an open stream. Runs no hook. */
void stream_write(struct stream *stream, const char *bytes, size_t size);
/* Makes what progress it can without waiting for the loop. May run any hook but `failed`. */
void stream_poll(struct stream *stream);
/* Stops all traffic, and has `failed` run from the loop. The first reason stands. */
void stream_fail(struct stream *stream, const char *why);
bool stream_is_open(const struct stream *stream);
bool stream_is_looking_up(const struct stream *stream);
/* The IP address that it is connected to, or "". */
const char *stream_ip(const struct stream *stream);

#endif
