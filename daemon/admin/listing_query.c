/* A query that is answered from a listing. */
#include "daemon/admin/listing_query.h"

#include "daemon/base/memory.h"
#include "proto/words.h"

#include <sys/param.h>

/* Bounds the memory of all listings together, but lets a small one through in any case. */
enum { NAMES_LISTED_MAX = 16 << 20, NAMES_FEW = 10000 };

static void row_send(struct query *query, const struct client_row *found) {
    static const char *const states[] = {
        [CLIENT_HOLDING] = "holding", [CLIENT_KEPT] = "kept", [CLIENT_WAITING] = "waiting"};
    const struct claim_view *claim = &found->claim;
    bool waiting = found->standing == CLIENT_WAITING;
    struct line row = query_row(query);
    line_text(&row, "state", states[found->standing]);
    line_text(&row, "name", claim->name);
    line_text(&row, "mode", mode_word(claim->mode));
    if (claim->limit)
        line_number(&row, "limit", claim->limit);
    line_text(&row, "host", found->host);
    line_number(&row, "pid", (uint64_t)claim->peer->pid);
    line_text(&row, "user", claim->peer->user);
    line_text(&row, "command", claim->peer->command);
    if (*claim->peer->client)
        line_text(&row, "client", claim->peer->client);
    line_text(&row, "owner", claim->owner);
    line_text(&row, "note", claim->note);
    if (!waiting)
        line_number(&row, "token", claim->token);
    line_ms(&row, waiting ? "waited_ms" : "held_ms", claim->age);
    line_number(&row, "waiters", claim->waiters);
    if (found->expires >= 0)
        line_ms(&row, "expires_ms", found->expires);
    if (claim->lost)
        line_number(&row, "lost", 1);
    if (found->count > 1)
        line_number(&row, "count", found->count);
    query_send(query, &row);
}

void listing_query_report(void *context, const struct client_row *found) {
    struct listing_query *job = context;
    if (job->wanted && !job->wanted(job->query, found))
        return;
    row_send(job->query, found);
    if (found->standing == CLIENT_WAITING)
        job->waiters += found->count;
    else if (found->standing == CLIENT_KEPT)
        job->kept += found->count;
    else
        job->holders += found->count;
    if (found->standing == CLIENT_HOLDING)
        job->longest_expiry = MAX(job->longest_expiry, found->expires);
}

static void listing_query_free(struct listing_query *job) {
    job->admin->names_listed -= job->names_counted;
    listing_free(job->listing);
    free(job);
}

static void on_gone(struct query *query) {
    listing_query_free(query->job);
}

static void on_resume(struct query *query) {
    struct listing_query *job = query->job;
    size_t size = listing_size(job->listing);
    job->admin->names_listed += size - job->names_counted;
    job->names_counted = size;
    if (size <= NAMES_FEW || job->admin->names_listed <= NAMES_LISTED_MAX) {
        listing_continue(job->listing);
        return;
    }
    query_fail(query, ERROR_LIMIT,
               "too many locks are being listed at once; give a prefix, or try again later");
    listing_query_free(job);
}

static void on_paused(void *context) {
    query_yield(((struct listing_query *)context)->query);
}

static void on_ended(void *context, const char *cause) {
    struct listing_query *job = context;
    job->ended(job, cause);
    listing_query_free(job);
}

void listing_query_start(const struct listing_query *model) {
    struct listing_query *job = memory_new(sizeof *job);
    struct admin *admin = model->admin;
    struct query *query = model->query;
    struct listing_hooks hooks = {job, listing_query_report, on_paused, on_ended};
    *job = *model;
    job->listing = (query->verb == VERB_LIST ? listing_of_prefix : listing_of_name)(admin->base, admin->store,
                                                                                    query->name, &hooks);
    query->job = job;
    query->resume = on_resume;
    query->gone = on_gone;
}
