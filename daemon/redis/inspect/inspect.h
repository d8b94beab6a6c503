/* What the operators' ways of looking at Redis have in common. */
#ifndef LOCKD_INSPECT_INSPECT_H
#define LOCKD_INSPECT_INSPECT_H

#include "daemon/redis/store.h"

/* A primary that serves some of the buckets. */
struct primary {
    unsigned bucket, slot; /* its first */
    char address[320];
};

/* Returns how many there are. Buckets whose primary is unknown share one, with "" for its address. */
size_t inspect_primaries(const struct store *store, struct primary primaries[BUCKETS_MAX]);
/* NULL if the slot's primary is connected, else a sentence. */
const char *inspect_trouble(const struct store *store, unsigned slot);

/* These send strings, ended by NULL. For a script, the first `key_count` are keys. */
void inspect_call(struct store *store, unsigned slot, const char **words, outcome_handler *handler,
                  void *context);
void inspect_script(struct store *store, unsigned slot, const char *source, int key_count, const char **words,
                    outcome_handler *handler, void *context);

#endif
