/* Reads the lock table as an upgrade's state of format 1 had it: the buckets; each lock, after its holders
 * and waiters; and then, for each client, its other claims and its requests.
 *
 * Format 1 had no sessions: each lease had a key with a TTL. Those keys go on protecting the holders until a
 * session has written the leases back, so the session starts with the least validity that any has left. */
#include "daemon/core/format1.h"

#include "daemon/core/records.h"
#include "daemon/core/request.h"
#include "proto/duration.h"

enum { ROOM = TAGS * RECORD_FIELD_ROOM + (NAMES_MAX + 1) * (NAME_SIZE_MAX + 1) + 2 * LINE_SIZE_MAX };

struct translation {
    struct serializer *serializer;
    const struct recorder *recorder;
    char *buffer, *at;
    uint64_t last_id, client_count;
    unsigned bucket_count;
    usec saved_at, lease, valid_until[BUCKETS_MAX];
};

/* What follows a lock's claims in the state. */
struct old_lease {
    uint64_t id;
    usec valid_until;
    bool short_ttl;
};

static void begin(struct translation *t, enum record_kind kind, uint64_t id) {
    *t->buffer = (char)kind;
    t->at = record_put(t->buffer + 1, TAG_ID, id ? id : ++t->last_id);
}

static void put(struct translation *t, enum record_tag tag, uint64_t number) {
    t->at = record_put(t->at, tag, number);
}

static uint64_t copy(struct translation *t, enum record_tag tag) {
    uint64_t number = serialize_number(t->serializer, 0, UINT64_MAX);
    put(t, tag, number);
    return number;
}

static void copy_time(struct translation *t, enum record_tag tag) {
    t->at = record_put_deadline(t->at, tag, serialize_deadline(t->serializer, 0));
}

static void copy_text(struct translation *t, enum record_tag tag, size_t length_max) {
    t->at = record_put_text(t->at, tag, serialize_text(t->serializer, NULL, length_max));
}

static void skip(struct translation *t, int fields) {
    while (fields--)
        serialize_number(t->serializer, 0, UINT64_MAX);
}

static void finish(const struct translation *t) {
    if (t->recorder)
        t->recorder->write(t->recorder->context, t->buffer, (size_t)(t->at - t->buffer));
}

/* Clients were numbered from the newest. */
static uint64_t client_id(uint64_t number) {
    return ROSTER_RECORD_ID(BUCKETS_MAX) + number;
}

/* Returns true for a holder. */
static bool claim_translate(struct translation *t, const char *name, uint64_t client,
                            const struct old_lease *lease) {
    begin(t, RECORD_CLAIM, 0);
    t->at = record_put_text(t->at, TAG_NAME, name);
    put(t, TAG_CLIENT, client_id(client));
    uint64_t state = copy(t, TAG_STATE);
    copy_text(t, TAG_OWNER, OWNER_SIZE_MAX);
    copy_text(t, TAG_NOTE, NOTE_SIZE_MAX);
    copy(t, TAG_MODE);
    copy(t, TAG_LIMIT);
    copy(t, TAG_TOKEN);
    copy(t, TAG_COUNT);
    copy_time(t, TAG_SINCE);
    copy(t, TAG_NO_WAIT);
    skip(t, 2);
    copy_time(t, TAG_ENDS);
    put(t, TAG_LEASE_ID, lease->id);
    put(t, TAG_LEASE_UNTIL, (uint64_t)lease->valid_until);
    finish(t);
    return state == CLAIM_HELD || state == CLAIM_STOPPING;
}

static bool claims_translate(struct translation *t, const char *name, const struct old_lease *lease) {
    bool held = false;
    while (serialize_more(t->serializer, false))
        held |= claim_translate(t, name, serialize_number(t->serializer, 0, t->client_count - 1), lease);
    return held;
}

static struct old_lease lease_read(struct translation *t) {
    struct old_lease lease;
    skip(t, 3);
    lease.id = serialize_number(t->serializer, 0, TOKEN_MAX);
    skip(t, 3);
    lease.valid_until = serialize_time(t->serializer, 0);
    skip(t, 12);
    lease.short_ttl = serialize_number(t->serializer, 0, 1);
    skip(t, 2);
    return lease;
}

static void keep_translate(struct translation *t, const char *name, const struct old_lease *lease) {
    begin(t, RECORD_KEEP, 0);
    t->at = record_put_text(t->at, TAG_NAME, name);
    uint64_t token = copy(t, TAG_TOKEN), until = (uint64_t)serialize_time(t->serializer, 0);
    put(t, TAG_LEASE_ID, lease->id ? lease->id : token);
    put(t, TAG_SINCE, (uint64_t)t->saved_at);
    put(t, TAG_ENDS, until);
    put(t, TAG_RECORDED_UNTIL, until);
    copy(t, TAG_MODE);
    copy(t, TAG_LIMIT);
    put(t, TAG_DETACHED, !serialize_number(t->serializer, 0, 1));
    finish(t);
}

static void lock_translate(struct translation *t) {
    const char *name = serialize_text(t->serializer, NULL, NAME_SIZE_MAX);
    begin(t, RECORD_NAME, 0);
    t->at = record_put_text(t->at, TAG_NAME, name);
    finish(t);

    struct serializer ahead_serializer = *t->serializer;
    struct translation ahead = *t;
    ahead.serializer = &ahead_serializer;
    ahead.recorder = NULL;
    claims_translate(&ahead, name, &(struct old_lease){0});
    struct old_lease lease = lease_read(&ahead);

    usec *valid_until = &t->valid_until[bucket_of_name(name, t->bucket_count)];
    if (claims_translate(t, name, &lease) && !lease.short_ttl)
        *valid_until = MIN(*valid_until, lease.valid_until);
    lease_read(t);
    while (serialize_more(t->serializer, false))
        keep_translate(t, name, &lease);
}

static void request_translate(struct translation *t, uint64_t client) {
    begin(t, RECORD_REQUEST, 0);
    put(t, TAG_CLIENT, client_id(client));
    copy(t, TAG_KIND);
    copy_text(t, TAG_TAG, TAG_SIZE_MAX);
    copy_text(t, TAG_OWNER, OWNER_SIZE_MAX);
    size_t count = serialize_number(t->serializer, 0, NAMES_MAX);
    char *names = must(malloc(count * (NAME_SIZE_MAX + 1) + 1)), *end = names;
    for (size_t i = 0; i < count; i++)
        end = stpcpy(end, serialize_text(t->serializer, NULL, NAME_SIZE_MAX)) + 1;
    t->at = record_put_bytes(t->at, TAG_NAME, names, (size_t)(end - names));
    free(names);
    copy(t, TAG_NO_WAIT);
    copy(t, TAG_ERROR);
    copy_text(t, TAG_MESSAGE, LINE_SIZE_MAX);
    copy_time(t, TAG_SINCE);
    copy(t, TAG_LEASE);
    copy(t, TAG_KEEP);
    copy(t, TAG_COUNT);
    skip(t, 2 * (int)count); /* what Redis has heard: it will hear all of it again */
    copy_time(t, TAG_ENDS);
    finish(t);
}

static void client_translate(struct translation *t, uint64_t number) {
    begin(t, RECORD_CLIENT, client_id(number));
    put(t, TAG_CONNECTION, t->client_count - number);
    finish(t);
    while (serialize_more(t->serializer, false))
        claim_translate(t, serialize_text(t->serializer, NULL, NAME_SIZE_MAX), number,
                        &(struct old_lease){0});
    while (serialize_more(t->serializer, false))
        request_translate(t, number);
}

static struct session_known bucket_read(struct translation *t) {
    skip(t, 6);
    uint64_t mark = serialize_number(t->serializer, 0, TOKEN_MAX);
    usec longest = serialize_time(t->serializer, 0);
    uint64_t token = serialize_number(t->serializer, 0, TOKEN_MAX),
             clock = serialize_number(t->serializer, 0, TOKEN_MAX);
    skip(t, 1);
    return (struct session_known){.token = (int64_t)MAX(MAX(mark, token), clock), .longest = longest};
}

void format1_translate(struct serializer *serializer, const struct recorder *recorder) {
    struct translation t = {
        .serializer = serializer, .recorder = recorder, .saved_at = serialize_time(serializer, 0)};
    t.lease = serialize_time(serializer, 0);
    skip(&t, 2);
    t.client_count = serialize_number(serializer, 0, serializer->size);
    t.last_id = client_id(t.client_count);
    uint64_t batch = serialize_number(serializer, 0, TOKEN_MAX);
    t.bucket_count = serialize_number(serializer, 0, 1) ? BUCKETS_MAX : 1;
    if (!serializer_require(serializer, t.lease >= LEASE_MIN && t.lease <= DURATION_MAX))
        return;
    struct timing timing = timing_for(t.lease);
    struct session_known known[BUCKETS_MAX];
    for (size_t i = 0; i < BUCKETS_MAX; i++) {
        known[i] = bucket_read(&t);
        t.valid_until[i] = t.saved_at + timing.validity;
    }

    t.buffer = must(malloc(ROOM));
    while (serialize_more(serializer, false))
        lock_translate(&t);
    for (uint64_t number = 0; number < t.client_count && !serializer->failed; number++)
        client_translate(&t, number);
    for (unsigned i = 0; i < t.bucket_count; i++) {
        begin(&t, RECORD_SESSION, SESSION_RECORD_ID(i));
        put(&t, TAG_BUCKET, i);
        put(&t, TAG_BUCKETS, t.bucket_count);
        put(&t, TAG_BATCH, batch);
        put(&t, TAG_TOKEN, (uint64_t)known[i].token);
        put(&t, TAG_LONGEST, (uint64_t)known[i].longest);
        put(&t, TAG_LEASE, (uint64_t)t.lease);
        t.at = record_put_deadline(t.at, TAG_VALID_UNTIL, t.valid_until[i]);
        t.at = record_put_deadline(t.at, TAG_WARN_AT, t.valid_until[i] - timing.notice);
        finish(&t);
    }
    free(t.buffer);
}
