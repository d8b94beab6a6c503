/* Polls the nodes, and decides from their answers which server gets a slot's commands. */
#include "daemon/redis/net/router.h"

#include "conf/conf.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/redis/net/chain.h"
#include "daemon/redis/net/cluster.h"
#include "daemon/redis/net/quorum.h"
#include "daemon/redis/net/role.h"
#include "daemon/redis/net/sentinel.h"
#include "daemon/redis/net/tls.h"

#include <sys/param.h>

static bool router_uses_quorum(const struct router *router) {
    return router->network.topology == TOPOLOGY_SENTINEL || router->network.topology == TOPOLOGY_CLUSTER;
}

struct node *router_primary(const struct router *router, unsigned slot) {
    return router_uses_quorum(router) ? quorum_primary(&router->network, slot) : router->followed;
}

struct node *router_route(const struct router *router, unsigned slot, const struct failure **trouble) {
    struct node *node = router_primary(router, slot);
    if (!node)
        *trouble = &router->no_majority;
    else
        *trouble = node->identity.replica ? &router->no_primary : node_trouble(node);
    if (!*trouble && !router_uses_quorum(router))
        *trouble = chain_read(&router->network).trouble;
    return *trouble ? NULL : node;
}

usec router_trusted_at(const struct router *router, unsigned slot, const struct node *node) {
    if (router_uses_quorum(router))
        return quorum_trusted_at(&router->network, slot, node);
    struct chain chain = chain_read(&router->network);
    return chain.primary == node ? chain.trusted_at : 0;
}

static void poll_within(struct router *router, usec gap) {
    if (router->polled_at + gap >= router->poll_at)
        return;
    router->poll_at = router->polled_at + gap;
    timer_set(router->timer, router->poll_at - clock_now());
}

void router_poll_soon(struct router *router) {
    poll_within(router, POLL_GAP_MIN);
}

void router_verify(struct router *router) {
    const struct node *seed = router->network.seed;
    if (router_uses_quorum(router) || seed->identity.replica)
        router_poll_soon(router);
    const struct node *node;
    TAILQ_FOREACH (node, &router->network.nodes, entry)
        if (node->watch)
            address_watch_check_soon(node->watch);
}

/* Whether to poll quickly. A primary that has fallen silent may be replaced before its link times out. */
static bool router_is_urgent(const struct router *router, usec now) {
    if (router->troubled_at)
        return now < router->troubled_at + URGENT_FOR;
    const struct node *node;
    TAILQ_FOREACH (node, &router->network.nodes, entry)
        if (node->elected && link_is_stalled(node->link))
            return true;
    return false;
}

static void poll_send(struct node *node) {
    if (node->sentinel)
        sentinel_poll(node);
    else if (node->identified && node->network->topology == TOPOLOGY_CLUSTER)
        cluster_poll(node);
    else
        role_poll(node);
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct router *router = context;
    struct node *node;
    TAILQ_FOREACH (node, &router->network.nodes, entry)
        poll_send(node);
    router->polled_at = clock_now();
    router->poll_at = NEVER;
    bool urgent = router_is_urgent(router, router->polled_at);
    poll_within(router, gap_jitter(urgent ? MAX(router->network.redis_options.retry_gap, POLL_GAP_MIN)
                                          : router->poll_interval));
}

/* Frees the nodes that no reply has named for so long that any call to them has timed out. */
static void nodes_prune(struct router *router, usec now) {
    struct network *network = &router->network;
    /* With too few answers, the nodes known from before are the only way to find the others again. */
    if (router_uses_quorum(router) && !quorum_is_reachable(network) && network->node_count < NODES_MAX)
        return;
    struct node *node;
    TAILQ_FOREACH (node, &network->nodes, entry)
        for (size_t i = 0; i < node->vote_count; i++)
            if (node->votes[i].primary)
                node->votes[i].primary->wanted_at = now;
    struct node *next;
    for (node = TAILQ_FIRST(&network->nodes); node; node = next) {
        next = TAILQ_NEXT(node, entry);
        if (!node->configured && node != router->followed &&
            now > node->wanted_at + 3 * network->redis_options.stream.timeout)
            node_free(node);
    }
}

/* Whether all voters that answer agree on every slot, and each primary that they name can be used. */
static bool slots_are_agreed(const struct router *router) {
    const struct failure *trouble;
    if (!router_uses_quorum(router))
        return router_route(router, 0, &trouble) != NULL;
    const struct node *first = NULL;
    const struct node *voter;
    TAILQ_FOREACH (voter, &router->network.nodes, entry) {
        if (!voter->is_voter || !voter->vote_count)
            continue;
        first = first ? first : voter;
        for (size_t i = 0; i < voter->vote_count; i++) {
            const struct vote *vote = &voter->votes[i];
            if (!vote->primary ||
                vote->primary != (voter == first ? router_route(router, vote->first, &trouble)
                                                 : node_vote(first, vote->first)))
                return false;
        }
    }
    return first != NULL;
}

/* Drops the link to a silent primary that has been replaced, so that its calls fail without waiting. */
static void elected_review(struct router *router) {
    struct node *node;
    TAILQ_FOREACH (node, &router->network.nodes, entry) {
        bool was_elected = node->elected;
        node->elected = quorum_names(&router->network, node);
        if (was_elected && !node->elected)
            link_drop_if_stalled(node->link, "it is silent, and no majority names it as a primary any more");
    }
}

static void primary_report(struct router *router, const struct node *primary) {
    if (primary->identity.replica) {
        link_explain(primary->link, FAILURE_REPLICATION, "it is a replica, and no primary has been found",
                     &router->no_primary);
    } else if (!node_trouble(primary) && strcmp(router->announced, primary->target.text) != 0) {
        bool expected = !*router->announced && (primary->configured || router_uses_quorum(router));
        log_line(expected ? LOG_INFO : LOG_NOTICE, "the primary is Redis at %s", primary->target.text);
        memcpy(router->announced, primary->target.text, sizeof router->announced);
    }
}

void router_review(struct router *router) {
    struct network *network = &router->network;
    usec now = clock_now();
    if (network->topology == TOPOLOGY_SENTINEL)
        sentinel_discover(network);
    if (router_uses_quorum(router))
        quorum_count_voters(network);
    else
        router->followed = chain_follow(network);
    nodes_prune(router, now);

    if (router_uses_quorum(router)) {
        quorum_explain(network, &router->no_majority);
        elected_review(router);
    }
    const struct node *primary = network->topology == TOPOLOGY_CLUSTER ? NULL : router_primary(router, 0);
    if (primary)
        primary_report(router, primary);

    if (slots_are_agreed(router)) {
        router->troubled_at = 0;
    } else if (!router->troubled_at) {
        router->troubled_at = now;
        router_poll_soon(router);
    }
}

static struct node *node_configure(struct network *network, const char *host, unsigned port, bool sentinel) {
    struct target target;
    target_set(&target, host, port);
    struct node *node = node_get(network, &target, sentinel);
    if (node)
        node->configured = true;
    return node;
}

static void options_derive(struct network *network, struct event_base *base, const struct conf *conf,
                           SSL_CTX *tls) {
    const struct redis_address *redis = &conf->redis;
    /* Sentinels and Cluster nodes announce IP addresses, while certificates tend to name the service. */
    const char *tls_name = redis->host && tls_host_is_name(redis->host) ? redis->host : NULL;
    network->sentinel_options = (struct link_options){
        .stream = {base, tls, tls_name, conf->tls_server_name,
                   .timeout = MIN(MAX(conf->lease / 4, 400 * MSEC), 2 * SEC)},
        .label = "Sentinel",
        .user = conf->sentinel_user,
        .password = conf->sentinel_password,
        .password_file = conf->sentinel_password_file,
        .ping_interval = MIN(conf->lease / 4, SEC),
        .retry_gap = MIN(MAX(conf->lease / 200, 10 * MSEC), 100 * MSEC),
        .backoff_max = MIN(conf->lease / 20, 500 * MSEC),
    };
    struct link_options *options = &network->redis_options;
    *options = network->sentinel_options;
    options->label = "Redis";
    options->user = redis->user;
    options->password = redis->password;
    options->password_file = conf->redis_password_file;
    options->db = redis->db;
}

bool router_init(struct router *router, struct event_base *base, const struct conf *conf,
                 struct event *changed, char *error, size_t error_size) {
    const struct redis_address *redis = &conf->redis;
    const struct tls_files files = {conf->tls_ca, conf->tls_cert, conf->tls_key};
    SSL_CTX *tls = redis->tls ? tls_context_new(&files, error, error_size) : NULL;
    if (redis->tls && !tls)
        return false;

    *router = (struct router){
        .network = {.sentinel_name = conf->sentinel_name,
                    .check_interval = conf->lease / 32,
                    .connected = poll_send,
                    .changed = changed},
        .timer = must(evtimer_new(base, on_timer, router)),
        .poll_interval = MIN(conf->lease / 16, 500 * MSEC),
    };
    struct network *network = &router->network;
    TAILQ_INIT(&network->nodes);
    options_derive(network, base, conf, tls);
    for (size_t i = 0; i < conf->sentinels.count; i++)
        node_configure(network, conf->sentinels.items[i].host, conf->sentinels.items[i].port, true);
    if (conf->sentinels.count)
        network->topology = TOPOLOGY_SENTINEL;
    else if (redis->path)
        router->followed = network->seed = node_configure(network, redis->path, 0, false);
    else
        router->followed = network->seed = node_configure(network, redis->host, redis->port, false);
    timer_set(router->timer, router->poll_interval);
    return true;
}

void router_finish(struct router *router) {
    struct node *next;
    for (struct node *node = TAILQ_FIRST(&router->network.nodes); node; node = next) {
        next = TAILQ_NEXT(node, entry);
        node_free(node);
    }
    event_free(router->timer);
    SSL_CTX_free(router->network.redis_options.stream.tls);
}
