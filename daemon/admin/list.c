/* LIST and SHOW: a row for each client, as fast as the asker reads. */
#include "daemon/admin/list.h"

#include "daemon/admin/state.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/redis/inspect/listing.h"

/* Bounds the memory of all listings together, but lets a small one through in any case. */
enum { NAMES_LISTED_MAX = 16 << 20, NAMES_FEW = 10000 };

struct list_query {
    struct admin *admin;
    struct query *query;
    struct row_totals totals;
    struct listing *listing; /* NULL if only this host's are listed */
    size_t names_counted;
    uint64_t local_cursor;
};

static void job_free(struct list_query *job) {
    job->admin->names_listed -= job->names_counted;
    listing_free(job->listing);
    free(job);
}

static void on_gone(struct query *query) {
    job_free(query->job);
}

static void on_client(void *context, const struct client_row *client) {
    struct list_query *job = context;
    client_row_send(job->query, client, &job->totals);
}

static void on_paused(void *job) {
    query_yield(((struct list_query *)job)->query);
}

static void on_resume(struct query *query) {
    struct list_query *job = query->job;
    size_t size = listing_size(job->listing);
    job->admin->names_listed += size - job->names_counted;
    job->names_counted = size;
    if (size <= NAMES_FEW || job->admin->names_listed <= NAMES_LISTED_MAX) {
        listing_continue(job->listing);
        return;
    }
    query_fail(query, ERROR_LIMIT,
               "too many locks are being listed at once; give a prefix, or try again later");
    job_free(job);
}

static void list_end(void *context, const char *cause) {
    struct list_query *job = context;
    if (cause) {
        query_fail(job->query, ERROR_UNAVAILABLE, "%s (`lockctl list --local` needs no Redis)", cause);
    } else {
        struct line ok = query_ok(job->query);
        line_number(&ok, "holders", job->totals.holders);
        query_finish(job->query, &ok);
    }
    job_free(job);
}

static void on_local_holder(void *context, const struct claim_view *claim) {
    struct list_query *job = context;
    const char *prefix = job->query->name;
    struct client_row client = client_row_of(job->admin->store->keys, claim);
    if (strncmp(claim->name, prefix, strlen(prefix)) == 0)
        on_client(job, &client);
}

static void on_local_resume(struct query *query) {
    struct list_query *job = query->job;
    job->local_cursor =
        core_scan(job->admin->store->core, job->local_cursor, on_local_holder, job, clock_now());
    if (job->local_cursor)
        query_yield(query);
    else
        list_end(job, NULL);
}

static struct list_query *job_new(struct admin *admin, struct query *query) {
    struct list_query *job = memory_new(sizeof *job);
    job->admin = admin;
    job->query = query;
    query->job = job;
    query->resume = query->local ? on_local_resume : on_resume;
    query->gone = on_gone;
    return job;
}

void list_start(void *context, struct query *query) {
    struct list_query *job = job_new(context, query);
    if (query->local)
        query_yield(query);
    else
        job->listing = listing_of_prefix(job->admin->base, job->admin->store, query->name,
                                         &(struct listing_hooks){job, on_client, on_paused, list_end});
}

static void show_end(void *context, const char *cause) {
    struct list_query *job = context;
    const struct row_totals *totals = &job->totals;
    if (cause && !totals->holders && !totals->waiters) {
        query_fail(job->query, ERROR_UNAVAILABLE, "%s", cause);
        job_free(job);
        return;
    }
    if (!cause && core_grace_left(job->admin->store->core, clock_now()))
        cause = "Redis may have lost leases, and their hosts have until the end of grace to reclaim them";
    struct line ok = query_ok(job->query);
    line_number(&ok, "holders", totals->holders);
    line_number(&ok, "kept", totals->kept);
    line_number(&ok, "waiters", totals->waiters);
    line_text(&ok, "trouble", cause ? cause : "");
    query_finish(job->query, &ok);
    job_free(job);
}

void show_start(void *context, struct query *query) {
    struct list_query *job = job_new(context, query);
    job->listing = listing_of_name(job->admin->base, job->admin->store, query->name,
                                   &(struct listing_hooks){job, on_client, on_paused, show_end});
}
