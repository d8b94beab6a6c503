/* Who is behind each connection, and what each user has in use. */
#ifndef LOCKD_SERVER_USERS_H
#define LOCKD_SERVER_USERS_H

#include "daemon/core/core.h"

#include <pthread.h>
#include <sys/queue.h>
#include <sys/types.h>

struct user {
    LIST_ENTRY(user) link;
    uid_t uid;
    bool looked_up;
    char name[sizeof((struct peer *)0)->user]; /* the number, if there is no name */
    size_t connections, buffer_bytes, queries, watchers;
};

/* Zeroed, it is empty. */
struct users {
    LIST_HEAD(, user) buckets[64];
    size_t count;
    struct lookup *lookup; /* one that has outlasted our patience, and still runs on `thread` */
    pthread_t thread;
};

/* Finds or makes the record. Call users_release() when its `connections` may be 0. */
struct user *users_get(struct users *users, uid_t uid);
void users_release(struct users *users, struct user *user);
void users_empty(struct users *users);

/* Learns the user's name, if the system tells it promptly. Costs nothing after the first time. */
void users_look_up(struct users *users, struct user *user);

/* Sets the pid and uid from the socket's credentials. */
bool peer_identify(struct peer *peer, int fd);
/* Sets the names of the user and the program. */
void peer_describe(struct peer *peer, const struct user *user);
/* Root, the daemon's user, or in `admin_gid` when it connected. */
bool peer_is_admin(int fd, gid_t admin_gid);

#endif
