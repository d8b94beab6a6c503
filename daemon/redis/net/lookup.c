/* Turns a target into socket addresses as libc does, without blocking and without remembering anything. */
#include "daemon/redis/net/lookup.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <errno.h>
#include <event2/event.h>
#include <netdb.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/un.h>
#include <unistd.h>

enum { THREADS_MAX = 256 };

/* getaddrinfo() cannot be interrupted, so a name gets a detached thread, and whichever of it and the loop
 * lets go last frees the lookup. The thread touches nothing else of the daemon's and takes no lock but
 * libc's. So a forked child, which lacks the thread, may do anything except resolve a name. */
struct address_lookup {
    atomic_int owners;
    int done_fd; /* an eventfd, or -1 if there is no thread */
    struct event *done;
    char host[HOST_SIZE], port[16];
    lookup_handler *handler;
    void *context;

    atomic_bool answered; /* hands the fields below from the thread to the loop */
    struct addresses addresses;
    int error, system_error;
};

static atomic_int thread_count;

static void lookup_release(struct address_lookup *lookup) {
    if (atomic_fetch_sub(&lookup->owners, 1) > 1)
        return;
    if (lookup->done_fd >= 0)
        close(lookup->done_fd);
    free(lookup);
}

void lookup_abandon(struct address_lookup *lookup) {
    event_free(lookup->done);
    lookup_release(lookup);
}

static void on_done(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct address_lookup *lookup = context;
    if (lookup->done_fd >= 0 && !atomic_load(&lookup->answered))
        return;
    lookup->addresses.answered_at = clock_now();
    lookup->handler(lookup->context, &lookup->addresses,
                    lookup->error == EAI_SYSTEM ? strerror(lookup->system_error)
                                                : gai_strerror(lookup->error));
    lookup_abandon(lookup);
}

static void address_add(struct addresses *addresses, const void *address, socklen_t size) {
    if (addresses->count == ADDRESSES_MAX)
        return;
    memcpy(&addresses->at[addresses->count].address, address, size);
    addresses->at[addresses->count++].size = size;
}

void addresses_ip(const struct addresses *addresses, size_t index, char ip[INET6_ADDRSTRLEN]) {
    const struct sockaddr *address = (const struct sockaddr *)&addresses->at[index].address;
    if (address->sa_family == AF_UNIX ||
        getnameinfo(address, addresses->at[index].size, ip, INET6_ADDRSTRLEN, NULL, 0, NI_NUMERICHOST) != 0)
        *ip = 0;
}

static bool lookup_resolve(struct address_lookup *lookup, int flags) {
    struct addrinfo *list = NULL;
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    lookup->error = getaddrinfo(lookup->host, lookup->port, &hints, &list);
    lookup->system_error = errno;
    if (lookup->error)
        return false;
    for (const struct addrinfo *item = list; item; item = item->ai_next)
        address_add(&lookup->addresses, item->ai_addr, item->ai_addrlen);
    freeaddrinfo(list);
    return true;
}

static void *thread_run(void *context) {
    struct address_lookup *lookup = context;
    lookup_resolve(lookup, 0);
    atomic_store(&lookup->answered, true);
    eventfd_write(lookup->done_fd, 1);
    lookup_release(lookup);
    atomic_fetch_sub(&thread_count, 1);
    return NULL;
}

/* Returns 0 or an errno. */
static int thread_start(struct address_lookup *lookup) {
    if (atomic_load(&thread_count) >= THREADS_MAX)
        return EAGAIN;
    lookup->done_fd = eventfd(0, EFD_CLOEXEC);
    if (lookup->done_fd < 0)
        return errno;
    /* Signals are for the loop's thread, which blocks them around a fork or an exec. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    atomic_store(&lookup->owners, 2);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, thread_run, lookup);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error) {
        atomic_store(&lookup->owners, 1);
        close(lookup->done_fd);
        lookup->done_fd = -1;
    } else {
        atomic_fetch_add(&thread_count, 1);
        pthread_detach(thread);
    }
    return error;
}

struct address_lookup *lookup_start(struct event_base *base, const struct target *target,
                                    lookup_handler *handler, void *context) {
    struct address_lookup *lookup = memory_new(sizeof *lookup);
    atomic_init(&lookup->owners, 1);
    lookup->done_fd = -1;
    lookup->handler = handler;
    lookup->context = context;
    lookup->addresses.asked_at = clock_now();
    snprintf(lookup->host, sizeof lookup->host, "%s", *target->ip ? target->ip : target->host);
    snprintf(lookup->port, sizeof lookup->port, "%u", target->port);

    if (target->port == 0) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        memcpy(address.sun_path, target->host, strnlen(target->host, sizeof address.sun_path - 1));
        address_add(&lookup->addresses, &address, sizeof address);
    } else if (!lookup_resolve(lookup, AI_NUMERICHOST)) {
        int error = thread_start(lookup);
        if (!error) {
            lookup->done = must(event_new(base, lookup->done_fd, EV_READ | EV_PERSIST, on_done, lookup));
            event_add(lookup->done, NULL);
            return lookup;
        }
        lookup->error = EAI_SYSTEM;
        lookup->system_error = error;
    }
    lookup->done = must(evtimer_new(base, on_done, lookup));
    event_active(lookup->done, EV_TIMEOUT, 0);
    return lookup;
}
