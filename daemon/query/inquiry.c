/* A query that is answered from a listing. */
#include "daemon/query/inquiry.h"

#include "daemon/base/memory.h"
#include "proto/words.h"

#include <sys/param.h>

/* Bounds the memory of all listings together, but lets a small one through in any case. */
enum { NAMES_LISTED_MAX = 16 << 20, NAMES_FEW = 10000 };

static void row_send(struct query *query, const struct sighting *sighting) {
    static const char *const states[] = {
        [SIGHTED_HOLDING] = "holding", [SIGHTED_KEPT] = "kept", [SIGHTED_WAITING] = "waiting"};
    const struct claim_view *claim = &sighting->claim;
    bool waiting = sighting->standing == SIGHTED_WAITING;
    struct line row = query_row(query);
    line_text(&row, "state", states[sighting->standing]);
    line_text(&row, "name", claim->name);
    line_text(&row, "mode", mode_word(claim->mode));
    if (claim->limit)
        line_number(&row, "limit", claim->limit);
    line_text(&row, "host", sighting->host);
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
    if (sighting->expires >= 0)
        line_ms(&row, "expires_ms", sighting->expires);
    if (claim->lost)
        line_number(&row, "lost", 1);
    if (sighting->count > 1)
        line_number(&row, "count", sighting->count);
    query_send(query, &row);
}

void inquiry_report(void *context, const struct sighting *sighting) {
    struct inquiry *inquiry = context;
    if (inquiry->wanted && !inquiry->wanted(inquiry->query, sighting))
        return;
    row_send(inquiry->query, sighting);
    if (sighting->standing == SIGHTED_WAITING)
        inquiry->waiters += sighting->count;
    else if (sighting->standing == SIGHTED_KEPT)
        inquiry->kept += sighting->count;
    else
        inquiry->holders += sighting->count;
    if (sighting->standing == SIGHTED_HOLDING)
        inquiry->longest_expiry = MAX(inquiry->longest_expiry, sighting->expires);
}

static void inquiry_free(struct inquiry *inquiry) {
    inquiry->desk->names_listed -= inquiry->names_counted;
    listing_free(inquiry->listing);
    free(inquiry);
}

static void on_gone(struct query *query) {
    inquiry_free(query->job);
}

static void on_resume(struct query *query) {
    struct inquiry *inquiry = query->job;
    size_t size = listing_size(inquiry->listing);
    inquiry->desk->names_listed += size - inquiry->names_counted;
    inquiry->names_counted = size;
    if (size <= NAMES_FEW || inquiry->desk->names_listed <= NAMES_LISTED_MAX) {
        listing_continue(inquiry->listing);
        return;
    }
    query_fail(query, ERROR_LIMIT,
               "too many locks are being listed at once; give a prefix, or try again later");
    inquiry_free(inquiry);
}

static void on_paused(void *context) {
    query_yield(((struct inquiry *)context)->query);
}

static void on_ended(void *context, const char *cause) {
    struct inquiry *inquiry = context;
    inquiry->ended(inquiry, cause);
    inquiry_free(inquiry);
}

void inquiry_start(const struct inquiry *model) {
    struct inquiry *inquiry = memory_new(sizeof *inquiry);
    struct desk *desk = model->desk;
    struct query *query = model->query;
    struct listing_hooks hooks = {inquiry, inquiry_report, on_paused, on_ended};
    *inquiry = *model;
    inquiry->listing = (query->verb == VERB_LIST ? listing_of_prefix : listing_of_name)(
        desk->base, desk->store, query->name, &hooks);
    query->job = inquiry;
    query->resume = on_resume;
    query->gone = on_gone;
}
