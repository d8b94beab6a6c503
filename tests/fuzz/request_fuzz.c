/* Any line is either refused in words that are safe to show, or means the same once written out again. */
#include "proto/request.h"
#include "proto/text.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

static void check_limits(const struct lock_args *args) {
    assert(args->name_count <= NAMES_MAX && args->limit <= PLACES_MAX);
    assert(strlen(args->note) <= NOTE_SIZE_MAX && strlen(args->owner) <= OWNER_SIZE_MAX);
    assert(args->wait >= 0 && args->lease >= 0 && args->lease <= DURATION_MAX && args->keep <= DURATION_MAX);
    for (size_t i = 0; i < args->name_count; i++)
        assert(strlen(args->names[i]) <= NAME_SIZE_MAX);
}

static void check_round_trip(const struct request_line *request) {
    char line[LINE_BUFFER_SIZE];
    size_t length = request_write(request, line, sizeof line);
    if (!length) /* escapes can make it too long */
        return;
    struct request_line again;
    struct refusal refusal;
    bool parsed = request_parse(line, length - 1, &again, &refusal);
    assert(parsed && again.verb == request->verb);
    assert(again.local == request->local && again.now == request->now && again.token == request->token);
    const struct lock_args *a = &request->args, *b = &again.args;
    assert(a->mode == b->mode && a->limit == b->limit && a->name_count == b->name_count);
    assert(a->wait == b->wait && a->lease == b->lease && a->keep == b->keep);
    assert(!strcmp(a->tag, b->tag) && !strcmp(a->owner, b->owner) && !strcmp(a->note, b->note));
    for (size_t i = 0; i < a->name_count; i++)
        assert(!strcmp(a->names[i], b->names[i]));
}

int fuzz_request(const uint8_t *data, size_t size) {
    const uint8_t *end = memchr(data, '\n', size);
    size_t length = end ? (size_t)(end - data) : size;
    char *line = fuzz_copy(data, length);
    struct request_line request;
    struct refusal refusal;
    if (request_parse(line, length, &request, &refusal)) {
        check_limits(&request.args);
        check_round_trip(&request);
    } else {
        assert(*refusal.sentence && fuzz_is_printable(refusal.sentence));
    }
    assert(strlen(request.args.tag) <= TAG_SIZE_MAX && fuzz_is_printable(request.args.tag));
    free(line);
    return 0;
}
