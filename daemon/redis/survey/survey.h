/* What the operators' ways of looking at Redis have in common. */
#ifndef LOCKD_SURVEY_SURVEY_H
#define LOCKD_SURVEY_SURVEY_H

#include "daemon/redis/store.h"

/* A primary that serves some of the buckets. */
struct primary {
    unsigned bucket, slot; /* its first */
    char address[320];
};

/* Returns how many there are. Buckets whose primary is unknown share one, with "" for its address. */
size_t survey_primaries(const struct store *store, struct primary primaries[BUCKETS_MAX]);
/* NULL if the slot's primary is connected, else a sentence. */
const char *survey_trouble(const struct store *store, unsigned slot);

/* These send strings, ended by NULL. For a script, the first `key_count` are keys. */
void survey_call(struct store *store, unsigned slot, const char **words, outcome_handler *handler,
                 void *context);
void survey_script(struct store *store, unsigned slot, const char *source, int key_count, const char **words,
                   outcome_handler *handler, void *context);

#endif
