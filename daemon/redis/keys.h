/* The names of lockd's keys and channels in Redis. */
#ifndef LOCKD_REDIS_KEYS_H
#define LOCKD_REDIS_KEYS_H

#include "daemon/lease/batch.h"

enum { HOST_ID_SIZE = 37 };
/* Starts the field of a name in its bucket's hash. */
#define NAME_FIELD "n:"

struct keys {
    char host_id[HOST_ID_SIZE];          /* random, and new at each start but for an upgrade */
    const char *member;                  /* the end of that, by which Redis and other daemons know this one */
    char predecessor[MEMBER_LENGTH + 1]; /* the daemon that last ran with this `state_dir`, or "" */
    const char *host_name;
    char *prefix;         /* NAMESPACE:{ */
    char *channel_base;   /* NAMESPACE: */
    char *channel_prefix; /* a member's id completes it */
    char *channel;        /* this host's */
    char *fleet_channel;
    unsigned bucket_count;
    struct bucket_keys {
        char *state; /* the hash */
        char *history;
        char *old_marker; /* the marker of storage format 1 */
        unsigned slot;
    } buckets[BUCKETS_MAX];
};

/* `text` has HOST_ID_SIZE bytes at least. */
bool keys_is_host_id(const char *text);
/* With a NULL `host_id` it makes one. `host_name` must outlive the keys. There is one bucket at first. */
void keys_init(struct keys *keys, const char *namespace, const char *host_id, const char *host_name);
void keys_destroy(struct keys *keys);

/* A Redis pattern for all that starts with `head`, a pattern itself, and then with `text`. Free it. */
char *keys_pattern(const char *head, const char *text);

#endif
