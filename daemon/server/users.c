/* The users that have connections, and their names. */
#include "daemon/server/users.h"

#include "daemon/base/memory.h"

#include <pwd.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>

enum {
    IDLE_USERS_MAX = 256, /* kept with no connection, so that their names need not be looked up again */
    LOOKUP_TIMEOUT_NS = 100 * 1000 * 1000,
};

/* A directory service can hang for minutes, so names are looked up on a thread. */
struct name_lookup {
    uid_t uid;
    char name[sizeof((struct user_account *)0)->name];
    atomic_int references; /* one for the thread and one for the loop */
};

static struct user_account *users_find(struct users *users, uid_t uid) {
    struct user_account *user;
    LIST_FOREACH (user, &users->buckets[uid % COUNT_OF(users->buckets)], link)
        if (user->uid == uid)
            break;
    return user;
}

struct user_account *users_get(struct users *users, uid_t uid) {
    struct user_account *user = users_find(users, uid);
    if (user)
        return user;
    user = memory_new(sizeof *user);
    user->uid = uid;
    snprintf(user->name, sizeof user->name, "%u", uid);
    LIST_INSERT_HEAD(&users->buckets[uid % COUNT_OF(users->buckets)], user, link);
    users->count++;
    return user;
}

void users_release(struct users *users, struct user_account *user) {
    if (user->connections || users->count <= IDLE_USERS_MAX)
        return;
    LIST_REMOVE(user, link);
    users->count--;
    free(user);
}

static void lookup_unref(struct name_lookup *lookup) {
    if (atomic_fetch_sub(&lookup->references, 1) == 1)
        free(lookup);
}

static void *lookup_run(void *argument) {
    struct name_lookup *lookup = argument;
    struct passwd entry;
    struct passwd *found = NULL;
    char strings[4096];
    if (getpwuid_r(lookup->uid, &entry, strings, sizeof strings, &found) == 0 && found)
        snprintf(lookup->name, sizeof lookup->name, "%s", found->pw_name);
    lookup_unref(lookup);
    return NULL;
}

static bool lookup_start(struct users *users, uid_t uid) {
    struct name_lookup *lookup = memory_new(sizeof *lookup);
    lookup->uid = uid;
    atomic_init(&lookup->references, 2);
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

static void lookup_collect(struct users *users, long timeout_ns) {
    const long second_ns = 1000 * 1000 * 1000;
    struct timespec until;
    clock_gettime(CLOCK_REALTIME, &until);
    until.tv_sec += (until.tv_nsec + timeout_ns) / second_ns;
    until.tv_nsec = (until.tv_nsec + timeout_ns) % second_ns;
    if (pthread_timedjoin_np(users->thread, NULL, &until) != 0)
        return;
    struct user_account *user = users_find(users, users->lookup->uid);
    if (user) {
        user->looked_up = true;
        if (*users->lookup->name)
            memcpy(user->name, users->lookup->name, sizeof user->name);
    }
    lookup_unref(users->lookup);
    users->lookup = NULL;
}

void users_look_up(struct users *users, struct user_account *user) {
    if (!user->looked_up && users->lookup)
        lookup_collect(users, 0);
    /* While one look-up hangs no other starts, so a hung service stalls the loop once. */
    if (!user->looked_up && !users->lookup && lookup_start(users, user->uid))
        lookup_collect(users, LOOKUP_TIMEOUT_NS);
}

void users_destroy(struct users *users) {
    if (users->lookup) {
        pthread_detach(users->thread);
        lookup_unref(users->lookup);
    }
    for (size_t i = 0; i < COUNT_OF(users->buckets); i++)
        for (struct user_account *user = LIST_FIRST(&users->buckets[i]), *next; user; user = next) {
            next = LIST_NEXT(user, link);
            free(user);
        }
    *users = (struct users){0};
}
