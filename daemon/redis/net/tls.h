/* TLS towards Redis: whom to trust, what to present, and how to word a failure. */
#ifndef LOCKD_REDIS_NET_TLS_H
#define LOCKD_REDIS_NET_TLS_H

#include "conf/inputs.h"
#include "daemon/redis/net/failure.h"

#include <openssl/ssl.h>
#include <stdbool.h>

struct tls_files {
    const struct input *ca, *certificate, *key; /* NULL if not given */
};

/* NULL, with the reason in `error`, if a file cannot be used. */
SSL_CTX *tls_context_new(const struct tls_files *files, char *error, size_t error_size);
/* Its handshake verifies the chain. The name is left to tls_names(), which must pass before any write. */
SSL *tls_session_new(SSL_CTX *context, int fd, const char *host);
/* Replaces `*saved` with what resumes this session, which is about to be freed. */
void tls_session_save(SSL *session, SSL_SESSION **saved);
bool tls_host_is_name(const char *host);
/* Whether the server's certificate is for this name or IP address. */
bool tls_names(const SSL *session, const char *host);
/* Words the latest failure. False if TLS is not what failed. */
bool tls_explain(const SSL *session, struct failure *why);

#endif
