/* LIST and SHOW. */
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/query/inquiry.h"

static void list_ended(const struct inquiry *inquiry, const char *cause) {
    if (cause) {
        query_fail(inquiry->query, ERROR_UNAVAILABLE, "%s (`lockctl list --local` needs no Redis)", cause);
        return;
    }
    struct line ok = query_ok(inquiry->query);
    line_number(&ok, "holders", inquiry->holders);
    query_finish(inquiry->query, &ok);
}

struct local_list {
    struct inquiry inquiry;
    uint64_t cursor;
};

static void local_holder_report(void *context, const struct claim_view *claim) {
    struct inquiry *inquiry = context;
    const char *prefix = inquiry->query->name;
    struct sighting sighting = sighting_of(inquiry->desk->store->keys, claim);
    if (strncmp(claim->name, prefix, strlen(prefix)) == 0)
        inquiry_report(inquiry, &sighting);
}

static void local_resume(struct query *query) {
    struct local_list *list = query->job;
    list->cursor = core_scan(list->inquiry.desk->store->core, list->cursor, local_holder_report,
                             &list->inquiry, clock_now());
    if (list->cursor) {
        query_yield(query);
        return;
    }
    list_ended(&list->inquiry, NULL);
    free(list);
}

static void local_gone(struct query *query) {
    free(query->job);
}

void list_start(void *desk, struct query *query) {
    struct inquiry inquiry = {.desk = desk, .query = query, .ended = list_ended};
    if (!query->local) {
        inquiry_start(&inquiry);
        return;
    }
    struct local_list *list = memory_new(sizeof *list);
    list->inquiry = inquiry;
    query->job = list;
    query->resume = local_resume;
    query->gone = local_gone;
    query_yield(query);
}

static void show_ended(const struct inquiry *inquiry, const char *cause) {
    if (cause && !inquiry->holders && !inquiry->waiters) {
        query_fail(inquiry->query, ERROR_UNAVAILABLE, "%s", cause);
        return;
    }
    if (!cause && core_grace_left(inquiry->desk->store->core, clock_now()))
        cause = "Redis may have lost leases, and their hosts have until the end of grace to reclaim them";
    struct line ok = query_ok(inquiry->query);
    line_number(&ok, "holders", inquiry->holders);
    line_number(&ok, "kept", inquiry->kept);
    line_number(&ok, "waiters", inquiry->waiters);
    line_text(&ok, "trouble", cause ? cause : "");
    query_finish(inquiry->query, &ok);
}

void show_start(void *desk, struct query *query) {
    inquiry_start(&(struct inquiry){.desk = desk, .query = query, .ended = show_ended});
}
