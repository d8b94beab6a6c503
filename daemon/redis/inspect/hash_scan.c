/* Reads the fields of some buckets' hashes with HSCAN. */
#include "daemon/redis/inspect/hash_scan.h"

#include "daemon/base/memory.h"
#include "daemon/redis/net/decoder.h"

#include <event2/util.h>

#define PAGE_FIELDS "1000"

static const struct bucket_keys *scan_keys(const struct hash_scan *scan) {
    return &scan->store->keys->buckets[scan->bucket];
}

static const char *scan_address(const struct hash_scan *scan) {
    return upstream_address(scan->store->upstream, scan_keys(scan)->slot);
}

const char *hash_scan_trouble(const struct hash_scan *scan) {
    const char *trouble = NULL;
    for (unsigned i = scan->bucket; i < scan->end && !trouble; i++)
        trouble = inspect_trouble(scan->store, scan->store->keys->buckets[i].slot);
    return trouble;
}

void hash_scan_send(struct hash_scan *scan, const char *pattern, outcome_handler *handler, void *context) {
    const struct bucket_keys *keys = scan_keys(scan);
    if (!*scan->cursor) {
        evutil_secure_rng_get_bytes(&scan->seen.seed, sizeof scan->seen.seed);
        scan->cursor[0] = '0';
    }
    if (strcmp(scan->cursor, "0") == 0)
        snprintf(scan->address, sizeof scan->address, "%s", scan_address(scan));
    inspect_call(scan->store, keys->slot,
                 (const char *[]){"HSCAN", scan->history ? keys->history : keys->state, scan->cursor, "MATCH",
                                  pattern, "COUNT", PAGE_FIELDS, NULL},
                 handler, context);
}

const char *hash_scan_read(struct hash_scan *scan, const struct outcome *outcome, field_visitor *visit,
                           void *context) {
    const redisReply *cursor = reply_element(outcome->reply, 0, REDIS_REPLY_STRING);
    const redisReply *page = cursor ? reply_element(outcome->reply, 1, REDIS_REPLY_ARRAY) : NULL;
    if (!page || !cursor->len || (size_t)cursor->len >= sizeof scan->cursor)
        return outcome_cause(outcome);
    /* A cursor means nothing to another server. */
    if (strcmp(scan->address, scan_address(scan)) != 0)
        return "Redis failed over or moved a slot during the listing; try again";
    for (size_t i = 0; i < page->elements; i += 2) {
        const redisReply *field = reply_element(page, i, REDIS_REPLY_STRING);
        const redisReply *value = reply_element(page, i + 1, REDIS_REPLY_STRING);
        if (field && value && strlen(field->str) == (size_t)field->len &&
            seen_add(&scan->seen, field->str, strlen(field->str)))
            visit(context, field->str, value->str);
    }
    snprintf(scan->cursor, sizeof scan->cursor, "%s", cursor->str);
    scan->bucket += strcmp(scan->cursor, "0") == 0;
    return NULL;
}

void hash_scan_destroy(struct hash_scan *scan) {
    seen_destroy(&scan->seen);
}
