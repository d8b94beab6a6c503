/* Shows holders and waiters to operators. */
#include "daemon/core/model.h"

#include "proto/line.h"

enum { SLOTS_PER_SCAN = 512 };

struct claim_view claim_view(const struct claim *claim, usec now) {
    return (struct claim_view){
        .name = claim->lock->name,
        .owner = claim->text,
        .note = claim->text + strlen(claim->text) + 1,
        .peer = &claim->client->peer,
        .mode = claim->mode,
        .limit = claim->limit,
        .waiting = claim->state<CLAIM_HELD, .lost = claim->state> CLAIM_HELD,
        .token = claim->token,
        .age = now - claim->since,
        .waiters = claim->lock->contest->waiter_count,
    };
}

void claim_write_who(const struct claim_view *claim, struct line *row) {
    line_number(row, "pid", (uint64_t)claim->peer->pid);
    line_text(row, "user", claim->peer->user);
    line_text(row, "command", claim->peer->command);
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

struct tour {
    claim_visitor *visit;
    void *context;
    usec now;
};

static void visit_list(const struct tour *tour, const struct claim_list *list, uint32_t most) {
    for (const struct claim *claim = TAILQ_FIRST(list); claim && most; claim = TAILQ_NEXT(claim, queue)) {
        struct claim_view view = claim_view(claim, tour->now);
        tour->visit(tour->context, &view);
        most--;
    }
}

void core_visit(struct core *core, const char *name, uint32_t waiters_max, claim_visitor *visit,
                void *context, usec now) {
    const struct lock *lock = lock_find(core, name);
    if (!lock)
        return;
    struct tour tour = {visit, context, now};
    visit_list(&tour, &lock->holders, UINT32_MAX);
    visit_list(&tour, &lock->contest->waiters, waiters_max);
}

static void visit_holders(void *tour, struct table_node *node) {
    visit_list(tour, &CONTAINER_OF(node, struct lock, node)->holders, UINT32_MAX);
}

uint64_t core_scan(struct core *core, uint64_t cursor, claim_visitor *visit, void *context, usec now) {
    struct tour tour = {visit, context, now};
    int slots = 0;
    do
        cursor = table_scan(&core->locks, cursor, visit_holders, &tour);
    while (cursor && ++slots < SLOTS_PER_SCAN);
    return cursor;
}
