/* The core itself, and its clients. Private to daemon/core, like the other modules' headers. */
#ifndef LOCKD_CORE_STATE_H
#define LOCKD_CORE_STATE_H

#include "daemon/base/memory.h"
#include "daemon/core/bucket.h"
#include "daemon/core/timers.h"
#include "daemon/lease/heat.h"

#include <sys/param.h>

/* A client with more requests than this under way works in bulk, and yields to the others. */
enum { REQUESTS_FEW = 64 };

struct user {
    LIST_ENTRY(user) link;
    uint32_t uid, references, claims, requests;
};

struct client {
    LIST_ENTRY(client) link;
    void *conn; /* NULL once it has gone, while its claims are still being released */
    struct user *user;
    struct peer peer;
    LIST_HEAD(, claim) claims;
    LIST_HEAD(, request) requests;
    uint32_t request_count;
    uint32_t number; /* in a snapshot */
};

struct core {
    struct core_config config;
    struct core_sink sink;
    struct table locks, claims, keeps, tags;
    struct timers timers;
    LIST_HEAD(, user) users;
    LIST_HEAD(, client) clients, leavers;
    struct lock *touched;
    TAILQ_HEAD(, request) moved;
    struct bucket buckets[BUCKETS_MAX];
    unsigned bucket_count;
    usec watch_at; /* the earliest session_watch_at() */
    int64_t batch_number;
    bool listening;
    bool stopping; /* only clients with a session are served */
    bool closing;  /* nobody is */
    bool leaving;  /* an upgrade is near */
    uint32_t request_count;
    struct core_counts counts;
    char trouble[TROUBLE_SIZE];
    struct ledger ledger;
    struct heat heat;
};

/* Calls only mark the locks and requests that they change. Each public call ends by settling them, so that no
 * object is freed under a caller. */
void core_settle(struct core *core, usec now);

/* Each user_get() needs a user_put(). */
struct user *user_get(struct core *core, uint32_t uid);
void user_put(struct user *user);

#endif
