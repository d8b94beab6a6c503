/* BREAK: reports the holders that it is aimed at, gives the order, and logs who did. */
#include "daemon/admin/listing_query.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/redis/inspect/break_order.h"

#include <inttypes.h>

struct break_query {
    struct break_order order;
    struct query *query; /* NULL once the client has gone */
    struct peer peer;
    uint64_t holders, kept;
    usec longest_expiry;
    char name[];
};

/* Waiters have no token, nor has a holder outside lockd. */
static bool is_target(const struct query *query, const struct client_row *found) {
    return found->claim.token && (!query->token || found->claim.token == query->token);
}

static void fail_unheld(struct query *query) {
    if (query->token)
        query_fail(query, ERROR_NOT_HELD, "no holder of that lock has the token %" PRIu64, query->token);
    else
        query_fail(query, ERROR_NOT_HELD, "no client of lockd holds that lock");
}

/* The name comes last, so that it cannot pass for another part of the line. */
static void order_log(const struct break_query *job, const char *cause) {
    const struct break_order *order = &job->order;
    const struct peer *peer = &job->peer;
    char token[48] = "";
    if (order->token)
        snprintf(token, sizeof token, " --token %" PRIu64, order->token);
    log_line(LOG_WARNING, "break%s%s by user %s (uid %" PRIu32 ", pid %" PRId32 ", %s) %s lock %s",
             order->now ? " --now" : "", token, peer->user, peer->uid, peer->pid, peer->command,
             cause ? "may have reached the holders of" : "reached the holders of", order->name);
}

static void on_done(struct break_order *order, const char *cause) {
    struct break_query *job = CONTAINER_OF(order, struct break_query, order);
    struct query *query = job->query;
    bool broken = order->reached;
    if (cause || broken)
        order_log(job, cause);
    if (query && cause) {
        query_fail(query, ERROR_UNAVAILABLE, "%s; the lock may or may not have been broken", cause);
    } else if (query && !broken) {
        fail_unheld(query);
    } else if (query) {
        struct line ok = query_ok(query);
        line_number(&ok, "holders", job->holders);
        line_number(&ok, "kept", job->kept);
        line_ms(&ok, "free_ms", order->now ? 0 : job->longest_expiry);
        query_finish(query, &ok);
    }
    free(job);
}

static void on_gone(struct query *query) {
    ((struct break_query *)query->job)->query = NULL;
}

static void on_looked(const struct listing_query *listing, const char *cause) {
    struct query *query = listing->query;
    if (cause) {
        query_fail(query, ERROR_UNAVAILABLE, "%s", cause);
        return;
    }
    size_t size = strlen(query->name) + 1;
    struct break_query *job = memory_new(sizeof *job + size);
    *job = (struct break_query){
        .order = {.name = job->name, .token = query->token, .now = query->now, .done = on_done},
        .query = query,
        .peer = *query->peer,
        .holders = listing->holders,
        .kept = listing->kept,
        .longest_expiry = listing->longest_expiry,
    };
    memcpy(job->name, query->name, size);
    query->job = job;
    query->gone = on_gone;
    break_order_send(listing->admin->store, &job->order);
}

void break_start(void *admin, struct query *query) {
    listing_query_start(
        &(struct listing_query){.admin = admin, .query = query, .wanted = is_target, .ended = on_looked});
}
