/* Rows' fields as text for people. */
#include "client/lockctl/report/format.h"

#include "proto/duration.h"
#include "proto/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const char *row_text(const struct lockd_row *row, const char *key) {
    const char *value = lockd_row_value(row, key);
    return value ? value : "";
}

uint64_t row_number(const struct lockd_row *row, const char *key) {
    uint64_t number;
    return number_parse(row_text(row, key), INT64_MAX, &number) ? number : 0;
}

bool row_is(const struct lockd_row *row, const char *key, const char *value) {
    return strcmp(row_text(row, key), value) == 0;
}

const char *row_nonzero(const struct lockd_row *row, const char *key) {
    return row_number(row, key) ? row_text(row, key) : "";
}

struct lockd_row *row_copy(const struct lockd_row *row) {
    size_t size = sizeof *row + row->field_count * sizeof *row->fields;
    for (size_t i = 0; i < row->field_count; i++)
        size += strlen(row->fields[i].key) + strlen(row->fields[i].value) + 2;
    struct lockd_row *copy = allocated(malloc(size));
    struct lockd_field *fields = (struct lockd_field *)(copy + 1);
    char *text = (char *)(fields + row->field_count);
    for (size_t i = 0; i < row->field_count; i++) {
        fields[i].key = text;
        text = stpcpy(text, row->fields[i].key) + 1;
        fields[i].value = text;
        text = stpcpy(text, row->fields[i].value) + 1;
    }
    *copy = (struct lockd_row){.field_count = row->field_count, .fields = fields};
    return copy;
}

struct phrase row_duration(const struct lockd_row *row, const char *key) {
    struct phrase phrase = {""};
    char *text = phrase.text;
    size_t size = sizeof phrase.text;
    uint64_t ms = row_number(row, key), s = ms / 1000;
    if (!lockd_row_value(row, key))
        return phrase;
    if (s < 1)
        snprintf(text, size, "%" PRIu64 "ms", ms);
    else if (s < 60 && ms % 1000 < 100)
        snprintf(text, size, "%" PRIu64 "s", s);
    else if (s < 60)
        snprintf(text, size, "%" PRIu64 ".%" PRIu64 "s", s, ms % 1000 / 100);
    else if (s < 3600)
        snprintf(text, size, "%" PRIu64 "m%02" PRIu64 "s", s / 60, s % 60);
    else if (s < 86400)
        snprintf(text, size, "%" PRIu64 "h%02" PRIu64 "m", s / 3600, s / 60 % 60);
    else
        snprintf(text, size, "%" PRIu64 "d%02" PRIu64 "h", s / 86400, s / 3600 % 24);
    return phrase;
}

struct phrase row_mode(const struct lockd_row *row) {
    struct phrase phrase;
    if (row_number(row, "limit"))
        snprintf(phrase.text, sizeof phrase.text, "limit=%" PRIu64, row_number(row, "limit"));
    else
        snprintf(phrase.text, sizeof phrase.text, "%s", row_text(row, "mode"));
    return phrase;
}

void print_line(const char *format, ...) {
    char raw[4096], printable[TEXT_ESCAPED_SIZE(sizeof raw)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    puts(text_printable(printable, sizeof printable, raw));
}

void *allocated(void *memory) {
    if (!memory) {
        cli_say("out of memory");
        exit(EX_OSERR);
    }
    return memory;
}
