/* Reads the fields of some buckets' hashes with HSCAN, a page at a time, and each field once. */
#ifndef LOCKD_INSPECT_HASH_SCAN_H
#define LOCKD_INSPECT_HASH_SCAN_H

#include "daemon/redis/inspect/inspect.h"
#include "daemon/redis/inspect/seen.h"

/* Zeroed but for the first four fields. */
struct hash_scan {
    struct store *store;
    bool history;         /* read the history's hashes, not the locks' */
    unsigned bucket, end; /* the scan is over when they are equal */

    char address[sizeof((struct primary){0}.address)]; /* of the server that the cursor is from */
    char cursor[32];
    struct seen seen;
};

/* NULL if all its buckets' primaries are connected, else a sentence. */
const char *hash_scan_trouble(const struct hash_scan *scan);
/* Asks for the next page. The handler must pass its outcome to hash_scan_read(). */
void hash_scan_send(struct hash_scan *scan, const char *pattern, outcome_handler *handler, void *context);
/* Both strings may be overwritten. `scan->bucket` is theirs. */
typedef void field_visitor(void *context, char *field, char *value);
/* Returns NULL, or why the scan has failed. */
const char *hash_scan_read(struct hash_scan *scan, const struct outcome *outcome, field_visitor *visit,
                           void *context);
void hash_scan_destroy(struct hash_scan *scan);

#endif
