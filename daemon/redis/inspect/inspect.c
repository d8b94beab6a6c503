/* What the operators' ways of looking at Redis have in common. */
#include "daemon/redis/inspect/inspect.h"

#include "daemon/base/memory.h"

size_t inspect_primaries(const struct store *store, struct primary primaries[BUCKETS_MAX]) {
    size_t count = 0;
    for (unsigned bucket = 0; bucket < store->keys->bucket_count; bucket++) {
        struct primary *next = &primaries[count], *same = primaries;
        *next = (struct primary){.bucket = bucket, .slot = store->keys->buckets[bucket].slot};
        snprintf(next->address, sizeof next->address, "%s", upstream_address(store->upstream, next->slot));
        while (strcmp(same->address, next->address) != 0)
            same++;
        count += same == next;
    }
    return count;
}

const char *inspect_trouble(const struct store *store, unsigned slot) {
    const char *trouble = upstream_trouble(store->upstream, slot);
    return trouble && !*trouble ? "still connecting to Redis" : trouble;
}

void inspect_script(struct store *store, unsigned slot, const char *source, int key_count, const char **words,
                    outcome_handler *handler, void *context) {
    size_t count = 0;
    while (words[count])
        count++;
    size_t *sizes = memory_new((count + 1) * sizeof *sizes);
    for (size_t i = 0; i < count; i++)
        sizes[i] = strlen(words[i]);
    struct command command = {(int)count, words, sizes};
    if (source)
        upstream_script(store->upstream, slot, source, key_count, &command, handler, context);
    else
        upstream_call(store->upstream, slot, &command, handler, context);
    free(sizes);
}

void inspect_call(struct store *store, unsigned slot, const char **words, outcome_handler *handler,
                  void *context) {
    inspect_script(store, slot, NULL, 0, words, handler, context);
}
