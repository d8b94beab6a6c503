/* Rows as JSON, for scripts. */
#include "client/lockctl/report/json.h"

#include "client/lockctl/report/format.h"
#include "proto/duration.h"
#include "proto/text.h"

#include <stdlib.h>
#include <string.h>

static const char *const number_keys[] = {"pid",         "token", "limit",    "count", "holders", "waiters",
                                          "connections", "exit",  "deadlock", "task",  NULL};
static const char *const boolean_keys[] = {"lost", "ready", "self", "break", NULL};

static bool key_is_among(const char *key, const char *const *keys) {
    while (*keys && strcmp(*keys, key) != 0)
        keys++;
    return *keys;
}

json_t *text_to_json(const char *text) {
    if (text_is_utf8(text))
        return allocated(json_string(text));
    char printable[TEXT_ESCAPED_SIZE(NAME_SIZE_MAX)];
    return allocated(json_string(text_printable(printable, sizeof printable, text)));
}

static json_t *field_to_json(const struct lockd_field *field) {
    const char *suffix = strrchr(field->key, '_');
    uint64_t number;
    if (key_is_among(field->key, boolean_keys))
        return json_boolean(strcmp(field->value, "1") == 0);
    if (((suffix && strcmp(suffix, "_ms") == 0) || key_is_among(field->key, number_keys)) &&
        number_parse(field->value, INT64_MAX, &number))
        return allocated(json_integer((json_int_t)number));
    return text_to_json(field->value);
}

json_t *row_to_json(const struct lockd_row *row) {
    json_t *object = allocated(json_object());
    for (size_t i = 0; i < row->field_count; i++)
        json_object_set_new(object, row->fields[i].key, field_to_json(&row->fields[i]));
    return object;
}

void print_json(json_t *value, bool indented, const char *after) {
    char *text = allocated(json_dumps(value, JSON_ENSURE_ASCII | (indented ? JSON_INDENT(2) : JSON_COMPACT)));
    /* DEL is the one control character that jansson leaves bare. */
    for (char *rest = text; rest;) {
        fputs(strsep(&rest, "\x7f"), stdout);
        fputs(rest ? "\\u007F" : after, stdout);
    }
    free(text);
    json_decref(value);
}
