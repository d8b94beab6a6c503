/* Describes holders and waiters, for events, listings and the history. */
#include "daemon/core/view.h"

#include "daemon/core/keep.h"
#include "daemon/core/request.h"

#include "proto/line.h"

enum { SLOTS_PER_SCAN = 512 };

struct claim_view claim_view(const struct claim *claim, usec now) {
    return (struct claim_view){
        .name = claim->lock->name,
        .owner = claim->owner,
        .note = claim_note(claim),
        .peer = &claim->client->peer,
        .mode = claim->mode,
        .limit = claim->limit,
        .waiting = claim->state <= CLAIM_WAITING,
        .lost = claim->state >= CLAIM_STOPPING,
        .token = claim->token,
        .age = now - claim->since,
        .stop_left = claim->state == CLAIM_STOPPING ? MAX(claim->ends.at - now, 1) : 0,
        .holders = claim->lock->holder_count,
        .keeps = claim->lock->contention->kept_count,
        .waiters = claim->lock->contention->waiter_count,
    };
}

void claim_write_who(const struct claim_view *claim, struct line *row) {
    line_number(row, "pid", (uint64_t)claim->peer->pid);
    line_text(row, "user", claim->peer->user);
    line_text(row, "command", claim->peer->command);
    if (*claim->peer->client)
        line_text(row, "client", claim->peer->client);
    if (*claim->owner)
        line_text(row, "owner", claim->owner);
    if (*claim->note)
        line_text(row, "note", claim->note);
}

void claim_report(struct core *core, const struct claim *claim, enum event_kind kind, usec now) {
    struct lock_event event = {.kind = kind, .claim = claim_view(claim, now)};
    if (kind == EVENT_GRANT || kind == EVENT_GIVE_UP)
        event.claim.age = now - claim->request->arrival;
    core->sink.event(core->sink.context, &event);
}

void core_on_hold_end(struct core *core, hold_end_handler *handler, void *context) {
    core->on_hold_end = handler;
    core->hold_end_context = context;
}

void claim_report_end(struct core *core, const struct claim *claim, struct hold_end end, usec now) {
    end.claim = claim_view(claim, now);
    end.job = claim->client->job;
    end.exit = claim->client->exit;
    if (core->on_hold_end)
        core->on_hold_end(core->hold_end_context, &end);
}

static struct claim_view keep_view(const struct keep *keep, usec now) {
    const struct lock *lock = keep->lock;
    return (struct claim_view){
        .name = lock->name,
        .owner = keep->owner,
        .note = keep_note(keep),
        .peer = &keep->peer,
        .mode = lock->lease.mode,
        .limit = lock->lease.limit,
        .kept = true,
        .token = keep->token,
        .age = now - keep->since,
        .keep_left = keep->ends.at - now,
        .holders = lock->holder_count,
        .keeps = lock->contention->kept_count,
        .waiters = lock->contention->waiter_count,
    };
}

struct claim_visit {
    const struct core *core;
    claim_visitor *visit;
    void *context;
    usec now;
};

/* Returns how many more may be visited. */
static uint32_t visit_claims(const struct claim_visit *claim_visit, const struct claim_list *list,
                             uint32_t most) {
    for (const struct claim *claim = TAILQ_FIRST(list); claim && most;
         claim = TAILQ_NEXT(claim, queue), most--) {
        struct claim_view view = claim_view(claim, claim_visit->now);
        const struct keep *keep = view.waiting ? NULL : keep_of(claim_visit->core, claim);
        view.keep_left = keep ? keep->ends.at - claim_visit->now : 0;
        claim_visit->visit(claim_visit->context, &view);
    }
    return most;
}

static void visit_places(const struct claim_visit *claim_visit, const struct lock *lock, uint32_t most) {
    most = visit_claims(claim_visit, &lock->holders, most);
    for (const struct keep *keep = TAILQ_FIRST(&lock->contention->kept); keep && most;
         keep = TAILQ_NEXT(keep, link), most--) {
        struct claim_view view = keep_view(keep, claim_visit->now);
        claim_visit->visit(claim_visit->context, &view);
    }
}

void core_visit(struct core *core, const char *name, struct visit_limits limits, claim_visitor *visit,
                void *context, usec now) {
    const struct lock *lock = lock_find(core, name);
    if (!lock)
        return;
    struct claim_visit claim_visit = {core, visit, context, now};
    visit_places(&claim_visit, lock, limits.places);
    visit_claims(&claim_visit, &lock->contention->waiters, limits.waiters);
}

static void visit_holders(void *claim_visit, struct table_node *node) {
    visit_places(claim_visit, CONTAINER_OF(node, struct lock, node), UINT32_MAX);
}

uint64_t core_scan(struct core *core, uint64_t cursor, claim_visitor *visit, void *context, usec now) {
    struct claim_visit claim_visit = {core, visit, context, now};
    int slots = 0;
    do
        cursor = table_scan(&core->locks, cursor, visit_holders, &claim_visit);
    while (cursor && ++slots < SLOTS_PER_SCAN);
    return cursor;
}
