/* Writes the records that describe the lock table. */
#include "daemon/core/save.h"

#include "daemon/core/records.h"
#include "daemon/core/request.h"

enum {
    /* Enough for any record, apart from a roster's text and a request's names and message. */
    RECORD_ROOM = TAGS * RECORD_FIELD_ROOM + NAME_SIZE_MAX + 2 * OWNER_SIZE_MAX + NOTE_SIZE_MAX +
                  2 * sizeof(struct peer),
    SLOTS_PER_STEP = 512,
};

_Static_assert(SECRET_SIZE_MAX + 2 * JOB_SIZE_MAX < NAME_SIZE_MAX,
               "a client's texts fit in the room for a name");

static char *begin(char *buffer, enum record_kind kind, uintptr_t id) {
    *buffer = (char)kind;
    return record_put(buffer + 1, TAG_ID, id);
}

static void finish(const struct recorder *recorder, const char *buffer, const char *end) {
    recorder->write(recorder->context, buffer, (size_t)(end - buffer));
}

static void roster_write(const struct recorder *recorder, unsigned index, const struct session *session) {
    const char *roster = session->roster ? session->roster : "";
    char *buffer = must(malloc(RECORD_ROOM + strlen(roster)));
    char *at = begin(buffer, RECORD_ROSTER, ROSTER_RECORD_ID(index));
    at = record_put(at, TAG_BUCKET, index);
    finish(recorder, buffer, record_put_text(at, TAG_ROSTER, roster));
    free(buffer);
}

static void session_write(const struct recorder *recorder, const struct core *core, unsigned index) {
    const struct session *session = &core->buckets[index].session;
    char buffer[RECORD_ROOM], *at = begin(buffer, RECORD_SESSION, SESSION_RECORD_ID(index));
    at = record_put(at, TAG_BUCKET, index);
    at = record_put(at, TAG_BUCKETS, core->bucket_count);
    at = record_put(at, TAG_BATCH, (uint64_t)core->batch_number);
    at = record_put(at, TAG_GENERATION, session->generation);
    at = record_put(at, TAG_EPOCH, (uint64_t)session->known.epoch);
    at = record_put(at, TAG_SEEN, (uint64_t)session->known.clock);
    at = record_put(at, TAG_TOKEN, (uint64_t)session->known.token);
    at = record_put(at, TAG_LONGEST, (uint64_t)session->known.longest);
    at = record_put(at, TAG_ANSWERED, (uint64_t)session->answered);
    at = record_put(at, TAG_CLOCK, (uint64_t)session->clock.reading);
    at = record_put(at, TAG_CLOCK_AT, (uint64_t)session->clock.read_at);
    at = record_put(at, TAG_VERSION, (uint64_t)session->roster_version);
    at = record_put(at, TAG_LEASE, (uint64_t)session->lease);
    at = record_put(at, TAG_VALID_UNTIL, (uint64_t)session->valid_until);
    at = record_put_deadline(at, TAG_WARN_AT, session->warn_at);
    at = record_put(at, TAG_FRESH_UNTIL, (uint64_t)MAX(session->fresh_until, 0));
    finish(recorder, buffer, record_put(at, TAG_FRESH, session->fresh));
}

static char *peer_put(char *at, const struct peer *peer) {
    at = record_put(at, TAG_PID, (uint64_t)peer->pid);
    at = record_put(at, TAG_UID, peer->uid);
    at = record_put_text(at, TAG_USER, peer->user);
    at = record_put_text(at, TAG_CLIENT_NAME, peer->client);
    return record_put_text(at, TAG_COMMAND, peer->command);
}

static void client_write(const struct recorder *recorder, const struct client *client, size_t connection) {
    char buffer[RECORD_ROOM], *at = begin(buffer, RECORD_CLIENT, (uintptr_t)client);
    at = peer_put(at, &client->peer);
    at = record_put_text(at, TAG_SECRET, client->secret ? client->secret : "");
    at = record_put_text(at, TAG_JOB, client->job ? client->job : "");
    at = record_put_text(at, TAG_UNDER, client->under ? client->under : "");
    at = record_put(at, TAG_EXIT, (uint64_t)client->exit + 1);
    at = record_put(at, TAG_RESUMING, client->resuming);
    at = record_put(at, TAG_SLOT, client->slot);
    at = record_put(at, TAG_ENDS, (uint64_t)client->away_until);
    finish(recorder, buffer, record_put(at, TAG_CONNECTION, connection));
}

static char *name_put(char *at, const struct lock *lock) {
    return record_put_bytes(at, TAG_NAME, lock->name, lock->name_size + 1U);
}

static void name_write(const struct recorder *recorder, const struct lock *lock) {
    char buffer[RECORD_ROOM];
    finish(recorder, buffer, name_put(begin(buffer, RECORD_NAME, (uintptr_t)lock), lock));
}

static void keep_write(const struct recorder *recorder, const struct keep *keep) {
    const struct lease *lease = &keep->lock->lease;
    char buffer[RECORD_ROOM], *at = begin(buffer, RECORD_KEEP, (uintptr_t)keep);
    at = peer_put(name_put(at, keep->lock), &keep->peer);
    at = record_put_text(at, TAG_OWNER, keep->owner);
    at = record_put_text(at, TAG_NOTE, keep_note(keep));
    at = record_put(at, TAG_MODE, lease->mode);
    at = record_put(at, TAG_LIMIT, lease->limit);
    at = record_put(at, TAG_LEASE_ID, lease->id);
    at = record_put(at, TAG_TOKEN, keep->token);
    at = record_put(at, TAG_SINCE, (uint64_t)keep->since);
    at = record_put(at, TAG_ENDS, (uint64_t)keep->ends.at);
    at = record_put(at, TAG_RECORDED_UNTIL, (uint64_t)keep->recorded_until);
    finish(recorder, buffer, record_put(at, TAG_DETACHED, !keep->attached));
}

static void claim_write(const struct recorder *recorder, const struct claim *claim) {
    const struct lease *lease = &claim->lock->lease;
    char buffer[RECORD_ROOM], *at = begin(buffer, RECORD_CLAIM, (uintptr_t)claim);
    at = name_put(at, claim->lock);
    at = record_put(at, TAG_CLIENT, (uintptr_t)claim->client);
    at = record_put_text(at, TAG_OWNER, claim->owner);
    at = record_put_text(at, TAG_NOTE, claim_note(claim));
    at = record_put_text(at, TAG_TASK, claim_task(claim));
    at = record_put(at, TAG_MODE, claim->mode);
    at = record_put(at, TAG_LIMIT, claim->limit);
    at = record_put(at, TAG_STATE, claim->state);
    at = record_put(at, TAG_TOKEN, claim->token);
    at = record_put(at, TAG_COUNT, claim->count);
    at = record_put(at, TAG_SINCE, (uint64_t)claim->since);
    at = record_put_deadline(at, TAG_ENDS, claim->ends.at);
    at = record_put(at, TAG_NO_WAIT, claim->no_wait && claim->state == CLAIM_WAITING);
    at = record_put(at, TAG_UNCONFIRMED, claim->unconfirmed);
    if (lease->policy == POLICY_REDISSON)
        at = record_put_deadline(at, TAG_LEASE_UNTIL, lease->until);
    finish(recorder, buffer, record_put(at, TAG_LEASE_ID, lease->id));
}

static void request_write(const struct recorder *recorder, const struct request *request) {
    const char *names[NAMES_MAX] = {0}, *message = request->message ? request->message : "";
    uint64_t done = 0;
    for (const struct part *part = request->parts; part < request->parts + request->part_count; part++) {
        names[part->position] = part->lock->name;
        done |= (uint64_t)(part->state == PART_DONE) << part->position;
    }
    size_t names_room = request->part_count * (NAME_SIZE_MAX + 1);
    char *joined = must(malloc(2 * names_room + RECORD_ROOM + strlen(message))), *buffer = joined;
    for (size_t i = 0; i < request->part_count && names[i]; i++)
        buffer = stpcpy(buffer, names[i]) + 1;
    char *at = begin(buffer, RECORD_REQUEST, (uintptr_t)request);
    at = record_put_bytes(at, TAG_NAME, joined, (size_t)(buffer - joined));
    at = record_put(at, TAG_CLIENT, (uintptr_t)request->client);
    at = record_put(at, TAG_KIND, request->kind);
    at = record_put_text(at, TAG_TAG, request->tag);
    at = record_put_text(at, TAG_OWNER, request->owner);
    at = record_put(at, TAG_NO_WAIT, request->no_wait);
    at = record_put(at, TAG_ERROR, request->error);
    at = record_put(at, TAG_REASON, request->reason);
    at = record_put_text(at, TAG_MESSAGE, message);
    at = record_put(at, TAG_SINCE, (uint64_t)request->arrival);
    at = record_put(at, TAG_LEASE, (uint64_t)request->lease);
    at = record_put(at, TAG_KEEP, (uint64_t)request->keep);
    at = record_put(at, TAG_COUNT, request->count);
    at = record_put_deadline(at, TAG_ENDS, request->deadline.at);
    finish(recorder, buffer, record_put(at, TAG_DONE, done));
    free(joined);
}

/* The journal */

void core_set_journal(struct core *core, const struct recorder *journal) {
    core->journal = journal ? *journal : (struct recorder){0};
}

/* The roster goes first: a daemon that has the version must have the copy. */
void journal_session(struct core *core, struct bucket *bucket) {
    const struct session *session = &bucket->session;
    unsigned index = bucket_index(core, bucket);
    struct session_summary summary = {session->valid_until,   session->fresh_until,    session->known.epoch,
                                      session->known.longest, session->roster_version, session->generation};
    if (!core->journal.write || memcmp(&summary, &bucket->journaled, sizeof summary) == 0)
        return;
    if (summary.roster_version != bucket->journaled.roster_version)
        roster_write(&core->journal, index, session);
    session_write(&core->journal, core, index);
    bucket->journaled = summary;
}

void journal_client(struct core *core, const struct client *client) {
    if (core->journal.write)
        client_write(&core->journal, client, 0);
}

void journal_name(struct core *core, const struct lock *lock) {
    if (core->journal.write)
        name_write(&core->journal, lock);
}

void journal_keep(struct core *core, const struct keep *keep) {
    if (core->journal.write)
        keep_write(&core->journal, keep);
}

void journal_claim(struct core *core, struct claim *claim) {
    claim->journaled = true;
    if (core->journal.write)
        claim_write(&core->journal, claim);
}

void journal_end(struct core *core, const void *object) {
    char buffer[1 + RECORD_FIELD_ROOM];
    if (core->journal.write)
        finish(&core->journal, buffer, begin(buffer, RECORD_END, (uintptr_t)object));
}

/* The whole table */

static void visit_name(void *recorder, struct table_node *node) {
    name_write(recorder, CONTAINER_OF(node, struct lock, node));
}

static void visit_keep(void *recorder, struct table_node *node) {
    keep_write(recorder, CONTAINER_OF(node, struct keep, node));
}

static void visit_claim(void *recorder, struct table_node *node) {
    claim_write(recorder, CONTAINER_OF(node, struct claim, node));
}

static void visit_journaled_claim(void *recorder, struct table_node *node) {
    if (CONTAINER_OF(node, struct claim, node)->journaled)
        visit_claim(recorder, node);
}

static void sessions_write(const struct recorder *recorder, const struct core *core) {
    for (unsigned i = 0; i < core->bucket_count; i++) {
        roster_write(recorder, i, &core->buckets[i].session);
        session_write(recorder, core, i);
    }
}

bool core_save_some(struct core *core, struct save_cursor *cursor, const struct recorder *recorder) {
    const struct {
        const struct table *table;
        void (*visit)(void *, struct table_node *);
    } parts[] = {
        {&core->locks, visit_name}, {&core->keeps, visit_keep}, {&core->claims, visit_journaled_claim}};
    for (int slots = 0; cursor->part < COUNT_OF(parts); slots++) {
        if (slots == SLOTS_PER_STEP)
            return false;
        cursor->position = table_scan(parts[cursor->part].table, cursor->position, parts[cursor->part].visit,
                                      (void *)recorder);
        cursor->part += !cursor->position;
    }
    sessions_write(recorder, core);
    const struct client *client;
    LIST_FOREACH (client, &core->clients, link)
        client_write(recorder, client, 0);
    LIST_FOREACH (client, &core->leavers, link)
        client_write(recorder, client, 0);
    return true;
}

void core_save_all(struct core *core, const struct recorder *recorder) {
    sessions_write(recorder, core);
    table_each(&core->locks, visit_name, (void *)recorder);
    table_each(&core->keeps, visit_keep, (void *)recorder);
    table_each(&core->claims, visit_claim, (void *)recorder);
    const struct client *client;
    const struct request *request;
    LIST_FOREACH (client, &core->clients, link) {
        client_write(recorder, client, client->conn ? client->number : 0);
        LIST_FOREACH (request, &client->requests, link)
            if (!request->dormant)
                request_write(recorder, request);
    }
}

bool core_idle(const struct core *core) {
    return !core->claims.count && !core->request_count;
}

void core_number_client(struct client *client, size_t number) {
    client->number = (uint32_t)number;
}

int64_t core_last_batch(const struct core *core) {
    return core->batch_number;
}

unsigned core_bucket_count(const struct core *core) {
    return core->bucket_count;
}
