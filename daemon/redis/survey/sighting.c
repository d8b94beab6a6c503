/* Who holds and wants one name. */
#include "daemon/redis/survey/sighting.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "proto/duration.h"
#include "proto/reply.h"
#include "proto/words.h"

#include <sys/param.h>

enum { OWN_WAITERS_MAX = 1000 };

struct sighting_item {
    struct sighting sighting; /* but for `claim.peer`, since items move */
    struct peer peer;
    size_t order;
};

struct reading {
    struct sightings *sightings;
    const struct keys *keys;
    const char *name, *own_session;
    uint64_t waiters;
    bool unsettled;
    usec own_expiry;
};

/* What has been read of one session's rows. */
struct host_reading {
    bool own;
    const char *name;
    int64_t clock;
    struct sighting hold, want; /* with a count of 0 if there is none. The hold may be of keeps alone */
    bool sure, described;
    usec info_age;
    uint32_t holders, kept, waiters; /* as the description counts them */
    uint32_t holders_seen, kept_seen, waiters_seen;
};

struct sighting sighting_of(const struct keys *keys, const struct claim_view *claim) {
    enum sighted standing = claim->waiting ? SIGHTED_WAITING : claim->kept ? SIGHTED_KEPT : SIGHTED_HOLDING;
    return (struct sighting){standing, keys->host_name, *claim, 1, claim->kept ? claim->keep_left : -1};
}

static void add(struct reading *reading, const struct sighting *sighting) {
    struct sightings *sightings = reading->sightings;
    if (sightings->count == sightings->capacity) {
        sightings->capacity = 2 * sightings->capacity + 4;
        sightings->items =
            must(reallocarray(sightings->items, sightings->capacity, sizeof *sightings->items));
    }
    sightings->items[sightings->count] =
        (struct sighting_item){*sighting, *sighting->claim.peer, sightings->count};
    sightings->count++;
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
                                     enum sighted standing) {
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
        .expires = standing == SIGHTED_WAITING ? -1 : field_ms(row, "expires_ms"),
    };
    if (!mode_parse(field_text(row, "mode"), &sighting.claim.mode))
        sighting.claim.mode = MODE_EXCLUSIVE;
    return sighting;
}

static void entry_read(struct reading *reading, struct host_reading *host, const struct reply *row) {
    const char *kind = field_text(row, "entry");
    if (strcmp(kind, "hold") == 0 || strcmp(kind, "keep") == 0) {
        host->hold = sighting_read(reading, row, *kind == 'h' ? SIGHTED_HOLDING : SIGHTED_KEPT);
        host->sure = *kind == 'k' || field_number(row, "sure", 1);
    } else if (strcmp(kind, "want") == 0) {
        host->want = sighting_read(reading, row, SIGHTED_WAITING);
    } else if (strcmp(kind, "info") == 0) {
        host->described = true;
        host->name = field_text(row, "host");
        host->info_age = MAX(host->clock - (int64_t)field_number(row, "clock", TOKEN_MAX), 0);
        host->holders = (uint32_t)field_number(row, "holders", UINT32_MAX);
        host->kept = (uint32_t)field_number(row, "kept", UINT32_MAX);
        host->waiters = (uint32_t)field_number(row, "waiters", UINT32_MAX);
    }
}

static bool is_orphan(const struct host_reading *host) {
    return host->hold.count && host->hold.standing == SIGHTED_KEPT;
}

/* What a client has become since it was described. False if it is no longer there. */
static bool client_update(struct host_reading *host, struct sighting *client, usec keep_left) {
    const struct sighting *hold = &host->hold;
    client->claim.age += host->info_age;
    if (client->standing == SIGHTED_WAITING && hold->standing == SIGHTED_HOLDING && !host->kept &&
        host->holders < hold->count && host->holders == host->holders_seen && host->waiters &&
        client->claim.mode == hold->claim.mode && (!host->holders || hold->claim.mode == MODE_SEMAPHORE)) {
        client->standing = SIGHTED_HOLDING;
        client->claim.token = hold->claim.token + host->holders++;
        client->claim.age = 0;
        host->waiters--;
    }
    if (client->standing == SIGHTED_WAITING)
        return !is_orphan(host) && (hold->count || host->want.count) && ++host->waiters_seen;
    if (is_orphan(host))
        client->standing = SIGHTED_KEPT;
    client->expires = client->standing == SIGHTED_KEPT ? keep_left : MAX(hold->expires, keep_left);
    if (client->standing == SIGHTED_HOLDING)
        return hold->count && ++host->holders_seen;
    if (is_orphan(host))
        return keep_left > 0 && host->kept_seen < hold->count && ++host->kept_seen;
    return hold->count && ++host->kept_seen && keep_left > 0;
}

static void client_read(struct reading *reading, struct host_reading *host, const struct reply *row) {
    const char *state = field_text(row, "state");
    struct sighting client = sighting_read(reading, row,
                                           strcmp(state, "waiting") == 0 ? SIGHTED_WAITING
                                           : strcmp(state, "kept") == 0  ? SIGHTED_KEPT
                                                                         : SIGHTED_HOLDING);
    struct peer peer = {.pid = (int32_t)field_number(row, "pid", INT32_MAX)};
    snprintf(peer.user, sizeof peer.user, "%s", field_text(row, "user"));
    snprintf(peer.command, sizeof peer.command, "%s", field_text(row, "command"));
    snprintf(peer.client, sizeof peer.client, "%s", field_text(row, "client"));
    client.claim.peer = &peer;
    client.host = host->name;
    if (client_update(host, &client, field_ms(row, "keep_ms") - host->info_age))
        add(reading, &client);
}

static void rest_add(struct reading *reading, struct sighting rest, enum sighted standing, uint32_t count,
                     uint32_t seen) {
    if (count <= seen)
        return;
    rest.standing = standing;
    rest.count = count - seen;
    if (standing == SIGHTED_WAITING) {
        rest.expires = -1;
        rest.claim.token = 0;
    }
    if (seen && reading->sightings->count)
        rest.claim.age = reading->sightings->items[reading->sightings->count - 1].sighting.claim.age;
    add(reading, &rest);
}

/* Adds a line for each kind of client that the host has not described. */
static void host_finish(struct reading *reading, struct host_reading *host) {
    struct sighting *hold = &host->hold, *want = &host->want;
    hold->host = want->host = host->name;
    if (is_orphan(host)) {
        rest_add(reading, *hold, SIGHTED_KEPT, hold->count, host->kept_seen);
        return;
    }
    if (!hold->count && !want->count)
        return;
    bool accounted_for = host->holders || host->kept;
    reading->unsettled |= !host->described || (hold->count && (!host->sure || !accounted_for));
    uint32_t waiters = MAX(host->waiters, MAX(want->count, host->waiters_seen));
    reading->waiters += waiters;
    rest_add(reading, want->count ? *want : *hold, SIGHTED_WAITING, waiters, host->waiters_seen);
    if (hold->count) {
        /* A lease that is not sure may be idle. */
        uint32_t holders = accounted_for || !host->sure ? host->holders : hold->count;
        rest_add(reading, *hold, SIGHTED_HOLDING, holders, host->holders_seen);
        rest_add(reading, *hold, SIGHTED_KEPT, host->kept, host->kept_seen);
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
    struct sighting last;
    uint32_t waiters_seen;
};

static void own_client_add(void *context, const struct claim_view *claim) {
    struct own_reading *own = context;
    own->last = sighting_of(own->reading->keys, claim);
    own->waiters_seen += claim->waiting;
    if (own->last.standing == SIGHTED_HOLDING)
        own->last.expires = own->reading->own_expiry;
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
    const struct sighting_item *a = left, *b = right;
    if (a->sighting.standing != b->sighting.standing)
        return a->sighting.standing < b->sighting.standing ? -1 : 1;
    if (a->sighting.claim.age != b->sighting.claim.age)
        return a->sighting.claim.age > b->sighting.claim.age ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

bool sightings_visit(struct sightings *sightings, struct store *store,
                     const struct sightings_request *request, sighting_visitor *visit, void *context) {
    struct reading reading = {
        .sightings = sightings, .keys = store->keys, .name = request->name, .own_expiry = -1};
    reading.own_session =
        core_session(store->core, bucket_of_name(request->name, store->keys->bucket_count))->id;
    const redisReply *hosts = request->hosts;
    sightings->count = 0;
    for (size_t i = 0; hosts && hosts->type == REDIS_REPLY_ARRAY && i < hosts->elements; i++)
        if (hosts->element[i]->type == REDIS_REPLY_STRING)
            host_read(&reading, hosts->element[i]->str);
    /* One waiter at least, to learn how many there are. */
    own_clients_add(&reading, store->core, request->waiters ? OWN_WAITERS_MAX : 1);
    if (sightings->count > 1)
        qsort(sightings->items, sightings->count, sizeof *sightings->items, item_compare);
    /* A busy lock is often caught between two holders. */
    reading.unsettled |= sightings->count && sightings->items[0].sighting.standing == SIGHTED_WAITING;
    if (reading.unsettled && request->patient)
        return false;
    for (size_t i = 0; i < sightings->count; i++) {
        struct sighting *sighting = &sightings->items[i].sighting;
        sighting->claim.peer = &sightings->items[i].peer;
        sighting->claim.waiters = (uint32_t)MIN(reading.waiters, UINT32_MAX);
        if (request->waiters || sighting->standing != SIGHTED_WAITING)
            visit(context, sighting);
    }
    return true;
}

void sightings_destroy(struct sightings *sightings) {
    free(sightings->items);
}
