/* Checks that a single server's address still leads to the server that its link is connected to. */
#include "daemon/redis/net/address_watch.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"

#include <assert.h>
#include <sys/param.h>
#include <sys/queue.h>

#define LOG_PAUSE (60 * SEC)

enum {
    CHECKS_MAX = 32,
    MISSED_CHECKS_MAX = 8, /* a quarter of a lease */
};

/* One new connection, to one of the addresses. */
struct address_probe {
    struct address_check *check;
    struct link *link; /* NULL once it has been judged */
    bool ended;
    struct identity identity; /* its id is "" if the probe failed */
};

/* One lookup, and a probe of each address that it gives. */
struct address_check {
    TAILQ_ENTRY(address_check) entry;
    struct address_watch *watch;
    usec started_at;
    struct address_lookup *lookup; /* NULL once it has answered */
    struct addresses addresses;
    struct address_probe probes[ADDRESSES_MAX];
    struct failure failure;
};

struct address_watch {
    struct watched_server server;
    struct link_options options; /* of the probes */
    struct resumption resumption;
    TAILQ_HEAD(, address_check) checks; /* oldest first */
    size_t check_count;
    struct event *timer;
    struct event *review; /* judges the checks, outside the hooks of the links that it frees */
    usec started_at;      /* of the latest check */
    usec confirmed_at;    /* the start of the latest that reached the connected server */
    usec logged_at;
    usec interval; /* from the latest check to the next, with jitter */
    bool running, check_soon;
    bool disputed; /* the name leads to two primaries; outlives the connection */
    struct failure doubt;
};

static void check_free(struct address_check *check) {
    TAILQ_REMOVE(&check->watch->checks, check, entry);
    check->watch->check_count--;
    if (check->lookup)
        lookup_abandon(check->lookup);
    for (size_t i = 0; i < check->addresses.count; i++)
        if (check->probes[i].link)
            link_free(check->probes[i].link);
    free(check);
}

static void probe_end(struct address_probe *probe) {
    probe->ended = true;
    event_active(probe->check->watch->review, EV_TIMEOUT, 0);
}

static void on_server_info(void *context, const redisReply *reply) {
    struct address_probe *probe = context;
    if (link_expect(probe->link, reply, REDIS_REPLY_STRING))
        info_identify(reply->str, probe->identity.id);
}

static void on_replication_info(void *context, const redisReply *reply) {
    struct address_probe *probe = context;
    if (!link_expect(probe->link, reply, REDIS_REPLY_STRING))
        return;
    probe->identity.replica = info_is_replica(reply->str);
    if (*probe->identity.id || info_identify(reply->str, probe->identity.id))
        probe_end(probe);
    else
        link_drop(probe->link, FAILURE_NO_INFO, "its INFO has neither run_id nor master_replid");
}

/* Two sections cost far less than all, and before 7.0 INFO takes only one. */
static void on_probe_opened(void *context) {
    struct address_probe *probe = context;
    link_ask(probe->link, (const char *[]){"INFO", "server", NULL}, on_server_info, probe);
    link_ask(probe->link, (const char *[]){"INFO", "replication", NULL}, on_replication_info, probe);
}

static void on_probe_failed(void *context) {
    struct address_probe *probe = context;
    if (probe->ended)
        return;
    *probe->identity.id = 0;
    probe->check->failure = *link_failure(probe->link);
    probe_end(probe);
}

static void on_addresses(void *context, const struct addresses *addresses, const char *error) {
    static const struct link_hooks hooks = {.opened = on_probe_opened, .failed = on_probe_failed};
    struct address_check *check = context;
    struct address_watch *watch = check->watch;
    check->lookup = NULL;
    check->addresses = *addresses;
    for (size_t i = 0; i < addresses->count; i++) {
        struct target target = *watch->server.target;
        addresses_ip(addresses, i, target.ip);
        check->probes[i].check = check;
        check->probes[i].link = link_new(&watch->options, &target, &hooks, &check->probes[i]);
    }
    if (addresses->count == 0) {
        char why[FAILURE_TEXT_SIZE];
        snprintf(why, sizeof why, "cannot resolve its name: %s", error);
        link_explain(watch->server.link, FAILURE_NETWORK, why, &check->failure);
        event_active(watch->review, EV_TIMEOUT, 0);
    }
}

static void doubt_set(struct address_watch *watch, const struct failure *cause) {
    if (watch->disputed)
        return;
    failure_set(&watch->doubt, cause->kind,
                "%.500s; lockd needs new connections to see that it is still the primary", cause->text);
    usec now = clock_now();
    if (!watch->logged_at || now > watch->logged_at + LOG_PAUSE) {
        log_line(LOG_WARNING, "%s", watch->doubt.text);
        watch->logged_at = now;
    }
}

static void dispute_begin(struct address_watch *watch) {
    if (watch->disputed)
        return;
    watch->disputed = true;
    link_explain(watch->server.link, FAILURE_OTHER,
                 "its name leads to two primaries, which could grant the same lock", &watch->doubt);
    log_line(LOG_WARNING, "%s", watch->doubt.text);
}

/* What a check's probes have found so far. */
struct check_result {
    const struct address_probe *same;    /* reached the connected server, in the same role */
    const struct address_probe *other;   /* reached any other */
    const struct address_probe *primary; /* reached a primary, whichever */
    bool two_primaries, complete;
};

/* Also closes the connections of the probes that have ended. */
static struct check_result check_read(struct address_check *check) {
    const struct identity *expected = check->watch->server.identity;
    struct check_result found = {.complete = !check->lookup};
    for (struct address_probe *probe = check->probes; probe < check->probes + check->addresses.count;
         probe++) {
        if (!probe->ended) {
            found.complete = false;
            continue;
        }
        if (probe->link)
            link_free(probe->link);
        probe->link = NULL;
        if (!*probe->identity.id)
            continue;
        if (strcmp(probe->identity.id, expected->id) == 0 && probe->identity.replica == expected->replica)
            found.same = probe;
        else
            found.other = probe;
        if (!probe->identity.replica) {
            found.two_primaries |=
                found.primary && strcmp(found.primary->identity.id, probe->identity.id) != 0;
            found.primary = probe;
        }
    }
    return found;
}

/* A confirmation does not wait for the other addresses, since some may never answer. */
static void check_judge(struct address_check *check) {
    struct address_watch *watch = check->watch;
    struct check_result found = check_read(check);
    /* A slow check must not undo what a later one has established. */
    bool current = check->started_at >= watch->confirmed_at;
    if (found.two_primaries)
        dispute_begin(watch);
    else if (found.complete && (found.same || found.other) && current)
        watch->disputed = false;

    const struct address_probe *best = found.same ? found.same : found.other;
    if (found.primary && (!found.same || found.same->identity.replica))
        best = found.primary;
    if (current && !watch->disputed && best && best == found.same) {
        watch->confirmed_at = check->started_at;
        failure_clear(&watch->doubt);
    } else if (current && !watch->disputed && found.complete) {
        if (best)
            link_move(watch->server.link, &check->addresses, (size_t)(best - check->probes),
                      "its address now leads to another server");
        else
            doubt_set(watch, &check->failure);
    }
    if (found.complete || (check->lookup && !current))
        check_free(check);
}

/* The next check comes sooner while the latest has not confirmed the server. */
static void check_schedule(struct address_watch *watch) {
    usec gap = watch->interval;
    if (watch->confirmed_at < watch->started_at && !watch->disputed)
        gap /= watch->check_count ? 2 : 4;
    else if (watch->check_soon && !watch->disputed)
        gap = POLL_GAP_MIN;
    timer_set(watch->timer, watch->started_at + MAX(gap, POLL_GAP_MIN) - clock_now());
}

static void on_review(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct address_watch *watch = context;
    struct address_check *next;
    for (struct address_check *check = TAILQ_FIRST(&watch->checks); check; check = next) {
        next = TAILQ_NEXT(check, entry);
        check_judge(check);
    }
    check_schedule(watch);
    event_active(watch->server.changed, EV_TIMEOUT, 0);
}

/* Lookups may overlap, since libc waits seconds for a lost answer. Connections to a slow server may not. */
static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct address_watch *watch = context;
    usec now = clock_now();
    bool busy = watch->check_count == CHECKS_MAX;
    struct address_check *check;
    TAILQ_FOREACH (check, &watch->checks, entry) {
        if (check->started_at <= watch->confirmed_at)
            continue;
        busy |= !check->lookup;
        if (check->lookup && now > check->started_at + watch->options.stream.timeout) {
            link_explain(watch->server.link, FAILURE_NETWORK, "the DNS resolver is slow to answer",
                         &check->failure);
            doubt_set(watch, &check->failure);
            event_active(watch->server.changed, EV_TIMEOUT, 0);
        }
    }
    if (busy) {
        timer_set(watch->timer, watch->interval / 2);
        return;
    }
    check = memory_new(sizeof *check);
    check->watch = watch;
    check->started_at = watch->started_at = now;
    check->lookup = lookup_start(watch->options.stream.base, watch->server.target, on_addresses, check);
    TAILQ_INSERT_TAIL(&watch->checks, check, entry);
    watch->check_count++;
    watch->check_soon = false;
    watch->interval = gap_jitter(watch->server.check_interval);
    check_schedule(watch);
}

void address_watch_start(struct address_watch *watch) {
    assert(link_is_up(watch->server.link));
    const struct addresses *dialled = link_addresses(watch->server.link);
    watch->running = true;
    watch->resumption.needs_newer = false;
    watch->started_at = dialled->asked_at;
    watch->interval = gap_jitter(watch->server.check_interval);
    if (!watch->disputed) {
        watch->confirmed_at = dialled->asked_at;
        failure_clear(&watch->doubt);
    }
    /* The link has tried only one of the addresses. */
    if (dialled->count > 1 || watch->disputed)
        timer_set(watch->timer, 0);
    else
        check_schedule(watch);
}

void address_watch_stop(struct address_watch *watch) {
    struct address_check *next;
    for (struct address_check *check = TAILQ_FIRST(&watch->checks); check; check = next) {
        next = TAILQ_NEXT(check, entry);
        check_free(check);
    }
    event_del(watch->timer);
    event_del(watch->review);
    watch->running = false;
    watch->confirmed_at = 0;
}

void address_watch_check_soon(struct address_watch *watch) {
    if (!watch->running || watch->check_soon)
        return;
    watch->check_soon = true;
    check_schedule(watch);
}

usec address_watch_confirmed_at(const struct address_watch *watch) {
    return watch->confirmed_at;
}

const struct failure *address_watch_doubt(const struct address_watch *watch) {
    return watch->running && watch->doubt.kind ? &watch->doubt : NULL;
}

const struct failure *address_watch_trouble(const struct address_watch *watch) {
    const struct failure *doubt = address_watch_doubt(watch);
    usec limit = MISSED_CHECKS_MAX * watch->server.check_interval;
    return doubt && (watch->disputed || clock_now() > watch->confirmed_at + limit) ? doubt : NULL;
}

struct address_watch *address_watch_new(const struct watched_server *server,
                                        const struct link_options *options) {
    struct address_watch *watch = memory_new(sizeof *watch);
    watch->server = *server;
    watch->options = *options;
    watch->options.db = 0;
    watch->options.single_use = true;
    watch->options.stream.resumption = &watch->resumption;
    TAILQ_INIT(&watch->checks);
    watch->timer = must(evtimer_new(watch->options.stream.base, on_timer, watch));
    watch->review = must(evtimer_new(watch->options.stream.base, on_review, watch));
    return watch;
}

void address_watch_free(struct address_watch *watch) {
    address_watch_stop(watch);
    event_free(watch->timer);
    event_free(watch->review);
    SSL_SESSION_free(watch->resumption.session);
    free(watch);
}
