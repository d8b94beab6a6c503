/* Saves and loads the lock table. A change to what is on the tape needs a new STATE_FORMAT.
 *
 * The tape has the sessions; the ledger; each lock, with its holders and waiters in order, its lease and its
 * keeps; and then, for each client, its other claims and its requests. */
#include "daemon/core/snapshot.h"

#include "daemon/core/keep.h"
#include "daemon/core/request.h"
#include "daemon/core/snapshot_format1.h"
#include "daemon/lease/snapshot.h"
#include "proto/duration.h"

struct snapshot {
    struct core *core;
    struct tape *tape;
    unsigned format;
    struct client **clients; /* by number, when loading */
    size_t client_count;
    usec now, pause;
};

usec core_set_leaving(struct core *core, bool leaving, usec now) {
    core->leaving = leaving;
    return now + STRICT_AFTER + LINGER;
}

bool core_idle(const struct core *core) {
    return !core->claims.count && !core->request_count;
}

unsigned core_bucket_count(const struct core *core) {
    return core->bucket_count;
}

void core_tidy(struct core *core, usec now) {
    while (!LIST_EMPTY(&core->leavers))
        core_expire(core, now);
}

/* Fields, for both directions */

static void core_fields(struct snapshot *snapshot) {
    struct core *core = snapshot->core;
    struct tape *tape = snapshot->tape;
    snapshot->pause = snapshot->now - tape_time(tape, snapshot->now);
    if (snapshot->format == 1)
        format1_settings_load(core, tape);
    tape_require(tape, tape_number(tape, snapshot->client_count, UINT32_MAX) == snapshot->client_count);
    TAPE_NUMBER(tape, core->batch_number, TOKEN_MAX);
    core->bucket_count = tape_number(tape, core->bucket_count > 1, 1) ? BUCKETS_MAX : 1;
    for (size_t i = 0; i < BUCKETS_MAX; i++)
        (snapshot->format == 1 ? format1_session_load : session_fields)(tape, &core->buckets[i].session);
    if (snapshot->format > 1)
        ledger_fields(tape, &core->ledger);
}

/* Returns when the claim ends; the caller has the heap to mind. */
static usec claim_fields(struct tape *tape, struct claim *claim, unsigned format) {
    TAPE_NUMBER(tape, claim->mode, MODE_SEMAPHORE);
    TAPE_NUMBER(tape, claim->limit, PLACES_MAX);
    TAPE_NUMBER(tape, claim->token, TOKEN_MAX);
    TAPE_NUMBER(tape, claim->count, UINT32_MAX);
    TAPE_TIME(tape, claim->since);
    TAPE_FLAG(tape, claim->hasty);
    TAPE_FLAG(tape, claim->announced);
    if (format == 1)
        tape_number(tape, 0, 1);
    tape_require(tape, (claim->mode == MODE_SEMAPHORE) == (claim->limit > 0));
    return tape_deadline(tape, claim->ends.at);
}

/* Likewise returns its deadline. */
static usec request_fields(struct core *core, struct tape *tape, struct request *request) {
    TAPE_FLAG(tape, request->hasty);
    TAPE_NUMBER(tape, request->error, ERROR_CODES - 1);
    const char *message = tape_text(tape, request->message ? request->message : "", LINE_SIZE_MAX);
    if (tape->source && request->error)
        request->message = must(strdup(message));
    TAPE_TIME(tape, request->arrival);
    TAPE_NUMBER(tape, request->lease, DURATION_MAX);
    TAPE_NUMBER(tape, request->keep, DURATION_MAX);
    TAPE_NUMBER(tape, request->count, UINT32_MAX);
    for (struct part *part = request->parts; part < request->parts + request->part_count; part++) {
        tape_number(tape, part->state == PART_SENT, 1);
        bool done = tape_number(tape, part->state == PART_DONE, 1);
        /* Any other is sent again, and a LOCK records its keeps again. */
        if (tape->source && done && request->kind != REQUEST_LOCK)
            part_set(core, part, PART_DONE);
    }
    return tape_deadline(tape, request->deadline.at);
}

void peer_fields(struct tape *tape, struct peer *peer) {
    TAPE_NUMBER(tape, peer->pid, INT32_MAX);
    TAPE_NUMBER(tape, peer->uid, UINT32_MAX);
    tape_chars(tape, peer->user, sizeof peer->user);
    tape_chars(tape, peer->command, sizeof peer->command);
}

static void keep_fields(struct tape *tape, struct keep *keep) {
    peer_fields(tape, &keep->peer);
    TAPE_NUMBER(tape, keep->token, TOKEN_MAX);
    TAPE_TIME(tape, keep->since);
    TAPE_TIME(tape, keep->recorded_until);
    TAPE_TIME(tape, keep->ends.at);
    TAPE_FLAG(tape, keep->attached);
}

static bool is_queued(enum claim_state state) {
    return state == CLAIM_WAITING || state == CLAIM_HELD || state == CLAIM_STOPPING;
}

/* Saving */

static void claim_save(struct tape *tape, struct claim *claim) {
    tape_number(tape, claim->state, CLAIM_LOST);
    tape_text(tape, claim->text, OWNER_SIZE_MAX);
    tape_text(tape, claim_note(claim), NOTE_SIZE_MAX);
    claim_fields(tape, claim, CORE_FORMAT);
}

static void queue_save(struct tape *tape, struct claim_list *queue) {
    struct claim *claim;
    TAILQ_FOREACH (claim, queue, queue) {
        tape_more(tape, true);
        tape_number(tape, claim->client->number, UINT32_MAX);
        claim_save(tape, claim);
    }
}

static void keeps_save(struct tape *tape, struct keep_list *keeps) {
    struct keep *keep;
    TAILQ_FOREACH (keep, keeps, link) {
        tape_more(tape, true);
        tape_text(tape, keep->text, OWNER_SIZE_MAX);
        tape_text(tape, keep->text + strlen(keep->text) + 1, NOTE_SIZE_MAX);
        keep_fields(tape, keep);
    }
}

static void lock_save(void *tape, struct table_node *node) {
    struct lock *lock = CONTAINER_OF(node, struct lock, node);
    tape_more(tape, true);
    tape_text(tape, lock->name, NAME_SIZE_MAX);
    queue_save(tape, &lock->holders);
    queue_save(tape, &lock->contest->waiters);
    tape_more(tape, false);
    lease_fields(tape, &lock->lease);
    keeps_save(tape, &lock->contest->attached);
    keeps_save(tape, &lock->contest->kept);
    tape_more(tape, false);
}

static void request_save(struct tape *tape, struct request *request) {
    tape_number(tape, request->kind, REQUEST_DOWNGRADE);
    tape_text(tape, request->tag, TAG_SIZE_MAX);
    tape_text(tape, request->owner, OWNER_SIZE_MAX);
    const char *names[NAMES_MAX] = {0};
    for (size_t i = 0; i < request->part_count; i++)
        names[request->parts[i].position] = request->parts[i].lock->name;
    tape_number(tape, request->part_count, NAMES_MAX);
    for (size_t i = 0; i < request->part_count; i++)
        tape_text(tape, names[i], NAME_SIZE_MAX);
    request_fields(NULL, tape, request);
}

static void client_save(struct tape *tape, struct client *client) {
    struct claim *claim;
    LIST_FOREACH (claim, &client->claims, link) {
        if (is_queued(claim->state))
            continue;
        tape_more(tape, true);
        tape_text(tape, claim->lock->name, NAME_SIZE_MAX);
        claim_save(tape, claim);
    }
    tape_more(tape, false);
    struct request *request;
    LIST_FOREACH (request, &client->requests, link) {
        tape_more(tape, true);
        request_save(tape, request);
    }
    tape_more(tape, false);
}

void core_save(struct core *core, struct tape *tape, usec now) {
    struct snapshot snapshot = {.core = core, .tape = tape, .format = CORE_FORMAT, .now = now};
    struct client *client;
    LIST_FOREACH (client, &core->clients, link)
        client->number = (uint32_t)snapshot.client_count++;
    tape_require(tape, LIST_EMPTY(&core->leavers));
    core_fields(&snapshot);
    table_each(&core->locks, lock_save, tape);
    tape_more(tape, false);
    LIST_FOREACH (client, &core->clients, link)
        client_save(tape, client);
}

/* Loading */

static void claim_load(struct snapshot *snapshot, struct client *client, struct lock *lock, bool queued) {
    struct core *core = snapshot->core;
    struct tape *tape = snapshot->tape;
    enum claim_state state = tape_number(tape, 0, CLAIM_LOST);
    const char *owner = tape_text(tape, NULL, OWNER_SIZE_MAX);
    const char *note = tape_text(tape, NULL, NOTE_SIZE_MAX);
    if (!tape_require(tape, lock && is_queued(state) == queued && !claim_find(core, client, lock, owner)))
        return;
    struct claim *claim = claim_new(core, client, lock, &(struct ask){.owner = owner, .note = note});
    usec ends = claim_fields(tape, claim, snapshot->format);
    bool has_place = state == CLAIM_HELD || state == CLAIM_STOPPING;
    if (!tape_require(tape, (state == CLAIM_HELD || (claim->count > 0) == (state > CLAIM_HELD)) &&
                                (has_place || ends == NEVER)))
        return;
    if (queued) {
        usec since = claim->since;
        claim_move(core, claim, has_place ? CLAIM_HELD : CLAIM_WAITING, snapshot->now);
        claim->since = since;
    }
    claim->state = state;
    timers_set(&core->timers, &claim->ends, ends);
}

static void keeps_load(struct snapshot *snapshot, struct lock *lock) {
    struct core *core = snapshot->core;
    struct tape *tape = snapshot->tape;
    while (tape_more(tape, false)) {
        struct keep saved = {0};
        struct claim_view view = {.owner = tape_text(tape, NULL, OWNER_SIZE_MAX), .peer = &saved.peer};
        view.note = tape_text(tape, NULL, NOTE_SIZE_MAX);
        keep_fields(tape, &saved);
        view.token = saved.token;
        view.age = snapshot->now - saved.since;
        struct keep *keep = keep_new(core, lock, &view, saved.recorded_until, snapshot->now);
        timers_set(&core->timers, &keep->ends, saved.ends.at);
        if (!saved.attached)
            keep_detach(core, keep, snapshot->now);
    }
}

static void lock_load(struct snapshot *snapshot) {
    struct tape *tape = snapshot->tape;
    const char *name = tape_text(tape, NULL, NAME_SIZE_MAX);
    size_t count_before = snapshot->core->locks.count;
    struct lock *lock = lock_get(snapshot->core, name);
    tape_require(tape, *name && snapshot->core->locks.count > count_before);
    while (tape_more(tape, false)) {
        size_t number = tape_number(tape, 0, UINT32_MAX);
        if (tape_require(tape, number < snapshot->client_count))
            claim_load(snapshot, snapshot->clients[number], lock, true);
    }
    if (tape->failed)
        return;
    if (snapshot->format == 1) {
        format1_lock_load(snapshot->core, tape, lock, snapshot->now);
    } else {
        lease_fields(tape, &lock->lease);
        keeps_load(snapshot, lock);
    }
    BUCKET_OF(snapshot->core, lock)->unrecorded += lock->lease.unrecorded;
    tape_require(tape, lock_used(lock) <= lock->lease.places);
}

static void request_load(struct snapshot *snapshot, struct client *client) {
    struct core *core = snapshot->core;
    struct tape *tape = snapshot->tape;
    enum request_kind kind = tape_number(tape, 0, REQUEST_DOWNGRADE);
    struct ask ask = {.tag = tape_text(tape, NULL, TAG_SIZE_MAX)};
    ask.owner = tape_text(tape, NULL, OWNER_SIZE_MAX);
    ask.name_count = tape_number(tape, 0, NAMES_MAX);
    for (size_t i = 0; i < ask.name_count; i++) {
        ask.names[i] = tape_text(tape, NULL, NAME_SIZE_MAX);
        tape_require(tape, lock_find(core, ask.names[i]));
    }
    if (!tape_require(tape, ask.name_count > 0))
        return;
    struct request *request = request_new(core, client, kind, &ask, snapshot->now);
    usec deadline = request_fields(core, tape, request);
    /* Only a LOCK's deadline is its client's. The others measure Redis, which was not asked meanwhile. */
    if (kind != REQUEST_LOCK && deadline != NEVER)
        deadline += snapshot->pause;
    timers_set(&core->timers, &request->deadline, deadline);
    for (size_t i = 0; kind == REQUEST_LOCK && i < ask.name_count; i++) {
        struct claim *claim = claim_find(core, client, request->parts[i].lock, ask.owner);
        if (!tape_require(tape, claim && !claim->request && claim->state <= CLAIM_HELD))
            return;
        claim->request = request;
        request->parts[i].claim = claim;
    }
}

static void client_load(struct snapshot *snapshot, struct client *client) {
    struct tape *tape = snapshot->tape;
    while (tape_more(tape, false))
        claim_load(snapshot, client, lock_find(snapshot->core, tape_text(tape, NULL, NAME_SIZE_MAX)), false);
    while (tape_more(tape, false))
        request_load(snapshot, client);
    struct claim *claim;
    LIST_FOREACH (claim, &client->claims, link)
        tape_require(tape, claim->count || claim->request);
}

/* Nothing may settle until it has all gone: it breaks the rules that the rest of the core relies on. */
static void client_discard(struct core *core, struct client *client, usec now) {
    while (!LIST_EMPTY(&client->requests))
        request_end(core, LIST_FIRST(&client->requests), NULL, now);
    while (!LIST_EMPTY(&client->claims))
        claim_free(core, LIST_FIRST(&client->claims), now);
}

void core_load(struct core *core, struct tape *tape, unsigned format, usec now) {
    struct snapshot snapshot = {.core = core, .tape = tape, .format = format, .now = now};
    struct client *client;
    LIST_FOREACH (client, &core->clients, link)
        client->number = (uint32_t)snapshot.client_count++;
    snapshot.clients = memory_new((snapshot.client_count + 1) * sizeof(struct client *));
    LIST_FOREACH (client, &core->clients, link)
        snapshot.clients[client->number] = client;

    core_fields(&snapshot);
    while (tape_more(tape, false))
        lock_load(&snapshot);
    LIST_FOREACH (client, &core->clients, link)
        client_load(&snapshot, client);
    free(snapshot.clients);
    if (!tape->failed) {
        for (struct bucket *bucket = core->buckets; bucket < core->buckets + core->bucket_count; bucket++)
            bucket_review_ledger(core, bucket, now);
        buckets_plan_watch(core);
        buckets_watch(core, now);
        core_settle(core, now);
        return;
    }
    LIST_FOREACH (client, &core->clients, link)
        client_discard(core, client, now);
}
