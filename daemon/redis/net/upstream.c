/* Joins the router, the calls and the subscribers behind daemon/redis/upstream.h.
 *
 * The files of this folder call only downwards, and hear from below through callbacks:
 *
 *     upstream
 *     call, subscriber                          commands, and published messages
 *     router                                    which node is a slot's primary
 *     quorum, chain                             works that out, with voters or without
 *     role, sentinel, cluster                   ask one node
 *     node                                      what each has said
 *     address_watch                             whether an address still leads to the same server
 *     link                                      a connection that logs in and dials again
 *     stream, decoder, refusal, info            its bytes, and what replies mean
 *     lookup, tls, target, failure
 */
#include "daemon/redis/upstream.h"

#include "daemon/base/memory.h"
#include "daemon/redis/net/call.h"
#include "daemon/redis/net/chain.h"
#include "daemon/redis/net/cluster.h"
#include "daemon/redis/net/quorum.h"
#include "daemon/redis/net/subscriber.h"

#include <event2/event.h>

struct upstream {
    struct upstream_hooks hooks;
    struct event *changed;
    struct router router;
    struct caller caller;
    struct subscriber *subscriber;
    struct subscriber *failover_subscriber; /* on a sentinel, to hear of a failover before the next poll */
    struct subscriptions copied;            /* the channel alone, and the slots */
    struct subscriber *copy_subscribers[SUBSCRIBED_SLOTS_MAX]; /* by slot; NULL where none is needed */
};

/* In a Cluster only a primary will do: one that has been replaced is probably cut off from messages. */
static bool node_suits_subscriber(const struct node *node) {
    return node->asked_at && (node->sentinel ? node->is_voter : node->elected);
}

static void subscriber_keep_on_voter(struct subscriber *subscriber, const struct router *router) {
    const struct node *choice = NULL;
    const struct node *node;
    TAILQ_FOREACH (node, &router->network.nodes, entry)
        if ((!choice || subscriber_is_at(subscriber, node)) && node_suits_subscriber(node))
            choice = node;
    if (choice)
        subscriber_point(subscriber, choice);
}

/* Keeps one subscriber on each of the slots' primaries. */
static void copy_subscribers_review(struct upstream *upstream) {
    const struct node *primaries[SUBSCRIBED_SLOTS_MAX];
    for (size_t i = 0; i < upstream->copied.slot_count; i++) {
        const struct failure *trouble;
        const struct node *node = primaries[i] =
            router_route(&upstream->router, upstream->copied.slots[i], &trouble);
        bool needed = node && !subscriber_is_at(upstream->subscriber, node);
        for (size_t earlier = 0; earlier < i; earlier++)
            needed &= primaries[earlier] != node;
        struct subscriber **subscriber = &upstream->copy_subscribers[i];
        if (needed && !*subscriber)
            *subscriber = subscriber_new(
                &upstream->router.network.redis_options, &upstream->copied,
                &(struct upstream_hooks){upstream->hooks.context, .message = upstream->hooks.copy});
        if (needed) {
            subscriber_point(*subscriber, node);
        } else {
            subscriber_free(*subscriber);
            *subscriber = NULL;
        }
    }
}

static void on_changed(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct upstream *upstream = context;
    struct router *router = &upstream->router;
    router_review(router);

    const struct failure *trouble;
    const struct node *primary = router_route(router, 0, &trouble);
    if (router->network.topology == TOPOLOGY_CLUSTER) {
        subscriber_keep_on_voter(upstream->subscriber, router);
        copy_subscribers_review(upstream);
    } else if (primary) {
        subscriber_point(upstream->subscriber, primary);
    }
    if (router->network.topology == TOPOLOGY_SENTINEL)
        subscriber_keep_on_voter(upstream->failover_subscriber, router);

    caller_resume(&upstream->caller);
    upstream->hooks.changed(upstream->hooks.context);
}

static void on_switch(void *context, const char *channel, const char *payload) {
    (void)channel, (void)payload;
    router_poll_soon(context);
}

struct upstream *upstream_new(struct event_base *base, const struct conf *conf,
                              const struct subscriptions *subscriptions, const struct upstream_hooks *hooks,
                              char *error, size_t error_size) {
    struct upstream *upstream = memory_new(sizeof *upstream);
    struct router *router = &upstream->router;
    upstream->hooks = *hooks;
    upstream->changed = must(evtimer_new(base, on_changed, upstream));
    if (!router_init(router, base, conf, upstream->changed, error, error_size)) {
        event_free(upstream->changed);
        free(upstream);
        return NULL;
    }
    caller_init(&upstream->caller, base, router);
    upstream->subscriber = subscriber_new(&router->network.redis_options, subscriptions, hooks);
    upstream->copied = *subscriptions;
    upstream->copied.patterns = NULL;
    /* The sentinel that leads a failover announces the switch last, and the promotion first. */
    upstream->failover_subscriber = subscriber_new(
        &router->network.sentinel_options,
        &(struct subscriptions){"+switch-master", .patterns = (const char *[]){"+promoted-slave", NULL}},
        &(struct upstream_hooks){.context = router, .message = on_switch});
    return upstream;
}

void upstream_free(struct upstream *upstream) {
    if (!upstream)
        return;
    upstream->caller.closing = true;
    subscriber_free(upstream->subscriber);
    subscriber_free(upstream->failover_subscriber);
    for (size_t i = 0; i < SUBSCRIBED_SLOTS_MAX; i++)
        subscriber_free(upstream->copy_subscribers[i]);
    router_finish(&upstream->router);
    caller_finish(&upstream->caller);
    event_free(upstream->changed);
    free(upstream);
}

enum topology upstream_topology(const struct upstream *upstream) {
    return upstream->router.network.topology;
}

static const struct failure *slot_trouble(const struct upstream *upstream, unsigned slot) {
    const struct failure *trouble = &caller_stopping;
    if (!upstream->caller.closing)
        router_route(&upstream->router, slot, &trouble);
    return trouble;
}

const char *upstream_trouble(const struct upstream *upstream, unsigned slot) {
    const struct failure *trouble = slot_trouble(upstream, slot);
    return trouble ? trouble->text : NULL;
}

enum failure_kind upstream_failure(const struct upstream *upstream, unsigned slot) {
    const struct failure *trouble = slot_trouble(upstream, slot);
    return trouble ? trouble->kind : FAILURE_NONE;
}

const char *upstream_address(const struct upstream *upstream, unsigned slot) {
    const struct node *node = upstream->caller.closing ? NULL : router_primary(&upstream->router, slot);
    return node ? node->target.text : "";
}

usec upstream_down_after(const struct upstream *upstream) {
    return upstream->router.network.down_after;
}

size_t upstream_voter_count(const struct upstream *upstream) {
    return upstream->router.network.voter_count;
}

bool upstream_uses_dns(const struct upstream *upstream) {
    const struct network *network = &upstream->router.network;
    return !upstream->caller.closing && network->topology == TOPOLOGY_SINGLE && chain_read(network).uses_dns;
}

void upstream_verify(struct upstream *upstream) {
    if (!upstream->caller.closing)
        router_verify(&upstream->router);
}

unsigned upstream_slot(const char *key, size_t size) {
    return cluster_key_slot(key, size);
}

void upstream_call(struct upstream *upstream, unsigned slot, const struct command *command,
                   outcome_handler *handler, void *context) {
    call_command(&upstream->caller, slot, command, handler, context);
}

void upstream_script(struct upstream *upstream, unsigned slot, const char *source, int key_count,
                     const struct command *arguments, outcome_handler *handler, void *context) {
    call_script(&upstream->caller, slot, source, key_count, arguments, handler, context);
}
