/* TLS towards Redis: whom to trust, what to present, and how to word a failure. */
#include "daemon/redis/net/tls.h"

#include "daemon/base/memory.h"

#include <arpa/inet.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>

static const char *error_reason(unsigned long code) {
    if (ERR_GET_LIB(code) == ERR_LIB_SYS)
        return strerror(ERR_GET_REASON(code));
    const char *reason = ERR_reason_error_string(code);
    return reason ? reason : "unknown error";
}

/* Else OpenSSL would ask for an encrypted key's passphrase on the terminal. */
static char no_passphrase[] = "";

static BIO *file_open(const struct input *file) {
    return must(BIO_new_mem_buf(file->bytes, (int)file->size));
}

static bool ca_load(SSL_CTX *context, const struct input *file) {
    BIO *pem = file_open(file);
    STACK_OF(X509_INFO) *items = PEM_X509_INFO_read_bio(pem, NULL, NULL, no_passphrase);
    int count = 0;
    for (int i = 0; i < sk_X509_INFO_num(items); i++) {
        X509 *certificate = sk_X509_INFO_value(items, i)->x509;
        count += certificate && X509_STORE_add_cert(SSL_CTX_get_cert_store(context), certificate) == 1;
    }
    sk_X509_INFO_pop_free(items, X509_INFO_free);
    BIO_free(pem);
    /* What the file holds is trusted even if it is no root: an intermediate, or the server's own. */
    X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
    return count > 0;
}

/* The first certificate is ours, and the rest its chain. */
static bool certificate_load(SSL_CTX *context, const struct input *file) {
    BIO *pem = file_open(file);
    X509 *certificate = PEM_read_bio_X509_AUX(pem, NULL, NULL, no_passphrase);
    bool good = certificate && SSL_CTX_use_certificate(context, certificate) == 1;
    X509_free(certificate);
    while (good && (certificate = PEM_read_bio_X509(pem, NULL, NULL, no_passphrase))) {
        good = SSL_CTX_add1_chain_cert(context, certificate) == 1;
        X509_free(certificate);
    }
    BIO_free(pem);
    if (!good || ERR_GET_REASON(ERR_peek_last_error()) != PEM_R_NO_START_LINE)
        return false;
    ERR_clear_error();
    return true;
}

static bool key_load(SSL_CTX *context, const struct input *file) {
    BIO *pem = file_open(file);
    EVP_PKEY *key = PEM_read_bio_PrivateKey(pem, NULL, NULL, no_passphrase);
    bool good = key && SSL_CTX_use_PrivateKey(context, key) == 1 && SSL_CTX_check_private_key(context) == 1;
    EVP_PKEY_free(key);
    BIO_free(pem);
    return good;
}

SSL_CTX *tls_context_new(const struct tls_files *files, char *error, size_t error_size) {
    SSL_CTX *context = must(SSL_CTX_new(TLS_client_method()));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, NULL);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_read_ahead(context, 1);

    const char *role = NULL;
    const char *path = NULL;
    if (!files->ca)
        SSL_CTX_set_default_verify_paths(context);
    ERR_clear_error();
    if (files->ca && !ca_load(context, files->ca)) {
        role = "CA file";
        path = files->ca->name;
    } else if (files->certificate && !certificate_load(context, files->certificate)) {
        role = "certificate";
        path = files->certificate->name;
    } else if (files->key && !key_load(context, files->key)) {
        role = "key";
        path = files->key->name;
    } else {
        return context;
    }
    snprintf(error, error_size, "cannot use %s as the TLS %s: %s", path, role,
             ERR_peek_error() ? error_reason(ERR_peek_error()) : "it holds no certificate in PEM form");
    ERR_clear_error();
    SSL_CTX_free(context);
    return NULL;
}

bool tls_host_is_name(const char *host) {
    struct in_addr address;
    return !strchr(host, ':') && inet_pton(AF_INET, host, &address) != 1;
}

SSL *tls_session_new(SSL_CTX *context, int fd, const char *host) {
    SSL *session = must(SSL_new(context));
    SSL_set_fd(session, fd);
    SSL_set_connect_state(session);
    if (tls_host_is_name(host))
        SSL_set_tlsext_host_name(session, host);
    return session;
}

void tls_session_save(SSL *session, SSL_SESSION **saved) {
    /* OpenSSL does not resume a session that was freed without a shutdown. */
    SSL_set_shutdown(session, SSL_SENT_SHUTDOWN | SSL_RECEIVED_SHUTDOWN);
    SSL_SESSION_free(*saved);
    *saved = SSL_get1_session(session);
}

bool tls_names(const SSL *session, const char *host) {
    X509 *certificate = SSL_get0_peer_certificate(session);
    if (!certificate)
        return false;
    if (tls_host_is_name(host))
        return X509_check_host(certificate, host, 0, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS, NULL) == 1;
    return X509_check_ip_asc(certificate, host, 0) == 1;
}

bool tls_explain(const SSL *session, struct failure *why) {
    long verdict = SSL_get_verify_result(session);
    unsigned long code = ERR_peek_error();
    ERR_clear_error();
    if (verdict != X509_V_OK) {
        failure_set(why, FAILURE_CERTIFICATE, "its TLS certificate is not trusted: %s (see tls_ca_file)",
                    X509_verify_cert_error_string(verdict));
        return true;
    }
    if (ERR_GET_LIB(code) != ERR_LIB_SSL)
        return false;
    switch (ERR_GET_REASON(code)) {
    case SSL_R_UNEXPECTED_EOF_WHILE_READING:
        return false;
    case SSL_R_TLSV13_ALERT_CERTIFICATE_REQUIRED:
        failure_set(why, FAILURE_CERTIFICATE, "it requires a TLS client certificate (see tls_cert_file)");
        break;
    case SSL_R_TLSV1_ALERT_UNKNOWN_CA:
    case SSL_R_SSLV3_ALERT_BAD_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_EXPIRED:
    case SSL_R_SSLV3_ALERT_UNSUPPORTED_CERTIFICATE:
        failure_set(why, FAILURE_CERTIFICATE, "it refuses the TLS client certificate: %s",
                    error_reason(code));
        break;
    case SSL_R_WRONG_VERSION_NUMBER:
        failure_set(why, FAILURE_TLS, "it does not speak TLS on this port");
        break;
    case SSL_R_SSLV3_ALERT_NO_CERTIFICATE:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_REVOKED:
    case SSL_R_SSLV3_ALERT_CERTIFICATE_UNKNOWN:
    case SSL_R_CERTIFICATE_VERIFY_FAILED:
        failure_set(why, FAILURE_CERTIFICATE, "TLS failed: %s", error_reason(code));
        break;
    default:
        failure_set(why, FAILURE_TLS, "TLS failed: %s", error_reason(code));
    }
    return true;
}
