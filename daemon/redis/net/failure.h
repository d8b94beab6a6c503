/* Why Redis cannot be used: a sentence for people, and a kind for code to branch on. */
#ifndef LOCKD_REDIS_NET_FAILURE_H
#define LOCKD_REDIS_NET_FAILURE_H

enum failure_kind {
    FAILURE_NONE,
    FAILURE_NETWORK,     /* no connection, or no answer in time */
    FAILURE_TLS,         /* the handshake failed, or only one side speaks TLS */
    FAILURE_CERTIFICATE, /* one side does not accept the other's */
    FAILURE_LOGIN,
    FAILURE_ACL,
    FAILURE_NO_INFO,          /* INFO is missing, or does not say which server this is */
    FAILURE_FULL,             /* maxmemory is reached */
    FAILURE_REPLICATION,      /* it is not the one primary, or has too few replicas to take writes */
    FAILURE_SENTINEL,         /* a sentinel is not what the settings say, or the other way round */
    FAILURE_NO_QUORUM,        /* no majority of the sentinels names a primary */
    FAILURE_CLUSTER_MINORITY, /* no majority of the Cluster's nodes answers */
    FAILURE_SCRIPT,           /* lockd's own script refuses this server or namespace */
    FAILURE_OTHER,            /* any other error, or a reply that makes no sense */
};

enum { FAILURE_TEXT_SIZE = 640 };

/* Zeroed, it says that nothing has failed yet. */
struct failure {
    enum failure_kind kind;
    char text[FAILURE_TEXT_SIZE]; /* never has a password */
};

/* No argument may point into `failure`. */
void failure_set(struct failure *failure, enum failure_kind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void failure_clear(struct failure *failure);

#endif
