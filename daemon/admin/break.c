/* BREAK: reports the holders that it is aimed at, gives the order, records who did, and looks again to see
 * how long they can stay. */
#include "daemon/admin/break.h"

#include "daemon/admin/state.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/redis/inspect/break_order.h"
#include "daemon/redis/inspect/listing.h"
#include "proto/words.h"

#include <inttypes.h>
#include <sys/param.h>

struct break_query {
    struct admin *admin;
    struct query *query;     /* NULL once the client has gone */
    struct listing *listing; /* NULL while the order is under way */
    struct break_order order;
    struct peer peer;
    struct row_totals totals;
    struct past_holds broken;
    uint64_t last_token; /* of those that it is aimed at */
    usec free_in;
    char name[];
};

static void job_free(struct break_query *job) {
    listing_free(job->listing);
    past_holds_free(&job->broken);
    free(job);
}

static void on_gone(struct query *query) {
    struct break_query *job = query->job;
    job->query = NULL;
    if (job->listing)
        job_free(job);
}

static void on_paused(void *job) {
    listing_continue(((struct break_query *)job)->listing);
}

static void look(struct break_query *job, client_row_visitor *visit,
                 void (*ended)(void *job, const char *cause)) {
    job->listing = listing_of_name(job->admin->base, job->admin->store, job->name,
                                   &(struct listing_hooks){job, visit, on_paused, ended});
}

/* Waiters have no token, nor has a holder outside lockd. */
static bool is_target(const struct break_query *job, const struct client_row *client) {
    return client->claim.token && (!job->order.token || client->claim.token == job->order.token);
}

static void finish(struct break_query *job) {
    struct line ok = query_ok(job->query);
    line_number(&ok, "holders", job->totals.holders);
    line_number(&ok, "kept", job->totals.kept);
    line_ms(&ok, "free_ms", job->free_in);
    query_finish(job->query, &ok);
    job_free(job);
}

/* A live host has by now said when its holders' time is up. For any other, it is when its session ends. */
static void stopping_holder_note(void *context, const struct client_row *client) {
    struct break_query *job = context;
    if (is_target(job, client) && (client->claim.token <= job->last_token || client->claim.lost))
        job->free_in = MAX(job->free_in, client->expires);
}

static void on_looked_again(void *context, const char *cause) {
    struct break_query *job = context;
    if (cause)
        job->free_in = job->admin->conf->lease;
    finish(job);
}

/* The name comes last, so that it cannot pass for another part of the line. */
static void order_log(const struct break_query *job, const char *cause) {
    const struct break_order *order = &job->order;
    char token[48] = "", who[PEER_PHRASE_SIZE];
    if (order->token)
        snprintf(token, sizeof token, " --token %" PRIu64, order->token);
    log_line(LOG_WARNING, "break%s%s by %s, uid %" PRIu32 ", %s lock %s", order->now ? " --now" : "", token,
             peer_phrase(&job->peer, who), job->peer.uid,
             cause ? "may have reached the holders of" : "reached the holders of", order->name);
}

static void order_fail(const struct break_query *job, const char *cause) {
    if (cause)
        query_fail(job->query, ERROR_UNAVAILABLE, "%s; the lock may or may not have been broken", cause);
    else if (job->order.token)
        query_fail(job->query, ERROR_NOT_HELD, "no holder of that lock has the token %" PRIu64,
                   job->order.token);
    else
        query_fail(job->query, ERROR_NOT_HELD, "no client of lockd holds that lock");
}

static void on_ordered(struct break_order *order, const char *cause) {
    struct break_query *job = CONTAINER_OF(order, struct break_query, order);
    if (cause || order->reached)
        order_log(job, cause);
    for (struct past_hold *hold; order->reached && (hold = TAILQ_FIRST(&job->broken));) {
        TAILQ_REMOVE(&job->broken, hold, link);
        history_add(job->admin->history, hold);
    }
    if (job->query && !order->reached)
        order_fail(job, cause);
    if (!job->query || !order->reached)
        job_free(job);
    else if (order->now)
        finish(job);
    else
        look(job, stopping_holder_note, on_looked_again);
}

static void target_report(void *context, const struct client_row *client) {
    struct break_query *job = context;
    if (!is_target(job, client))
        return;
    client_row_send(job->query, client, &job->totals);
    job->last_token = MAX(job->last_token, client->claim.token);
    char by[LINE_BUFFER_SIZE];
    struct line line = {.text = by, .size = sizeof by - 1};
    line_text(&line, "broken_by", job->peer.user);
    line_text(&line, "broken_from", job->admin->conf->host_name);
    by[line.length] = '\0';
    struct past_hold *hold = past_hold_new(client, &(struct hold_ending){loss_word(LOSS_BROKEN), .more = by});
    TAILQ_INSERT_TAIL(&job->broken, hold, link);
}

static void on_looked(void *context, const char *cause) {
    struct break_query *job = context;
    if (cause) {
        query_fail(job->query, ERROR_UNAVAILABLE, "%s", cause);
        job_free(job);
        return;
    }
    listing_free(job->listing);
    job->listing = NULL;
    break_order_send(job->admin->store, &job->order);
}

void break_start(void *context, struct query *query) {
    size_t size = strlen(query->name) + 1;
    struct break_query *job = memory_new(sizeof *job + size);
    *job = (struct break_query){
        .admin = context,
        .query = query,
        .order = {.name = job->name, .token = query->token, .now = query->now, .done = on_ordered},
        .peer = *query->peer,
        .broken = TAILQ_HEAD_INITIALIZER(job->broken),
    };
    memcpy(job->name, query->name, size);
    query->job = job;
    query->gone = on_gone;
    look(job, target_report, on_looked);
}
