/* Any line is either refused in words that are safe to show, or means the same once written out again. */
#include "proto/request.h"
#include "proto/text.h"
#include "tests/fuzz/fuzz.h"

#include <assert.h>

static void check_limits(const struct ask *ask) {
    assert(ask->name_count <= NAMES_MAX && ask->limit <= PLACES_MAX);
    assert(strlen(ask->note) <= NOTE_SIZE_MAX && strlen(ask->owner) <= OWNER_SIZE_MAX);
    assert(ask->wait >= 0 && ask->lease >= 0 && ask->lease <= DURATION_MAX && ask->keep <= DURATION_MAX);
    for (size_t i = 0; i < ask->name_count; i++)
        assert(strlen(ask->names[i]) <= NAME_SIZE_MAX);
}

static void check_round_trip(const struct request *request) {
    char line[LINE_BUFFER_SIZE];
    size_t length = request_write(request, line, sizeof line);
    if (!length) /* escapes can make it too long */
        return;
    struct request again;
    struct refusal refusal;
    bool parsed = request_parse(line, length - 1, &again, &refusal);
    assert(parsed && again.verb == request->verb);
    assert(again.local == request->local && again.now == request->now && again.token == request->token);
    const struct ask *a = &request->ask, *b = &again.ask;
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
    struct request request;
    struct refusal refusal;
    if (request_parse(line, length, &request, &refusal)) {
        check_limits(&request.ask);
        check_round_trip(&request);
    } else {
        assert(*refusal.sentence && fuzz_is_printable(refusal.sentence));
    }
    assert(strlen(request.ask.tag) <= TAG_SIZE_MAX && fuzz_is_printable(request.ask.tag));
    free(line);
    return 0;
}
