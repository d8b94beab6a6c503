/* Who holds and wants one name. */
#include "daemon/redis/inspect/client_row.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "proto/duration.h"
#include "proto/reply.h"
#include "proto/words.h"

#include <sys/param.h>

enum { OWN_WAITERS_MAX = 1000 };

struct client_row_item {
    struct client_row client; /* but for `claim.peer`, since items move */
    struct peer peer;
    size_t order;
};

struct reading {
    struct client_rows *client_rows;
    const struct keys *keys;
    const char *name, *own_session;
    uint64_t waiters;
    bool incomplete;
    usec own_expiry;
};

/* What has been read of one session's rows. */
struct host_reading {
    bool own;
    const char *name;
    int64_t clock;
    struct client_row hold, want; /* with a count of 0 if there is none. The hold may be of keeps alone */
    bool sure, described, has_keeps;
    usec info_age;
    uint32_t holders, kept, waiters; /* as the description counts them */
    uint32_t holders_seen, kept_seen, waiters_seen;
};

struct client_row client_row_of(const struct keys *keys, const struct claim_view *claim) {
    enum client_state state = claim->waiting ? CLIENT_WAITING : claim->kept ? CLIENT_KEPT : CLIENT_HOLDING;
    return (struct client_row){state, keys->host_name, *claim, 1, claim->kept ? claim->keep_left : -1};
}

static void add(struct reading *reading, const struct client_row *client) {
    struct client_rows *client_rows = reading->client_rows;
    if (client_rows->count == client_rows->capacity) {
        client_rows->capacity = 2 * client_rows->capacity + 4;
        client_rows->items =
            must(reallocarray(client_rows->items, client_rows->capacity, sizeof *client_rows->items));
    }
    client_rows->items[client_rows->count] =
        (struct client_row_item){*client, *client->claim.peer, client_rows->count};
    client_rows->count++;
}

static const char *field_text(const struct reply *row, const char *key) {
    const char *text = reply_text(row, key);
    return text && strlen(text) <= NOTE_SIZE_MAX ? text : "";
}

static uint64_t field_number(const struct reply *row, const char *key, uint64_t max) {
    uint64_t number;
    return number_parse(field_text(row, key), max, &number) ? number : 0;
}

static usec field_ms(const struct reply *row, const char *key) {
    return (usec)field_number(row, key, DURATION_MAX / MSEC) * MSEC;
}

static struct client_row client_row_read(const struct reading *reading, const struct reply *row,
                                         enum client_state state) {
    static const struct peer nobody;
    struct client_row client = {
        .state = state,
        .host = "",
        .claim = {.name = reading->name,
                  .owner = field_text(row, "owner"),
                  .note = field_text(row, "note"),
                  .peer = &nobody,
                  .limit = (uint32_t)field_number(row, "limit", PLACES_MAX),
                  .lost = field_number(row, "lost", 1),
                  .token = field_number(row, "token", TOKEN_MAX),
                  .age = field_ms(row, "age_ms")},
        .count = (uint32_t)MAX(field_number(row, "count", UINT32_MAX), 1),
        .expires = state == CLIENT_WAITING ? -1 : field_ms(row, "expires_ms"),
    };
    if (!mode_parse(field_text(row, "mode"), &client.claim.mode))
        client.claim.mode = MODE_EXCLUSIVE;
    return client;
}

static void info_read(struct host_reading *host, const struct reply *row) {
    host->described = true;
    host->name = field_text(row, "host");
    host->info_age = MAX(host->clock - (int64_t)field_number(row, "clock", TOKEN_MAX), 0);
    host->holders = (uint32_t)field_number(row, "holders", UINT32_MAX);
    host->kept = (uint32_t)field_number(row, "kept", UINT32_MAX);
    host->waiters = (uint32_t)field_number(row, "waiters", UINT32_MAX);
}

static void entry_read(struct reading *reading, struct host_reading *host, const struct reply *row) {
    const char *kind = field_text(row, "entry");
    if (strcmp(kind, "hold") == 0 || strcmp(kind, "keep") == 0) {
        host->hold = client_row_read(reading, row, *kind == 'h' ? CLIENT_HOLDING : CLIENT_KEPT);
        host->sure = *kind == 'k' || field_number(row, "sure", 1);
        host->has_keeps = *kind == 'k' || field_number(row, "keeps", 1);
    } else if (strcmp(kind, "want") == 0) {
        host->want = client_row_read(reading, row, CLIENT_WAITING);
    } else if (strcmp(kind, "info") == 0) {
        info_read(host, row);
    }
}

static bool is_orphan(const struct host_reading *host) {
    return host->hold.count && host->hold.state == CLIENT_KEPT;
}

/* What a client has become since it was described. False if it is no longer there. */
static bool client_update(struct host_reading *host, struct client_row *client, usec keep_left) {
    const struct client_row *hold = &host->hold;
    if (client->state == CLIENT_WAITING && hold->state == CLIENT_HOLDING && !host->kept &&
        host->holders < hold->count && host->holders == host->holders_seen && host->waiters &&
        client->claim.mode == hold->claim.mode && (!host->holders || hold->claim.mode == MODE_SEMAPHORE)) {
        client->state = CLIENT_HOLDING;
        client->claim.token = hold->claim.token + host->holders++;
        client->claim.age = 0;
        host->waiters--;
    }
    if (client->state == CLIENT_WAITING)
        return !is_orphan(host) && (hold->count || host->want.count) && ++host->waiters_seen;
    if (is_orphan(host))
        client->state = CLIENT_KEPT;
    client->expires = client->state == CLIENT_KEPT ? keep_left : MAX(hold->expires, keep_left);
    if (client->state == CLIENT_HOLDING)
        return hold->count && ++host->holders_seen;
    if (is_orphan(host))
        return keep_left > 0 && host->kept_seen < hold->count && ++host->kept_seen;
    return hold->count && ++host->kept_seen && keep_left > 0;
}

/* Reads a row of a description. The result points to `peer`. */
static struct client_row described_read(const struct reading *reading, const struct host_reading *host,
                                        const struct reply *row, struct peer *peer) {
    const char *state = field_text(row, "state");
    struct client_row client = client_row_read(reading, row,
                                               strcmp(state, "waiting") == 0 ? CLIENT_WAITING
                                               : strcmp(state, "kept") == 0  ? CLIENT_KEPT
                                                                             : CLIENT_HOLDING);
    *peer = (struct peer){.pid = (int32_t)field_number(row, "pid", INT32_MAX)};
    snprintf(peer->user, sizeof peer->user, "%s", field_text(row, "user"));
    snprintf(peer->command, sizeof peer->command, "%s", field_text(row, "command"));
    snprintf(peer->client, sizeof peer->client, "%s", field_text(row, "client"));
    client.claim.peer = peer;
    client.claim.age += host->info_age;
    client.host = host->name;
    return client;
}

static void client_read(struct reading *reading, struct host_reading *host, const struct reply *row) {
    struct peer peer;
    struct client_row client = described_read(reading, host, row, &peer);
    if (!client_update(host, &client, host->has_keeps ? field_ms(row, "keep_ms") - host->info_age : 0))
        return;
    if (client.state == CLIENT_HOLDING && field_ms(row, "stop_ms"))
        client.expires = MAX(field_ms(row, "stop_ms"), field_ms(row, "keep_ms")) - host->info_age;
    client.expires = client.state == CLIENT_WAITING ? -1 : MAX(client.expires, 0);
    add(reading, &client);
}

void description_visit_holders(const char *name, char *description, int64_t clock, client_row_visitor *visit,
                               void *context) {
    struct reading reading = {.name = name};
    struct host_reading host = {.clock = clock};
    struct reply row;
    reply_parse_fields(strsep(&description, "\t"), &row);
    info_read(&host, &row);
    while (description) {
        struct peer peer;
        reply_parse_fields(strsep(&description, "\t"), &row);
        struct client_row client = described_read(&reading, &host, &row, &peer);
        if (client.state == CLIENT_HOLDING && client.claim.token)
            visit(context, &client);
    }
}

static void rest_add(struct reading *reading, struct client_row rest, enum client_state state, uint32_t count,
                     uint32_t seen) {
    if (count <= seen)
        return;
    rest.state = state;
    rest.count = count - seen;
    if (state == CLIENT_WAITING) {
        rest.expires = -1;
        rest.claim.token = 0;
    }
    if (seen && reading->client_rows->count)
        rest.claim.age = reading->client_rows->items[reading->client_rows->count - 1].client.claim.age;
    add(reading, &rest);
}

/* Adds a line for each kind of client that the host has not described. */
static void host_finish(struct reading *reading, struct host_reading *host) {
    struct client_row *hold = &host->hold, *want = &host->want;
    hold->host = want->host = host->name;
    if (is_orphan(host)) {
        rest_add(reading, *hold, CLIENT_KEPT, hold->count, host->kept_seen);
        return;
    }
    if (!hold->count && !want->count)
        return;
    bool accounted_for = host->holders || host->kept;
    reading->incomplete |= !host->described || (hold->count && (!host->sure || !accounted_for));
    uint32_t waiters = MAX(host->waiters, MAX(want->count, host->waiters_seen));
    reading->waiters += waiters;
    rest_add(reading, want->count ? *want : *hold, CLIENT_WAITING, waiters, host->waiters_seen);
    if (hold->count) {
        /* A lease that is not sure may be idle. */
        uint32_t holders = accounted_for || !host->sure ? host->holders : hold->count;
        rest_add(reading, *hold, CLIENT_HOLDING, holders, host->holders_seen);
        rest_add(reading, *hold, CLIENT_KEPT, host->kept, host->kept_seen);
    }
}

static void host_read(struct reading *reading, char *rows) {
    struct reply row;
    reply_parse_fields(strsep(&rows, "\t"), &row);
    struct host_reading host = {.own = strcmp(field_text(&row, "session"), reading->own_session) == 0,
                                .name = field_text(&row, "host"),
                                .clock = (int64_t)field_number(&row, "clock", TOKEN_MAX)};
    while (rows) {
        reply_parse_fields(strsep(&rows, "\t"), &row);
        if (reply_text(&row, "entry"))
            entry_read(reading, &host, &row);
        else if (!host.own)
            client_read(reading, &host, &row);
    }
    if (!host.own)
        host_finish(reading, &host);
    else if (host.hold.count)
        reading->own_expiry = host.hold.expires;
}

struct own_reading {
    struct reading *reading;
    struct client_row last;
    uint32_t waiters_seen;
};

static void own_client_add(void *context, const struct claim_view *claim) {
    struct own_reading *own = context;
    own->last = client_row_of(own->reading->keys, claim);
    own->waiters_seen += claim->waiting;
    if (own->last.state == CLIENT_HOLDING)
        own->last.expires =
            claim->stop_left ? MAX(claim->stop_left, claim->keep_left) : own->reading->own_expiry;
    add(own->reading, &own->last);
}

static void own_clients_add(struct reading *reading, struct core *core, uint32_t waiters_max) {
    struct own_reading own = {.reading = reading};
    core_visit(core, reading->name, (struct visit_limits){UINT32_MAX, waiters_max}, own_client_add, &own,
               clock_now());
    reading->waiters += own.last.claim.waiters;
    if (own.last.claim.waiters <= own.waiters_seen)
        return;
    own.last.count = own.last.claim.waiters - own.waiters_seen;
    own.last.claim.peer = &(struct peer){0};
    own.last.claim.owner = own.last.claim.note = "";
    add(reading, &own.last);
}

static int item_compare(const void *left, const void *right) {
    const struct client_row_item *a = left, *b = right;
    if (a->client.state != b->client.state)
        return a->client.state < b->client.state ? -1 : 1;
    if (a->client.claim.age != b->client.claim.age)
        return a->client.claim.age > b->client.claim.age ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

bool client_rows_visit(struct client_rows *client_rows, struct store *store,
                       const struct client_rows_request *request, client_row_visitor *visit, void *context) {
    struct reading reading = {
        .client_rows = client_rows, .keys = store->keys, .name = request->name, .own_expiry = -1};
    reading.own_session =
        core_session(store->core, bucket_of_name(request->name, store->keys->bucket_count))->id;
    const redisReply *hosts = request->hosts;
    client_rows->count = 0;
    for (size_t i = 0; hosts && hosts->type == REDIS_REPLY_ARRAY && i < hosts->elements; i++)
        if (hosts->element[i]->type == REDIS_REPLY_STRING)
            host_read(&reading, hosts->element[i]->str);
    /* One waiter at least, to learn how many there are. */
    own_clients_add(&reading, store->core, request->waiters ? OWN_WAITERS_MAX : 1);
    if (client_rows->count > 1)
        qsort(client_rows->items, client_rows->count, sizeof *client_rows->items, item_compare);
    /* A busy lock is often caught between two holders. */
    reading.incomplete |= client_rows->count && client_rows->items[0].client.state == CLIENT_WAITING;
    if (reading.incomplete && request->only_complete)
        return false;
    for (size_t i = 0; i < client_rows->count; i++) {
        struct client_row *client = &client_rows->items[i].client;
        client->claim.peer = &client_rows->items[i].peer;
        client->claim.waiters = (uint32_t)MIN(reading.waiters, UINT32_MAX);
        if (request->waiters || client->state != CLIENT_WAITING)
            visit(context, client);
    }
    return true;
}

void client_rows_destroy(struct client_rows *client_rows) {
    free(client_rows->items);
}
