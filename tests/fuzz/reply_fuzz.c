/* Whatever a daemon sends, a client reads only well-formed strings and numbers in range from it. */
#include "proto/reply.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

int fuzz_reply(const uint8_t *data, size_t size) {
    char *line = fuzz_copy(data, size);
    struct reply reply;
    if (reply_parse(line, &reply)) {
        assert(reply.field_count <= REPLY_FIELDS_MAX && reply.error < ERROR_CODES);
        assert(strlen(reply.tag) + strlen(reply.message) + strlen(reply.name) <= size);
        for (size_t i = 0; i < reply.field_count; i++) {
            usec duration;
            assert(strlen(reply_text(&reply, reply.fields[i].key)) < size);
            if (reply_ms(&reply, reply.fields[i].key, &duration))
                assert(duration >= 0 && duration <= DURATION_MAX);
        }
        uint64_t tokens[NAMES_MAX];
        size_t count = reply_tokens(&reply, tokens, NAMES_MAX);
        assert(count <= NAMES_MAX);
    }
    free(line);
    return 0;
}
