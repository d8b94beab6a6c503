/* Builds the lock table from its records. */
#include "daemon/core/changes.h"
#include "daemon/core/client.h"
#include "daemon/core/holder.h"
#include "daemon/core/keep.h"
#include "daemon/core/loss.h"
#include "daemon/core/records.h"
#include "daemon/core/resume.h"
#include "proto/duration.h"

/* The latest record with some id. */
struct item {
    struct table_node node;
    struct record_bytes bytes;
    enum record_kind kind; /* RECORD_END once it has been replaced */
    usec since;
    struct client *client; /* made from a RECORD_CLIENT */
};

struct loader {
    struct core *core;
    const struct saved_state *state;
    usec now;
    bool bad;
    struct item *items;
    struct table by_id;
    struct client **connected; /* oldest first */
    size_t connected_count;
    usec promised_until;          /* no holder was promised more */
    uint64_t tokens[BUCKETS_MAX]; /* the highest among the claims, by lock->bucket */
};

/* Marks the records as bad unless the condition holds. False if they are bad by now. */
static bool require(struct loader *loader, bool condition) {
    loader->bad |= !condition;
    return !loader->bad;
}

/* A bijection, so equal hashes mean equal ids. */
static uint64_t id_hash(uint64_t id) {
    return id * UINT64_C(0x9e3779b97f4a7c15);
}

static struct item *item_find(const struct loader *loader, uint64_t id) {
    struct table_node *node = table_chain(&loader->by_id, id_hash(id));
    while (node && node->hash != id_hash(id))
        node = node->next;
    return node ? CONTAINER_OF(node, struct item, node) : NULL;
}

static void item_add(struct loader *loader, struct item *item, struct record_bytes bytes) {
    struct record record;
    record_parse(&record, bytes, &loader->bad);
    uint64_t id = record_number(&record, TAG_ID, UINT64_MAX);
    struct item *earlier = item_find(loader, id);
    if (earlier) {
        table_remove(&loader->by_id, &earlier->node);
        earlier->kind = RECORD_END;
    }
    if (record.kind == RECORD_END || record.kind >= RECORD_KINDS)
        return;
    *item = (struct item){.bytes = bytes, .kind = record.kind, .since = record_time(&record, TAG_SINCE)};
    table_add(&loader->by_id, &item->node, id_hash(id));
    /* Holds that have ended count too: their tokens must not come again. */
    if (record.kind == RECORD_CLAIM) {
        uint64_t *token =
            &loader->tokens[bucket_of_name(record_text(&record, TAG_NAME, NAME_SIZE_MAX), BUCKETS_MAX)];
        *token = MAX(*token, record_number(&record, TAG_TOKEN, TOKEN_MAX));
    }
}

static void session_load(struct loader *loader, struct item *item, const struct record *record) {
    (void)item;
    struct core *core = loader->core;
    unsigned index = (unsigned)record_number(record, TAG_BUCKET, BUCKETS_MAX - 1);
    core->bucket_count = record_number(record, TAG_BUCKETS, BUCKETS_MAX) > 1 ? BUCKETS_MAX : 1;
    core->batch_number = MAX(core->batch_number, (int64_t)record_number(record, TAG_BATCH, TOKEN_MAX / 2));
    uint64_t token = record_number(record, TAG_TOKEN, TOKEN_MAX);
    for (unsigned bucket = index; bucket < BUCKETS_MAX; bucket += core->bucket_count)
        token = MAX(token, loader->tokens[bucket]);
    struct saved_session saved = {
        .known = {.epoch = (int64_t)record_number(record, TAG_EPOCH, TOKEN_MAX),
                  .clock = (int64_t)record_number(record, TAG_SEEN, TOKEN_MAX),
                  .token = (int64_t)token,
                  .longest = (usec)record_number(record, TAG_LONGEST, DURATION_MAX)},
        .generation = (uint16_t)record_number(record, TAG_GENERATION, UINT16_MAX),
        .answered = (int64_t)record_number(record, TAG_ANSWERED, TOKEN_MAX),
        .last_batch = loader->state->last_batch,
        .roster_version = (int64_t)record_number(record, TAG_VERSION, TOKEN_MAX),
        .clock = (int64_t)record_number(record, TAG_CLOCK, TOKEN_MAX),
        .clock_at = MIN(record_time(record, TAG_CLOCK_AT), loader->now),
        .lease = (usec)record_number(record, TAG_LEASE, DURATION_MAX),
        .valid_until = record_time(record, TAG_VALID_UNTIL),
        .warn_at = record_deadline(record, TAG_WARN_AT),
        .fresh_until = record_time(record, TAG_FRESH_UNTIL),
        .fresh = record_number(record, TAG_FRESH, 1),
    };
    session_resume(&core->buckets[index].session, &saved);
    loader->promised_until = MAX(loader->promised_until, saved.valid_until);
}

static void roster_load(struct loader *loader, struct item *item, const struct record *record) {
    (void)item;
    session_resume_roster(&loader->core->buckets[record_number(record, TAG_BUCKET, BUCKETS_MAX - 1)].session,
                          record_text(record, TAG_ROSTER, SIZE_MAX));
}

static struct peer peer_read(const struct record *record) {
    struct peer peer = {.pid = (int32_t)record_number(record, TAG_PID, INT32_MAX),
                        .uid = (uint32_t)record_number(record, TAG_UID, UINT32_MAX)};
    snprintf(peer.user, sizeof peer.user, "%s", record_text(record, TAG_USER, sizeof peer.user - 1));
    snprintf(peer.command, sizeof peer.command, "%s",
             record_text(record, TAG_COMMAND, sizeof peer.command - 1));
    snprintf(peer.client, sizeof peer.client, "%s", record_text(record, TAG_CLIENT_NAME, CLIENT_SIZE_MAX));
    return peer;
}

static void client_load(struct loader *loader, struct item *item, const struct record *record) {
    struct core *core = loader->core;
    size_t connection = record_number(record, TAG_CONNECTION, loader->connected_count);
    struct peer peer = peer_read(record);
    struct client *client = connection ? loader->connected[connection - 1] : core_connect(core, &peer, NULL);
    const char *secret = record_text(record, TAG_SECRET, SECRET_SIZE_MAX);
    if (!require(loader, client && (!*secret || !client_find(core, peer.uid, secret))))
        return;
    if (connection)
        loader->connected[connection - 1] = NULL;
    item->client = client;
    core_set_job(core, client,
                 &(struct job_args){record_text(record, TAG_JOB, JOB_SIZE_MAX),
                                    record_text(record, TAG_UNDER, JOB_SIZE_MAX),
                                    (int)record_number(record, TAG_EXIT, UINT8_MAX + 1) - 1});
    client->resuming = connection && record_number(record, TAG_RESUMING, 1);
    uint32_t slot = (uint32_t)record_number(record, TAG_SLOT, SLOT_MAX);
    if (*secret)
        client_set_session(core, client, secret, loader->state->slots_known ? slot : 0);
    usec away_until = record_time(record, TAG_ENDS);
    if (!connection)
        client_set_away(core, client, away_until ? away_until : MAX(loader->promised_until, 1));
}

static struct client *client_read(struct loader *loader, const struct record *record) {
    const struct item *item = item_find(loader, record_number(record, TAG_CLIENT, UINT64_MAX));
    return item ? item->client : NULL;
}

static struct lock *lock_read(struct loader *loader, const struct record *record) {
    const char *name = record_text(record, TAG_NAME, NAME_SIZE_MAX);
    return require(loader, *name) ? lock_get(loader->core, name) : NULL;
}

static void name_load(struct loader *loader, struct item *item, const struct record *record) {
    (void)item;
    struct lock *lock = lock_read(loader, record);
    if (lock)
        lock_step(loader->core, lock, &(struct lease_event){LEASE_RESTORED, .hold = &(union wire_hold){{0}}},
                  loader->now);
}

/* Gives the lease a place for a holder or keep that needs it until then. */
static bool place_restore(struct loader *loader, struct lock *lock, const struct record *record, usec until) {
    const struct lease *lease = &lock->lease;
    union wire_hold hold = {{
        .lease_id = (int64_t)record_number(record, TAG_LEASE_ID, TOKEN_MAX),
        .mode = (int64_t)record_number(record, TAG_MODE, MODE_SEMAPHORE),
        .limit = (int64_t)record_number(record, TAG_LIMIT, PLACES_MAX),
        .count = 1,
    }};
    bool fits = !lease->places || (hold.mode == lease->mode && hold.limit == lease->limit &&
                                   (hold.mode == MODE_SHARED || lease->places < lease->limit));
    if (!require(loader, fits && hold.lease_id && (hold.mode == MODE_SEMAPHORE) == (hold.limit > 0)))
        return false;
    if (lease->policy == POLICY_REDISSON && until == NEVER)
        until =
            loader->promised_until; /* the name has become a Redisson name, in a preflight of new settings */
    lock_step(loader->core, lock, &(struct lease_event){LEASE_RESTORED, .span = until, .hold = &hold},
              loader->now);
    return true;
}

static void keep_load(struct loader *loader, struct item *item, const struct record *record) {
    struct core *core = loader->core;
    struct lock *lock = lock_read(loader, record);
    struct peer peer = peer_read(record);
    struct claim_view view = {
        .owner = record_text(record, TAG_OWNER, OWNER_SIZE_MAX),
        .note = record_text(record, TAG_NOTE, NOTE_SIZE_MAX),
        .peer = &peer,
        .token = record_number(record, TAG_TOKEN, TOKEN_MAX),
        .age = loader->now - item->since,
    };
    usec until = record_time(record, TAG_RECORDED_UNTIL);
    bool detached = record_number(record, TAG_DETACHED, 1);
    if (!lock || until <= loader->now || (detached && !place_restore(loader, lock, record, until)))
        return;
    struct keep *keep = keep_new(core, lock, &view, until, loader->now);
    keep_end_at(core, keep, MIN(record_time(record, TAG_ENDS), until));
    if (detached)
        keep_detach(core, keep, loader->now);
}

static void holder_load(struct loader *loader, struct claim *claim, const struct record *record) {
    struct core *core = loader->core;
    usec ends = record_deadline(record, TAG_ENDS);
    struct keep *keep = keep_of(core, claim);
    usec until = claim->lock->lease.policy == POLICY_REDISSON ? record_deadline(record, TAG_LEASE_UNTIL)
                                                              : MAX(ends, keep ? keep->recorded_until : 0);
    /* The daemon ended between the two records of a release. */
    if (keep && !keep->attached) {
        claim->state = CLAIM_LOST;
    } else if (require(loader, !keep || !keep->holder_loaded) &&
               place_restore(loader, claim->lock, record, until)) {
        if (keep)
            keep->holder_loaded = true;
        claim_move(core, claim, CLAIM_HELD, loader->now);
        timers_set(&core->timers, &claim->ends, ends);
    }
}

static void claim_load(struct loader *loader, struct item *item, const struct record *record) {
    struct core *core = loader->core;
    struct client *client = client_read(loader, record);
    struct lock *lock = lock_read(loader, record);
    struct lock_args args = {
        .owner = record_text(record, TAG_OWNER, OWNER_SIZE_MAX),
        .note = record_text(record, TAG_NOTE, NOTE_SIZE_MAX),
        .task = record_text(record, TAG_TASK, OWNER_SIZE_MAX),
        .mode = record_number(record, TAG_MODE, MODE_SEMAPHORE),
        .limit = (uint32_t)record_number(record, TAG_LIMIT, PLACES_MAX),
    };
    enum claim_state state = record_number(record, TAG_STATE, CLAIM_LOST);
    uint32_t count = (uint32_t)record_number(record, TAG_COUNT, UINT32_MAX);
    if (!require(loader, client) || !lock || (!client->conn && !client->secret && !count) ||
        !require(loader, !claim_find(core, client, lock, args.owner) &&
                             (args.mode == MODE_SEMAPHORE) == (args.limit > 0) &&
                             (state == CLAIM_HELD || (count > 0) == (state > CLAIM_HELD))))
        return;
    struct claim *claim = claim_new(core, client, lock, &args);
    claim->token = record_number(record, TAG_TOKEN, TOKEN_MAX);
    claim->count = count;
    claim->unconfirmed = !client->conn || record_number(record, TAG_UNCONFIRMED, 1);
    claim->no_wait = !claim->unconfirmed && record_number(record, TAG_NO_WAIT, 1);
    claim->announced = true;
    /* A journal records only a claim's wait and its grant, so one that was not granted waits again. */
    if (!loader->state->connected && !count)
        state = CLAIM_WAITING;
    if (state == CLAIM_HELD || state == CLAIM_STOPPING)
        holder_load(loader, claim, record);
    else if (state == CLAIM_WAITING)
        claim_move(core, claim, CLAIM_WAITING, loader->now);
    if (claim->state != CLAIM_LOST && !loader->bad)
        claim->state = state;
    claim->since = item->since;
    claim->journaled = count || state == CLAIM_WAITING;
    if (claim->unconfirmed && !count)
        claim_wait_dormant(core, claim, loader->now);
}

static void request_load(struct loader *loader, struct item *item, const struct record *record) {
    struct core *core = loader->core;
    struct client *client = client_read(loader, record);
    enum request_kind kind = record_number(record, TAG_KIND, REQUEST_DOWNGRADE);
    struct lock_args args = {
        .tag = record_text(record, TAG_TAG, TAG_SIZE_MAX),
        .owner = record_text(record, TAG_OWNER, OWNER_SIZE_MAX),
        .lease = (usec)record_number(record, TAG_LEASE, DURATION_MAX),
        .keep = (usec)record_number(record, TAG_KEEP, DURATION_MAX),
    };
    struct record_bytes names = record_texts(record, TAG_NAME);
    for (const char *name = names.bytes; name < names.bytes + names.size; name += strlen(name) + 1)
        if (require(loader, args.name_count < NAMES_MAX && lock_find(core, name)))
            args.names[args.name_count++] = name;
    if (!require(loader, client && client->conn))
        return;
    struct request *request = request_new(core, client, kind, &args, loader->now);
    request->arrival = item->since;
    request->no_wait = record_number(record, TAG_NO_WAIT, 1);
    request->count = (uint32_t)record_number(record, TAG_COUNT, UINT32_MAX);
    request->reason = record_number(record, TAG_REASON, REASONS - 1);
    enum error_code error = record_number(record, TAG_ERROR, ERROR_CODES - 1);
    if (error)
        request_fail(core, request, error, record_text(record, TAG_MESSAGE, LINE_SIZE_MAX));
    /* A LOCK's deadline is its wait=. The others are timeouts on Redis, which start again. */
    timers_set(&core->timers, &request->deadline,
               kind == REQUEST_LOCK ? record_deadline(record, TAG_ENDS) : loader->now + HOLDER_TIMEOUT);
    uint64_t done = record_number(record, TAG_DONE, UINT64_MAX);
    for (struct part *part = request->parts; part < request->parts + request->part_count; part++) {
        struct claim *claim = kind == REQUEST_LOCK ? claim_find(core, client, part->lock, args.owner) : NULL;
        if (kind != REQUEST_LOCK && (done >> part->position & 1))
            part_set(core, part, PART_DONE);
        if (kind == REQUEST_LOCK && require(loader, claim && !claim->request && claim->state <= CLAIM_HELD)) {
            claim->request = request;
            part->claim = claim;
        }
    }
}

/* Holders and waiters are in the order in which they came. */
static int item_compare(const void *left, const void *right) {
    const struct item *a = *(struct item *const *)left, *b = *(struct item *const *)right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    if (a->since != b->since)
        return a->since < b->since ? -1 : 1;
    return (a > b) - (a < b);
}

static void items_load(struct loader *loader) {
    static void (*const loaders[RECORD_KINDS])(struct loader *, struct item *, const struct record *) = {
        [RECORD_SESSION] = session_load, [RECORD_ROSTER] = roster_load, [RECORD_CLIENT] = client_load,
        [RECORD_NAME] = name_load,       [RECORD_KEEP] = keep_load,     [RECORD_CLAIM] = claim_load,
        [RECORD_REQUEST] = request_load,
    };
    struct item **order = memory_new((loader->by_id.count + 1) * sizeof(struct item *));
    size_t count = 0;
    for (struct item *item = loader->items; item < loader->items + loader->state->count; item++)
        if (item->kind != RECORD_END)
            order[count++] = item;
    qsort(order, count, sizeof(struct item *), item_compare);
    for (size_t i = 0; i < count && !loader->bad; i++) {
        struct record record;
        record_parse(&record, order[i]->bytes, &loader->bad);
        loaders[order[i]->kind](loader, order[i], &record);
    }
    free(order);
}

static void claim_check(void *context, struct table_node *node) {
    const struct claim *claim = CONTAINER_OF(node, struct claim, node);
    require(context, claim->count || claim->request);
}

/* A lease needs a session. An attached keep without a holder was never granted, so it is freed: the others
 * are first moved to the front of the list. */
static void lock_check(void *context, struct table_node *node) {
    struct loader *loader = context;
    struct lock *lock = CONTAINER_OF(node, struct lock, node);
    if (lock->lease.places && !require(loader, BUCKET_OF(loader->core, lock)->session.valid_until))
        return;
    for (struct keep *keep = TAILQ_FIRST(&lock->contention->attached), *next; keep; keep = next) {
        next = TAILQ_NEXT(keep, link);
        if (!keep->holder_loaded)
            keep_free(loader->core, keep, loader->now);
    }
}

bool core_load(struct core *core, const struct saved_state *state, usec now) {
    struct loader loader = {.core = core, .state = state, .now = now};
    struct client *client;
    LIST_FOREACH (client, &core->clients, link)
        loader.connected_count++;
    loader.connected = memory_new((loader.connected_count + 1) * sizeof(struct client *));
    size_t position = loader.connected_count;
    LIST_FOREACH (client, &core->clients, link)
        loader.connected[--position] = client;

    loader.items = memory_new((state->count + 1) * sizeof *loader.items);
    table_init(&loader.by_id);
    for (size_t i = 0; i < state->count; i++)
        item_add(&loader, &loader.items[i], state->records[i]);
    items_load(&loader);
    table_destroy(&loader.by_id);
    free(loader.items);
    free(loader.connected);
    table_each(&core->claims, claim_check, &loader);
    table_each(&core->locks, lock_check, &loader);

    /* What was loaded may break the core's invariants, so it must go before any change is processed. */
    if (loader.bad) {
        LIST_FOREACH (client, &core->clients, link)
            client_discard(core, client, now);
        return false;
    }
    /* No daemon sends a batch every microsecond, so `now` is above every earlier daemon's numbers. */
    core->batch_number = MAX(MAX(core->batch_number, state->last_batch), now);
    buckets_plan_expiry(core);
    buckets_expire(core, now);
    core_process_changes(core, now);
    return true;
}
