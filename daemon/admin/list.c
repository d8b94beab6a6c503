/* LIST and SHOW. */
#include "daemon/admin/listing_query.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

static void list_ended(const struct listing_query *job, const char *cause) {
    if (cause) {
        query_fail(job->query, ERROR_UNAVAILABLE, "%s (`lockctl list --local` needs no Redis)", cause);
        return;
    }
    struct line ok = query_ok(job->query);
    line_number(&ok, "holders", job->holders);
    query_finish(job->query, &ok);
}

struct local_list {
    struct listing_query job;
    uint64_t cursor;
};

static void local_holder_report(void *context, const struct claim_view *claim) {
    struct listing_query *job = context;
    const char *prefix = job->query->name;
    struct client_row found = client_row_of(job->admin->store->keys, claim);
    if (strncmp(claim->name, prefix, strlen(prefix)) == 0)
        listing_query_report(job, &found);
}

static void local_resume(struct query *query) {
    struct local_list *list = query->job;
    list->cursor =
        core_scan(list->job.admin->store->core, list->cursor, local_holder_report, &list->job, clock_now());
    if (list->cursor) {
        query_yield(query);
        return;
    }
    list_ended(&list->job, NULL);
    free(list);
}

static void local_gone(struct query *query) {
    free(query->job);
}

void list_start(void *admin, struct query *query) {
    struct listing_query job = {.admin = admin, .query = query, .ended = list_ended};
    if (!query->local) {
        listing_query_start(&job);
        return;
    }
    struct local_list *list = memory_new(sizeof *list);
    list->job = job;
    query->job = list;
    query->resume = local_resume;
    query->gone = local_gone;
    query_yield(query);
}

static void show_ended(const struct listing_query *job, const char *cause) {
    if (cause && !job->holders && !job->waiters) {
        query_fail(job->query, ERROR_UNAVAILABLE, "%s", cause);
        return;
    }
    if (!cause && core_grace_left(job->admin->store->core, clock_now()))
        cause = "Redis may have lost leases, and their hosts have until the end of grace to reclaim them";
    struct line ok = query_ok(job->query);
    line_number(&ok, "holders", job->holders);
    line_number(&ok, "kept", job->kept);
    line_number(&ok, "waiters", job->waiters);
    line_text(&ok, "trouble", cause ? cause : "");
    query_finish(job->query, &ok);
}

void show_start(void *admin, struct query *query) {
    listing_query_start(&(struct listing_query){.admin = admin, .query = query, .ended = show_ended});
}
