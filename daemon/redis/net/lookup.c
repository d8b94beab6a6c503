/* Turns a target into socket addresses, without blocking and without remembering anything. */
#include "daemon/redis/net/lookup.h"

#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"

#include <event2/dns.h>

#include <stdio.h>
#include <sys/queue.h>
#include <sys/un.h>

struct lookup {
    LIST_ENTRY(lookup) entry;
    struct evdns_base *resolver; /* one each, so that resolv.conf and the hosts file are read afresh */
    struct event *finish;
    struct addresses addresses;
    int error;
    lookup_handler *handler;
    void *context;
};

/* evdns cannot be freed while it has a query out, so abandoned lookups run to their end, owned by this list.
 */
static LIST_HEAD(, lookup) running;

static void on_resolver_log(int is_warning, const char *message) {
    if (is_warning)
        log_line(LOG_DEBUG, "DNS: %s", message);
}

static void lookup_free(struct lookup *lookup) {
    LIST_REMOVE(lookup, entry);
    if (lookup->resolver)
        evdns_base_free(lookup->resolver, 0);
    event_free(lookup->finish);
    free(lookup);
}

static void on_finish(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct lookup *lookup = context;
    if (lookup->handler)
        lookup->handler(lookup->context, &lookup->addresses, evutil_gai_strerror(lookup->error));
    lookup_free(lookup);
}

static void address_add(struct addresses *addresses, const void *address, socklen_t size) {
    if (addresses->count == ADDRESSES_MAX)
        return;
    memcpy(&addresses->at[addresses->count].address, address, size);
    addresses->at[addresses->count++].size = size;
}

static void on_answer(int error, struct evutil_addrinfo *list, void *context) {
    struct lookup *lookup = context;
    for (const struct evutil_addrinfo *item = list; item; item = item->ai_next)
        address_add(&lookup->addresses, item->ai_addr, item->ai_addrlen);
    if (list)
        evutil_freeaddrinfo(list);
    lookup->error = error;
    /* A timer runs in the loop's next turn, after all that evdns has deferred. */
    timer_set(lookup->finish, 0);
}

struct lookup *lookup_start(struct event_base *base, const struct target *target, lookup_handler *handler,
                            void *context) {
    struct lookup *lookup = memory_new(sizeof *lookup);
    lookup->finish = must(evtimer_new(base, on_finish, lookup));
    lookup->handler = handler;
    lookup->context = context;
    LIST_INSERT_HEAD(&running, lookup, entry);

    if (target->port == 0) {
        struct sockaddr_un address = {.sun_family = AF_UNIX};
        memcpy(address.sun_path, target->host, strnlen(target->host, sizeof address.sun_path - 1));
        address_add(&lookup->addresses, &address, sizeof address);
        on_answer(0, NULL, lookup);
        return lookup;
    }

    const char *host = *target->ip ? target->ip : target->host;
    char port[16];
    snprintf(port, sizeof port, "%u", target->port);
    struct evutil_addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = EVUTIL_AI_NUMERICHOST};
    struct evutil_addrinfo *list = NULL;
    if (evutil_getaddrinfo(host, port, &hints, &list) == 0) {
        on_answer(0, list, lookup);
        return lookup;
    }

    evdns_set_log_fn(on_resolver_log);
    lookup->resolver = must(evdns_base_new(base, 0));
    /* Some resolvers don't echo a query's letter case, and evdns would discard their answers. */
    evdns_base_set_option(lookup->resolver, "randomize-case", "0");
    evdns_base_resolv_conf_parse(lookup->resolver, DNS_OPTIONS_ALL, "/etc/resolv.conf");
    hints.ai_flags = 0;
    evdns_getaddrinfo(lookup->resolver, host, port, &hints, on_answer, lookup);
    return lookup;
}

void lookup_abandon(struct lookup *lookup) {
    lookup->handler = NULL;
    if (!lookup->resolver)
        lookup_free(lookup);
}
