/* The users that have connections: their names, and what each has in use. */
#ifndef LOCKD_SERVER_USERS_H
#define LOCKD_SERVER_USERS_H

#include "daemon/core/core.h"

#include <pthread.h>
#include <sys/queue.h>
#include <sys/types.h>

struct user_account {
    LIST_ENTRY(user_account) link;
    uid_t uid;
    bool looked_up;
    char name[sizeof((struct peer *)0)->user]; /* the number, if there is no name */
    size_t connections, buffer_bytes, queries, watchers;
};

/* Zeroed, it is empty. */
struct users {
    LIST_HEAD(, user_account) buckets[64];
    size_t count;
    struct name_lookup *lookup; /* one that has timed out, and still runs on `thread` */
    pthread_t thread;
};

/* Finds or makes the record. Call users_release() when its `connections` may be 0. */
struct user_account *users_get(struct users *users, uid_t uid);
void users_release(struct users *users, struct user_account *user);
void users_destroy(struct users *users);

/* Learns the user's name, if the system tells it promptly. Costs nothing after the first time. */
void users_look_up(struct users *users, struct user_account *user);

#endif
