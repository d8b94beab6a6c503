/* Frees batches, parses hints, and maps names to buckets. */
#include "daemon/lease/batch.h"

#include "daemon/base/memory.h"
#include "proto/duration.h"

#include <xxhash.h>

unsigned bucket_of_name(const char *name, unsigned bucket_count) {
    return XXH32(name, strlen(name), 0) % bucket_count;
}

void batch_free(struct batch *batch) {
    for (size_t i = 0; i < batch->count; i++)
        free(batch->ops[i].keeps);
    for (size_t i = 0; i < batch->hint_count; i++)
        free(batch->hints[i]);
    free(batch->hints);
    free(batch->roster);
    free(batch->missing);
    free(batch);
}

/* SESSION FIELDS... NAME */
bool hint_parse(const char *text, struct hint *hint) {
    if (strspn(text, "0123456789abcdef") != SESSION_LENGTH)
        return false;
    memcpy(hint->session, text, SESSION_LENGTH);
    hint->session[SESSION_LENGTH] = '\0';
    text += SESSION_LENGTH;
    union wire_hint *body = &hint->body;
    for (size_t i = 0; i < COUNT_OF(body->fields); i++) {
        char *end;
        body->fields[i] = strtoll(text, &end, 10);
        if (end == text || (uint64_t)body->fields[i] > TOKEN_MAX)
            return false;
        text = end;
    }
    hint->name = text + 1;
    return *text == ' ' && *hint->name && strlen(hint->name) <= NAME_SIZE_MAX && body->bucket < BUCKETS_MAX &&
           body->kind < HINT_KIND_COUNT && body->mode <= MODE_SEMAPHORE && body->limit <= PLACES_MAX &&
           body->count <= PLACES_MAX;
}
