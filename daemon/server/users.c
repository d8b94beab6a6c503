/* The users that have connections, and their names. */
#include "daemon/server/users.h"

#include "daemon/base/memory.h"

#include <pwd.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum {
    IDLE_USERS_MAX = 256, /* kept for their names */
    PATIENCE_NS = 100 * 1000 * 1000,
};

/* A directory service can hang for minutes, so names are looked up on a thread. */
struct lookup {
    uid_t uid;
    char name[sizeof((struct user *)0)->name];
    atomic_int holders; /* the thread and the loop: the last to let go frees it */
};

static struct user *users_find(struct users *users, uid_t uid) {
    struct user *user;
    LIST_FOREACH (user, &users->buckets[uid % COUNT_OF(users->buckets)], link)
        if (user->uid == uid)
            break;
    return user;
}

struct user *users_get(struct users *users, uid_t uid) {
    struct user *user = users_find(users, uid);
    if (user)
        return user;
    user = memory_new(sizeof *user);
    user->uid = uid;
    snprintf(user->name, sizeof user->name, "%u", uid);
    LIST_INSERT_HEAD(&users->buckets[uid % COUNT_OF(users->buckets)], user, link);
    users->count++;
    return user;
}

void users_release(struct users *users, struct user *user) {
    if (user->connections || users->count <= IDLE_USERS_MAX)
        return;
    LIST_REMOVE(user, link);
    users->count--;
    free(user);
}

static void lookup_let_go(struct lookup *lookup) {
    if (atomic_fetch_sub(&lookup->holders, 1) == 1)
        free(lookup);
}

static void *lookup_run(void *argument) {
    struct lookup *lookup = argument;
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[4096];
    if (getpwuid_r(lookup->uid, &entry, strings, sizeof strings, &found) == 0 && found)
        snprintf(lookup->name, sizeof lookup->name, "%s", found->pw_name);
    lookup_let_go(lookup);
    return NULL;
}

static bool lookup_start(struct users *users, uid_t uid) {
    struct lookup *lookup = memory_new(sizeof *lookup);
    lookup->uid = uid;
    atomic_init(&lookup->holders, 2);
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started = pthread_create(&users->thread, NULL, lookup_run, lookup) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started)
        users->lookup = lookup;
    else
        free(lookup);
    return started;
}

static void lookup_collect(struct users *users, long patience_ns) {
    const long second_ns = 1000 * 1000 * 1000;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + patience_ns) / second_ns;
    until.tv_nsec = (until.tv_nsec + patience_ns) % second_ns;
    if (pthread_timedjoin_np(users->thread, NULL, &until) != 0)
        return;
    struct user *user = users_find(users, users->lookup->uid);
    if (user) {
        user->looked_up = true;
        if (*users->lookup->name)
            memcpy(user->name, users->lookup->name, sizeof user->name);
    }
    lookup_let_go(users->lookup);
    users->lookup = NULL;
}

void users_look_up(struct users *users, struct user *user) {
    if (!user->looked_up && users->lookup)
        lookup_collect(users, 0);
    /* While one look-up hangs no other starts, so a hung service stalls the loop once. */
    if (!user->looked_up && !users->lookup && lookup_start(users, user->uid))
        lookup_collect(users, PATIENCE_NS);
}

void users_empty(struct users *users) {
    if (users->lookup) {
        pthread_detach(users->thread);
        lookup_let_go(users->lookup);
    }
    for (size_t i = 0; i < COUNT_OF(users->buckets); i++)
        for (struct user *user = LIST_FIRST(&users->buckets[i]), *next; user; user = next) {
            next = LIST_NEXT(user, link);
            free(user);
        }
    *users = (struct users){0};
}
