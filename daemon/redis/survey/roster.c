/* Who holds and wants one name. */
#include "daemon/redis/survey/roster.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "proto/duration.h"
#include "proto/reply.h"
#include "proto/words.h"

#include <sys/param.h>

const char roster_script[] = {
#include "lua/base.inc"
/**/
#include "lua/record.inc"
/**/
#include "lua/roster.inc"
    0};

enum { OWN_WAITERS_MAX = 1000 };

struct roster_item {
    struct sighting sighting; /* but for `claim.peer`, since items move */
    struct peer peer;
    size_t order;
};

struct reading {
    struct roster *roster;
    const struct keys *keys;
    const char *name;
    uint64_t waiters;
    bool unsettled;
    usec own_expiry;
};

/* What has been read of one host's rows. */
struct host_reading {
    bool own;
    const char *name;
    struct sighting hold, want; /* with a count of 0 if there is none */
    bool sure, described;
    size_t first_keep, keep_end;
    usec info_age;
    uint64_t granted, next_token; /* waiters that have become holders since they were described */
    uint32_t holders, waiters_seen, waiters;
};

struct sighting sighting_of(const struct keys *keys, const struct claim_view *claim) {
    return (struct sighting){claim->waiting ? STANDING_WAITING : STANDING_HOLDING, keys->host_name, *claim, 1,
                             -1};
}

static void add(struct reading *reading, const struct sighting *sighting) {
    struct roster *roster = reading->roster;
    if (roster->count == roster->capacity) {
        roster->capacity = 2 * roster->capacity + 4;
        roster->items = must(reallocarray(roster->items, roster->capacity, sizeof *roster->items));
    }
    roster->items[roster->count] = (struct roster_item){*sighting, *sighting->claim.peer, roster->count};
    roster->count++;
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

static struct sighting sighting_read(const struct reading *reading, const struct reply *row,
                                     enum standing standing) {
    static const struct peer nobody;
    struct sighting sighting = {
        .standing = standing,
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
        .expires = standing == STANDING_WAITING ? -1 : field_ms(row, "expires_ms"),
    };
    if (!mode_parse(field_text(row, "mode"), &sighting.claim.mode))
        sighting.claim.mode = MODE_EXCLUSIVE;
    return sighting;
}

static void entry_read(struct reading *reading, struct host_reading *host, const struct reply *row) {
    const char *kind = field_text(row, "entry");
    if (strcmp(kind, "hold") == 0) {
        host->hold = sighting_read(reading, row, STANDING_HOLDING);
        host->sure = field_number(row, "sure", 1);
    } else if (strcmp(kind, "want") == 0) {
        host->want = sighting_read(reading, row, STANDING_WAITING);
    } else if (strcmp(kind, "keep") == 0 && !host->described) {
        struct sighting keep = sighting_read(reading, row, STANDING_KEPT);
        add(reading, &keep);
        host->keep_end = reading->roster->count;
    } else if (strcmp(kind, "info") == 0) {
        host->described = true;
        host->name = field_text(row, "host");
        host->info_age = field_ms(row, "age_ms");
        host->granted = field_number(row, "granted", UINT32_MAX);
        host->next_token = field_number(row, "token", TOKEN_MAX);
        host->waiters = (uint32_t)field_number(row, "waiters", UINT32_MAX);
        host->waiters -= (uint32_t)MIN(host->granted, host->waiters);
    }
}

/* A kept place is named after the client that had it, while that is on record. */
static bool keep_adopt(struct reading *reading, const struct host_reading *host,
                       const struct sighting *client) {
    for (size_t i = host->first_keep; i < host->keep_end; i++) {
        struct roster_item *keep = &reading->roster->items[i];
        if (keep->sighting.claim.token != client->claim.token)
            continue;
        keep->peer = *client->claim.peer;
        keep->sighting.claim.owner = client->claim.owner;
        keep->sighting.claim.note = client->claim.note;
        return true;
    }
    return false;
}

static void client_read(struct reading *reading, struct host_reading *host, const struct reply *row) {
    bool waiting = strcmp(field_text(row, "state"), "waiting") == 0;
    struct sighting client = sighting_read(reading, row, waiting ? STANDING_WAITING : STANDING_HOLDING);
    struct peer peer = {.pid = (int32_t)field_number(row, "pid", INT32_MAX)};
    snprintf(peer.user, sizeof peer.user, "%s", field_text(row, "user"));
    snprintf(peer.command, sizeof peer.command, "%s", field_text(row, "command"));
    client.claim.peer = &peer;
    client.host = host->name;
    if (waiting && host->granted) {
        host->granted--;
        waiting = false;
        client.standing = STANDING_HOLDING;
        client.claim.token = host->next_token++;
        client.claim.age = 0;
    }
    client.claim.age += host->info_age;
    if ((!waiting && keep_adopt(reading, host, &client)) || host->own)
        return;
    if (waiting && (host->hold.count || host->want.count)) {
        host->waiters_seen++;
        add(reading, &client);
    } else if (!waiting && host->hold.count) {
        host->holders++;
        client.expires = host->hold.expires;
        add(reading, &client);
    }
}

/* Adds a line for the clients that the host has not described. */
static void host_finish(struct reading *reading, struct host_reading *host) {
    struct sighting *hold = &host->hold, *want = &host->want;
    if (!hold->count && !want->count)
        return;
    reading->unsettled |= !host->described || (hold->count && (!host->sure || !host->holders));
    hold->host = want->host = host->name;
    uint32_t waiters = MAX(host->waiters, MAX(want->count, host->waiters_seen));
    reading->waiters += waiters;
    if (waiters > host->waiters_seen) {
        struct sighting rest = want->count ? *want : *hold;
        rest.standing = STANDING_WAITING;
        rest.count = waiters - host->waiters_seen;
        rest.expires = -1;
        rest.claim.token = 0;
        if (host->waiters_seen)
            rest.claim.age = reading->roster->items[reading->roster->count - 1].sighting.claim.age;
        add(reading, &rest);
    }
    /* A lease that is not sure may be idle. */
    if (hold->count && host->sure && (!host->holders || host->granted)) {
        if (host->holders) {
            hold->count = (uint32_t)host->granted;
            hold->claim.token = host->next_token;
        }
        add(reading, hold);
    }
}

static void host_read(struct reading *reading, char *rows) {
    struct reply row;
    reply_parse_fields(strsep(&rows, "\t"), &row);
    struct host_reading host = {.own = strcmp(field_text(&row, "daemon"), reading->keys->host_id) == 0,
                                .name = "",
                                .first_keep = reading->roster->count};
    while (rows) {
        reply_parse_fields(strsep(&rows, "\t"), &row);
        if (reply_text(&row, "entry"))
            entry_read(reading, &host, &row);
        else
            client_read(reading, &host, &row);
    }
    for (size_t i = host.first_keep; i < host.keep_end; i++)
        reading->roster->items[i].sighting.host = host.own ? reading->keys->host_name : host.name;
    if (!host.own)
        host_finish(reading, &host);
    else if (host.hold.count)
        reading->own_expiry = host.hold.expires;
}

struct own_reading {
    struct reading *reading;
    struct sighting last;
    uint32_t waiters_seen;
};

static void own_client_add(void *context, const struct claim_view *claim) {
    struct own_reading *own = context;
    own->last = sighting_of(own->reading->keys, claim);
    own->waiters_seen += claim->waiting;
    if (!claim->waiting)
        own->last.expires = own->reading->own_expiry;
    add(own->reading, &own->last);
}

static void own_clients_add(struct reading *reading, struct core *core, uint32_t waiters_max) {
    struct own_reading own = {.reading = reading};
    core_visit(core, reading->name, waiters_max, own_client_add, &own, clock_now());
    reading->waiters += own.last.claim.waiters;
    if (own.last.claim.waiters <= own.waiters_seen)
        return;
    own.last.count = own.last.claim.waiters - own.waiters_seen;
    own.last.claim.peer = &(struct peer){0};
    own.last.claim.owner = own.last.claim.note = "";
    add(reading, &own.last);
}

static int item_compare(const void *left, const void *right) {
    const struct roster_item *a = left, *b = right;
    if (a->sighting.standing != b->sighting.standing)
        return a->sighting.standing < b->sighting.standing ? -1 : 1;
    if (a->sighting.claim.age != b->sighting.claim.age)
        return a->sighting.claim.age > b->sighting.claim.age ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

bool roster_visit(struct roster *roster, struct store *store, const struct roster_request *request,
                  sighting_visitor *visit, void *context) {
    struct reading reading = {.roster = roster, .keys = store->keys, .name = request->name, .own_expiry = -1};
    const redisReply *hosts = request->hosts;
    roster->count = 0;
    for (size_t i = 0; hosts && hosts->type == REDIS_REPLY_ARRAY && i < hosts->elements; i++)
        if (hosts->element[i]->type == REDIS_REPLY_STRING)
            host_read(&reading, hosts->element[i]->str);
    /* One waiter at least, to learn how many there are. */
    own_clients_add(&reading, store->core, request->waiters ? OWN_WAITERS_MAX : 1);
    if (roster->count > 1)
        qsort(roster->items, roster->count, sizeof *roster->items, item_compare);
    /* A busy lock is often caught between two holders. */
    reading.unsettled |= roster->count && roster->items[0].sighting.standing == STANDING_WAITING;
    if (reading.unsettled && request->patient)
        return false;
    for (size_t i = 0; i < roster->count; i++) {
        struct sighting *sighting = &roster->items[i].sighting;
        sighting->claim.peer = &roster->items[i].peer;
        sighting->claim.waiters = (uint32_t)MIN(reading.waiters, UINT32_MAX);
        if (request->waiters || sighting->standing != STANDING_WAITING)
            visit(context, sighting);
    }
    return true;
}

void roster_destroy(struct roster *roster) {
    free(roster->items);
}
