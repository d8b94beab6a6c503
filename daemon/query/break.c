/* BREAK: reports the holders that it is aimed at, gives the order, and logs who did. */
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/query/inquiry.h"
#include "daemon/redis/survey/order.h"

#include <inttypes.h>

struct breaking {
    struct order order;
    struct query *query; /* NULL once the client has gone */
    struct peer peer;
    uint64_t holders, kept;
    usec longest_expiry;
    char name[];
};

/* Waiters have no token, nor has a holder outside lockd. */
static bool is_target(const struct query *query, const struct sighting *sighting) {
    return sighting->claim.token && (!query->token || sighting->claim.token == query->token);
}

static void fail_unheld(struct query *query) {
    if (query->token)
        query_fail(query, ERROR_NOT_HELD, "no holder of that lock has the token %" PRIu64, query->token);
    else
        query_fail(query, ERROR_NOT_HELD, "no client of lockd holds that lock");
}

/* The name comes last, so that it cannot pass for another part of the line. */
static void order_log(const struct breaking *breaking, const char *cause) {
    const struct order *order = &breaking->order;
    const struct peer *peer = &breaking->peer;
    char token[48] = "";
    if (order->token)
        snprintf(token, sizeof token, " --token %" PRIu64, order->token);
    log_line(LOG_WARNING, "break%s%s by user %s (uid %" PRIu32 ", pid %" PRId32 ", %s) %s lock %s",
             order->now ? " --now" : "", token, peer->user, peer->uid, peer->pid, peer->command,
             cause ? "may have reached the holders of" : "reached the holders of", order->name);
}

static void on_done(struct order *order, const char *cause) {
    struct breaking *breaking = CONTAINER_OF(order, struct breaking, order);
    struct query *query = breaking->query;
    bool broken = order->reached;
    if (cause || broken)
        order_log(breaking, cause);
    if (query && cause) {
        query_fail(query, ERROR_UNAVAILABLE, "%s; the lock may or may not have been broken", cause);
    } else if (query && !broken) {
        fail_unheld(query);
    } else if (query) {
        struct line ok = query_ok(query);
        line_number(&ok, "holders", breaking->holders);
        line_number(&ok, "kept", breaking->kept);
        line_ms(&ok, "free_ms", order->now ? 0 : breaking->longest_expiry);
        query_finish(query, &ok);
    }
    free(breaking);
}

static void on_gone(struct query *query) {
    ((struct breaking *)query->job)->query = NULL;
}

static void on_looked(const struct inquiry *inquiry, const char *cause) {
    struct query *query = inquiry->query;
    if (cause) {
        query_fail(query, ERROR_UNAVAILABLE, "%s", cause);
        return;
    }
    size_t size = strlen(query->name) + 1;
    struct breaking *breaking = memory_new(sizeof *breaking + size);
    *breaking = (struct breaking){
        .order = {.name = breaking->name, .token = query->token, .now = query->now, .done = on_done},
        .query = query,
        .peer = *query->peer,
        .holders = inquiry->holders,
        .kept = inquiry->kept,
        .longest_expiry = inquiry->longest_expiry,
    };
    memcpy(breaking->name, query->name, size);
    query->job = breaking;
    query->gone = on_gone;
    order_send(inquiry->desk->store, &breaking->order);
}

void break_start(void *desk, struct query *query) {
    inquiry_start(&(struct inquiry){.desk = desk, .query = query, .wanted = is_target, .ended = on_looked});
}
