/* Reads records from Redis a page at a time, with one call under way at most.
 *
 *    HSCAN --> `unread` --> inspect.lua --> visited
 *                 ^              |
 *                 +-- `aside` <--+   while some host has yet to describe its clients
 */
#include "daemon/redis/inspect/listing.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/redis/inspect/hash_scan.h"
#include "daemon/redis/net/decoder.h"
#include "daemon/redis/script.h"
#include "proto/text.h"

#include <inttypes.h>

/* Longer than a host takes to describe a change, and than a lease lingers. */
#define DESCRIBE_WAIT (150 * MSEC)

enum { PAGE_NAMES = 128, REREADS_MAX = 2, ASIDE_MAX = 8192 };

static const char redisson_owner_script[] = {
#include "lua/redisson_owner.inc"
    0};

struct unread_name {
    STAILQ_ENTRY(unread_name) link;
    usec due;
    unsigned bucket, rereads;
    char name[];
};
STAILQ_HEAD(unread_names, unread_name);

struct listing {
    struct store *store;
    struct listing_hooks hooks;
    struct event *timer;
    bool begun, calling, abandoned;
    char *subject;
    bool one_name, redisson_unasked;

    struct hash_scan scan;

    struct unread_names unread[BUCKETS_MAX], aside;
    size_t aside_count;
    unsigned bucket; /* of the page under way */
    size_t page_size;
    struct client_rows client_rows;
};

static void unread_name_add(struct listing *listing, unsigned bucket, const char *name) {
    struct unread_name *entry = memory_new(sizeof *entry + strlen(name) + 1);
    memcpy(entry->name, name, strlen(name) + 1);
    entry->bucket = bucket;
    STAILQ_INSERT_TAIL(&listing->unread[bucket], entry, link);
}

static struct unread_name *unread_name_take(struct unread_names *unread_names) {
    struct unread_name *entry = STAILQ_FIRST(unread_names);
    if (entry)
        STAILQ_REMOVE_HEAD(unread_names, link);
    return entry;
}

static void unread_names_free(struct unread_names *unread_names) {
    for (struct unread_name *entry; (entry = unread_name_take(unread_names));)
        free(entry);
}

static void listing_destroy(struct listing *listing) {
    for (size_t i = 0; i < BUCKETS_MAX; i++)
        unread_names_free(&listing->unread[i]);
    unread_names_free(&listing->aside);
    hash_scan_destroy(&listing->scan);
    client_rows_destroy(&listing->client_rows);
    free(listing->subject);
    free(listing);
}

void listing_free(struct listing *listing) {
    if (!listing)
        return;
    event_free(listing->timer);
    listing->abandoned = true;
    if (!listing->calling)
        listing_destroy(listing);
}

/* False if nobody wants the outcome any more. */
static bool call_end(struct listing *listing) {
    listing->calling = false;
    if (!listing->abandoned)
        return true;
    listing_destroy(listing);
    return false;
}

static void fail(struct listing *listing, const char *cause) {
    struct listing_hooks *hooks = &listing->hooks;
    if (listing->one_name)
        client_rows_visit(&listing->client_rows, listing->store,
                          &(struct client_rows_request){.name = listing->subject, .waiters = true},
                          hooks->visit, hooks->context);
    hooks->ended(hooks->context, cause);
}

/* NOLINTNEXTLINE(readability-non-const-parameter): it is a field_visitor */
static void field_found(void *context, char *field, char *value) {
    (void)value;
    struct listing *listing = context;
    const char *name = field + strlen(NAME_FIELD);
    if (*name && strlen(name) <= NAME_SIZE_MAX && text_is_utf8(name))
        unread_name_add(listing, listing->scan.bucket, name);
}

static void on_scan(void *context, const struct outcome *outcome) {
    struct listing *listing = context;
    if (!call_end(listing))
        return;
    const char *cause = hash_scan_read(&listing->scan, outcome, field_found, listing);
    if (cause)
        fail(listing, cause);
    else
        listing->hooks.paused(listing->hooks.context);
}

static void scan_send(struct listing *listing) {
    char *pattern = keys_pattern(NAME_FIELD, listing->subject);
    listing->calling = true;
    hash_scan_send(&listing->scan, pattern, on_scan, listing);
    free(pattern);
}

static void on_page(void *context, const struct outcome *outcome) {
    struct listing *listing = context;
    if (!call_end(listing))
        return;
    const redisReply *page = outcome->reply;
    if (!page || page->type != REDIS_REPLY_ARRAY || !page->elements || page->elements > listing->page_size) {
        fail(listing, outcome_cause(outcome));
        return;
    }
    usec due = clock_now() + DESCRIBE_WAIT;
    for (size_t i = 0; i < page->elements; i++) {
        struct unread_name *entry = unread_name_take(&listing->unread[listing->bucket]);
        struct client_rows_request request = {entry->name, page->element[i], listing->one_name,
                                              entry->rereads++ < REREADS_MAX};
        if (client_rows_visit(&listing->client_rows, listing->store, &request, listing->hooks.visit,
                              listing->hooks.context)) {
            free(entry);
        } else {
            entry->due = due;
            STAILQ_INSERT_TAIL(&listing->aside, entry, link);
            listing->aside_count++;
        }
    }
    listing->hooks.paused(listing->hooks.context);
}

static void page_send(struct listing *listing, unsigned bucket) {
    struct store *store = listing->store;
    char clock[24];
    snprintf(clock, sizeof clock, "%" PRId64,
             bucket_clock_estimate(&core_session(store->core, bucket)->clock, clock_now()));
    const char *words[PAGE_NAMES + 3] = {store->keys->buckets[bucket].state, clock};
    size_t count = 0;
    for (struct unread_name *entry = STAILQ_FIRST(&listing->unread[bucket]); entry && count < PAGE_NAMES;
         entry = STAILQ_NEXT(entry, link))
        words[2 + count++] = entry->name;
    listing->bucket = bucket;
    listing->page_size = count;
    listing->calling = true;
    inspect_script(store, store->keys->buckets[bucket].slot, script_source(SCRIPT_INSPECT), 1, words, on_page,
                   listing);
}

static void on_redisson_owner(void *context, const struct outcome *outcome) {
    struct listing *listing = context;
    if (!call_end(listing))
        return;
    if (!outcome->reply) {
        fail(listing, outcome->cause);
        return;
    }
    const redisReply *left = reply_element(outcome->reply, 0, REDIS_REPLY_INTEGER);
    const redisReply *owner = reply_element(outcome->reply, 1, REDIS_REPLY_STRING);
    if (left && owner && owner->len <= OWNER_SIZE_MAX) {
        struct client_row found = {
            .host = "",
            .claim = {listing->subject, owner->str, "held outside lockd, as by Redisson", &(struct peer){0}},
            .count = 1,
            .expires = left->integer >= 0 && left->integer < DURATION_MAX / MSEC ? left->integer * MSEC : -1,
        };
        listing->hooks.visit(listing->hooks.context, &found);
    }
    listing->hooks.paused(listing->hooks.context);
}

static void redisson_owner_ask(struct listing *listing) {
    const char *name = listing->subject;
    listing->redisson_unasked = false;
    listing->calling = true;
    inspect_script(listing->store, upstream_slot(name, strlen(name)), redisson_owner_script, 1,
                   (const char *[]){name, NULL}, on_redisson_owner, listing);
}

/* Not before now, since the number of buckets is unknown while Redis has never answered. */
static const char *begin(struct listing *listing) {
    struct store *store = listing->store;
    listing->begun = true;
    if (listing->one_name) {
        unsigned bucket = bucket_of_name(listing->subject, store->keys->bucket_count);
        unread_name_add(listing, bucket, listing->subject);
        listing->redisson_unasked = core_is_redisson(store->core, listing->subject);
        return inspect_trouble(store, store->keys->buckets[bucket].slot);
    }
    listing->scan = (struct hash_scan){store, .end = store->keys->bucket_count};
    return hash_scan_trouble(&listing->scan);
}

void listing_continue(struct listing *listing) {
    usec now = clock_now();
    while (listing->aside_count && STAILQ_FIRST(&listing->aside)->due <= now) {
        struct unread_name *entry = unread_name_take(&listing->aside);
        STAILQ_INSERT_TAIL(&listing->unread[entry->bucket], entry, link);
        listing->aside_count--;
    }
    unsigned bucket = 0;
    while (bucket < BUCKETS_MAX && STAILQ_EMPTY(&listing->unread[bucket]))
        bucket++;
    if (listing->redisson_unasked)
        redisson_owner_ask(listing);
    else if (bucket < BUCKETS_MAX)
        page_send(listing, bucket);
    else if (listing->scan.bucket < listing->scan.end && listing->aside_count < ASIDE_MAX)
        scan_send(listing);
    else if (listing->aside_count)
        timer_set(listing->timer, STAILQ_FIRST(&listing->aside)->due - now);
    else
        listing->hooks.ended(listing->hooks.context, NULL);
}

static void on_timer(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct listing *listing = context;
    const char *trouble = listing->begun ? NULL : begin(listing);
    if (trouble)
        fail(listing, trouble);
    else
        listing->hooks.paused(listing->hooks.context);
}

struct listing *listing_of_prefix(struct event_base *base, struct store *store, const char *prefix,
                                  const struct listing_hooks *hooks) {
    struct listing *listing = memory_new(sizeof *listing);
    listing->store = store;
    listing->hooks = *hooks;
    listing->subject = must(strdup(prefix));
    for (size_t i = 0; i < BUCKETS_MAX; i++)
        STAILQ_INIT(&listing->unread[i]);
    STAILQ_INIT(&listing->aside);
    listing->timer = must(evtimer_new(base, on_timer, listing));
    timer_set(listing->timer, DESCRIBE_WAIT);
    return listing;
}

struct listing *listing_of_name(struct event_base *base, struct store *store, const char *name,
                                const struct listing_hooks *hooks) {
    struct listing *listing = listing_of_prefix(base, store, name, hooks);
    listing->one_name = true;
    return listing;
}

size_t listing_size(const struct listing *listing) {
    return listing->scan.seen.count;
}
