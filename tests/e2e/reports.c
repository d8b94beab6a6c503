/* For tests of the operators' tools: whole replies, and lockctl's output. */
#include "tests/e2e/reports.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *reply_fetch(struct host *host, const char *request) {
    struct talk *talk = talk_open(host->socket);
    char *lines;
    size_t size;
    FILE *out = open_memstream(&lines, &size);
    talk_send(talk, "%s", request);
    for (const char *line = "ROW"; strncmp(line, "ROW", 3) == 0; fprintf(out, "%s\n", line))
        if (!(line = talk_read(talk, PATIENCE)))
            rig_fail("the reply to %s does not end", request);
    fclose(out);
    talk_close(talk);
    const char *reply = text("%s", lines);
    free(lines);
    return reply;
}

void reply_match(struct host *host, const char *request, const char *const *patterns) {
    const char *reply = reply_fetch(host, request);
    for (char *rest = text("%s", reply); *patterns || *rest; patterns++)
        if (!*patterns || !*rest || !line_matches(strsep(&rest, "\n"), *patterns))
            rig_fail("expected \"%s\" in the reply to %s:\n%s", *patterns ? *patterns : "no more", request,
                     reply);
}

const char *output_of(struct outcome outcome, int status) {
    if (outcome.status != status)
        rig_fail("lockctl exited with %d, not %d:\n%s%s", outcome.status, status, outcome.out, outcome.err);
    return outcome.out;
}

static void json_release(void *value) {
    json_decref(value);
}

json_t *json_of(struct outcome outcome, int status) {
    json_error_t error;
    json_t *value = json_loads(output_of(outcome, status), JSON_REJECT_DUPLICATES, &error);
    if (!value)
        rig_fail("not JSON (%s): %s", error.text, outcome.out);
    rig_at_exit(STAGE_CLIENTS, json_release, value);
    return value;
}

const char *member_text(const json_t *object, const char *key) {
    const char *value = json_string_value(json_object_get(object, key));
    if (!value)
        rig_fail("no string \"%s\" in %s", key, json_dumps(object, 0));
    return value;
}

int64_t member_number(const json_t *object, const char *key) {
    if (!json_is_integer(json_object_get(object, key)))
        rig_fail("no number \"%s\" in %s", key, json_dumps(object, 0));
    return json_integer_value(json_object_get(object, key));
}

json_t *element_with(const json_t *array, const char *key, const char *value) {
    for (size_t i = 0; i < json_array_size(array); i++)
        if (strcmp(member_text(json_array_get(array, i), key), value) == 0)
            return json_array_get(array, i);
    return NULL;
}
