/* Checks that a single server's address still leads to the server that its link is connected to. */
#include "daemon/redis/net/endpoint.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/redis/net/node.h"

#include <sys/param.h>

#define LOG_PAUSE (60 * SEC)

enum {
    CHECKS_MAX = 32,
    MISSED_CHECKS_MAX = 8, /* half a lease */
};

/* One new connection, to one of the addresses. */
struct probe {
    struct check *check;
    struct link *link; /* NULL once it has been judged */
    bool ended;
    char id[SERVER_ID_SIZE]; /* "" if it failed */
    bool replica;
};

struct check {
    TAILQ_ENTRY(check) entry;
    struct endpoint *endpoint;
    usec started_at;
    struct lookup *lookup; /* NULL once it has answered */
    struct addresses addresses;
    struct probe probes[ADDRESSES_MAX];
    char failure[CAUSE_SIZE];
};

struct endpoint {
    struct node *node;
    struct link_options options;
    struct resumption resumption;
    TAILQ_HEAD(, check) checks; /* oldest first */
    size_t check_count;
    struct event *timer;
    struct event *news; /* judges the checks, outside the hooks of the links that it frees */
    usec started_at, confirmed_at, logged_at;
    usec interval; /* from the latest check to the next, with jitter */
    bool running, hurried;
    bool disputed; /* the name leads to two primaries; outlives the connection */
    char doubt[CAUSE_SIZE];
};

static void check_free(struct check *check) {
    TAILQ_REMOVE(&check->endpoint->checks, check, entry);
    check->endpoint->check_count--;
    if (check->lookup)
        lookup_abandon(check->lookup);
    for (size_t i = 0; i < check->addresses.count; i++)
        if (check->probes[i].link)
            link_free(check->probes[i].link);
    free(check);
}

static void probe_end(struct probe *probe) {
    probe->ended = true;
    event_active(probe->check->endpoint->news, EV_TIMEOUT, 0);
}

static void on_server_info(void *context, const redisReply *reply) {
    struct probe *probe = context;
    if (link_expect(probe->link, reply, REDIS_REPLY_STRING))
        info_identify(reply->str, probe->id);
}

static void on_replication_info(void *context, const redisReply *reply) {
    struct probe *probe = context;
    if (!link_expect(probe->link, reply, REDIS_REPLY_STRING))
        return;
    probe->replica = info_is_replica(reply->str);
    if (*probe->id || info_identify(reply->str, probe->id))
        probe_end(probe);
    else
        link_drop(probe->link, "its INFO has neither run_id nor master_replid");
}

/* Two sections cost far less than all, and before 7.0 INFO takes only one. */
static void on_probe_opened(void *context) {
    struct probe *probe = context;
    link_ask(probe->link, (const char *[]){"INFO", "server", NULL}, on_server_info, probe);
    link_ask(probe->link, (const char *[]){"INFO", "replication", NULL}, on_replication_info, probe);
}

static void on_probe_failed(void *context) {
    struct probe *probe = context;
    if (probe->ended)
        return;
    *probe->id = 0;
    snprintf(probe->check->failure, sizeof probe->check->failure, "%s", link_cause(probe->link));
    probe_end(probe);
}

static void on_addresses(void *context, const struct addresses *addresses, const char *error) {
    static const struct link_hooks hooks = {.opened = on_probe_opened, .failed = on_probe_failed};
    struct check *check = context;
    struct endpoint *endpoint = check->endpoint;
    check->lookup = NULL;
    check->addresses = *addresses;
    for (size_t i = 0; i < addresses->count; i++) {
        struct target target = endpoint->node->target;
        addresses_ip(addresses, i, target.ip);
        check->probes[i].check = check;
        check->probes[i].link = link_new(&endpoint->options, &target, &hooks, &check->probes[i]);
    }
    if (addresses->count == 0) {
        char why[CAUSE_SIZE];
        snprintf(why, sizeof why, "cannot resolve its name: %s", error);
        link_blame(endpoint->node->link, why, check->failure);
        event_active(endpoint->news, EV_TIMEOUT, 0);
    }
}

static void doubt_set(struct endpoint *endpoint, const char *cause) {
    if (endpoint->disputed)
        return;
    snprintf(endpoint->doubt, sizeof endpoint->doubt,
             "%.500s; lockd needs new connections to see that it is still the primary", cause);
    usec now = clock_now();
    if (!endpoint->logged_at || now > endpoint->logged_at + LOG_PAUSE) {
        log_line(LOG_WARNING, "%s", endpoint->doubt);
        endpoint->logged_at = now;
    }
}

static void dispute_begin(struct endpoint *endpoint) {
    if (endpoint->disputed)
        return;
    endpoint->disputed = true;
    link_blame(endpoint->node->link, "its name leads to two primaries, which could grant the same lock",
               endpoint->doubt);
    log_line(LOG_WARNING, "%s", endpoint->doubt);
}

/* What a check's probes have found so far. */
struct findings {
    const struct probe *same, *primary, *other;
    bool two_primaries, complete;
};

static struct findings check_read(struct check *check) {
    const struct node *node = check->endpoint->node;
    struct findings found = {.complete = !check->lookup};
    for (struct probe *probe = check->probes; probe < check->probes + check->addresses.count; probe++) {
        if (!probe->ended) {
            found.complete = false;
            continue;
        }
        if (probe->link)
            link_free(probe->link);
        probe->link = NULL;
        if (!*probe->id)
            continue;
        if (strcmp(probe->id, node->id) == 0 && probe->replica == node->replica)
            found.same = probe;
        else
            found.other = probe;
        if (!probe->replica) {
            found.two_primaries |= found.primary && strcmp(found.primary->id, probe->id) != 0;
            found.primary = probe;
        }
    }
    return found;
}

/* A confirmation does not wait for the other addresses, since some may never answer. */
static void check_judge(struct check *check) {
    struct endpoint *endpoint = check->endpoint;
    struct findings found = check_read(check);
    /* A slow check must not undo what a later one has established. */
    bool current = check->started_at >= endpoint->confirmed_at;
    if (found.two_primaries)
        dispute_begin(endpoint);
    else if (found.complete && (found.same || found.other) && current)
        endpoint->disputed = false;

    const struct probe *best = found.same ? found.same : found.other;
    if (found.primary && (!found.same || found.same->replica))
        best = found.primary;
    if (current && !endpoint->disputed && best && best == found.same) {
        endpoint->confirmed_at = check->started_at;
        *endpoint->doubt = 0;
    } else if (current && !endpoint->disputed && found.complete) {
        if (best)
            link_move(endpoint->node->link, &check->addresses, (size_t)(best - check->probes),
                      "its address now leads to another server");
        else
            doubt_set(endpoint, check->failure);
    }
    if (found.complete || (check->lookup && !current))
        check_free(check);
}

static void check_schedule(struct endpoint *endpoint) {
    usec gap = endpoint->interval;
    if (endpoint->confirmed_at < endpoint->started_at && !endpoint->disputed)
        gap /= endpoint->check_count ? 2 : 4;
    else if (endpoint->hurried && !endpoint->disputed)
        gap = POLL_GAP_MIN;
    timer_set(endpoint->timer, endpoint->started_at + MAX(gap, POLL_GAP_MIN) - clock_now());
}

static void on_news(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct endpoint *endpoint = context;
    struct check *next;
    for (struct check *check = TAILQ_FIRST(&endpoint->checks); check; check = next) {
        next = TAILQ_NEXT(check, entry);
        check_judge(check);
    }
    check_schedule(endpoint);
    network_stir(endpoint->node->network);
}

/* Lookups may overlap, since libc waits seconds for a lost answer. Connections to a slow server may not. */
static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct endpoint *endpoint = context;
    struct network *network = endpoint->node->network;
    usec now = clock_now();
    bool busy = endpoint->check_count == CHECKS_MAX;
    struct check *check;
    TAILQ_FOREACH (check, &endpoint->checks, entry) {
        if (check->started_at <= endpoint->confirmed_at)
            continue;
        busy |= !check->lookup;
        if (check->lookup && now > check->started_at + endpoint->options.stream.patience) {
            link_blame(endpoint->node->link, "the DNS resolver is slow to answer", check->failure);
            doubt_set(endpoint, check->failure);
            network_stir(network);
        }
    }
    if (busy) {
        timer_set(endpoint->timer, endpoint->interval / 2);
        return;
    }
    check = memory_new(sizeof *check);
    check->endpoint = endpoint;
    check->started_at = endpoint->started_at = now;
    check->lookup = lookup_start(endpoint->options.stream.base, &endpoint->node->target, on_addresses, check);
    TAILQ_INSERT_TAIL(&endpoint->checks, check, entry);
    endpoint->check_count++;
    endpoint->hurried = false;
    endpoint->interval = gap_jitter(network->check_interval);
    check_schedule(endpoint);
}

void endpoint_start(struct endpoint *endpoint) {
    const struct addresses *dialled = link_addresses(endpoint->node->link);
    endpoint->running = true;
    endpoint->resumption.needs_newer = false;
    endpoint->started_at = dialled->asked_at;
    endpoint->interval = gap_jitter(endpoint->node->network->check_interval);
    if (!endpoint->disputed) {
        endpoint->confirmed_at = dialled->asked_at;
        *endpoint->doubt = 0;
    }
    /* The link has tried only one of the addresses. */
    if (dialled->count > 1 || endpoint->disputed)
        timer_set(endpoint->timer, 0);
    else
        check_schedule(endpoint);
}

void endpoint_stop(struct endpoint *endpoint) {
    struct check *next;
    for (struct check *check = TAILQ_FIRST(&endpoint->checks); check; check = next) {
        next = TAILQ_NEXT(check, entry);
        check_free(check);
    }
    event_del(endpoint->timer);
    event_del(endpoint->news);
    endpoint->running = false;
    endpoint->confirmed_at = 0;
}

void endpoint_hurry(struct endpoint *endpoint) {
    if (!endpoint->running || endpoint->hurried)
        return;
    endpoint->hurried = true;
    check_schedule(endpoint);
}

usec endpoint_confirmed_at(const struct endpoint *endpoint) {
    return endpoint->confirmed_at;
}

const char *endpoint_doubt(const struct endpoint *endpoint) {
    return endpoint->running && *endpoint->doubt ? endpoint->doubt : NULL;
}

const char *endpoint_trouble(const struct endpoint *endpoint) {
    const char *doubt = endpoint_doubt(endpoint);
    usec limit = MISSED_CHECKS_MAX * endpoint->node->network->check_interval;
    return doubt && (endpoint->disputed || clock_now() > endpoint->confirmed_at + limit) ? doubt : NULL;
}

struct endpoint *endpoint_new(struct node *node) {
    struct endpoint *endpoint = memory_new(sizeof *endpoint);
    endpoint->node = node;
    endpoint->options = node->network->redis_options;
    endpoint->options.db = 0;
    endpoint->options.single_use = true;
    endpoint->options.stream.resumption = &endpoint->resumption;
    TAILQ_INIT(&endpoint->checks);
    endpoint->timer = must(evtimer_new(endpoint->options.stream.base, on_timer, endpoint));
    endpoint->news = must(evtimer_new(endpoint->options.stream.base, on_news, endpoint));
    return endpoint;
}

void endpoint_free(struct endpoint *endpoint) {
    endpoint_stop(endpoint);
    event_free(endpoint->timer);
    event_free(endpoint->news);
    SSL_SESSION_free(endpoint->resumption.session);
    free(endpoint);
}
