/* Writes one line of the protocol into the caller's buffer. */
#include "proto/line.h"

#include "proto/duration.h"
#include "proto/text.h"
#include "proto/verbs.h"

#include <string.h>

static void put(struct line *line, const char *bytes, size_t count) {
    if (count > line->size - line->length) {
        line->overflowed = true;
        return;
    }
    memcpy(line->text + line->length, bytes, count);
    line->length += count;
}

static void put_space(struct line *line) {
    if (line->length)
        put(line, " ", 1);
}

static void put_key(struct line *line, const char *key) {
    line_word(line, key);
    put(line, "=", 1);
}

static void put_number(struct line *line, uint64_t value) {
    char digits[NUMBER_DIGITS_MAX], *end = digits + sizeof digits, *first = number_write(end, value);
    put(line, first, (size_t)(end - first));
}

/* Escapes what is unsafe to show, and the characters in `also`. */
static void put_escaped(struct line *line, const char *text, const char *also) {
    while (*text) {
        const char *special = text + strcspn(text, also);
        const char *end = text;
        for (size_t length; end < special && (length = text_safe_length(end));)
            end += length;
        put(line, text, (size_t)(end - text));
        if (!*end)
            return;
        char escape[3];
        text_escape_byte(escape, *end);
        put(line, escape, sizeof escape);
        text = end + 1;
    }
}

struct line line_begin(char *buffer, size_t size, const char *tag, const char *word) {
    struct line line = {.size = size};
    line.text = buffer;
    if (tag && *tag) {
        put(&line, "@", 1);
        put(&line, tag, strlen(tag));
    }
    line_word(&line, word);
    return line;
}

size_t line_end(struct line *line) {
    put(line, "\n", 1);
    return line->overflowed ? 0 : line->length;
}

void line_word(struct line *line, const char *word) {
    put_space(line);
    put(line, word, strlen(word));
}

void line_name(struct line *line, const char *name) {
    put_space(line);
    put_escaped(line, name, option_find(name) == OPTIONS ? " %" : " %=");
}

void line_text(struct line *line, const char *key, const char *value) {
    put_key(line, key);
    put_escaped(line, value, " %");
}

void line_number(struct line *line, const char *key, uint64_t value) {
    put_key(line, key);
    put_number(line, value);
}

void line_numbers(struct line *line, const char *key, const uint64_t *values, size_t count) {
    put_key(line, key);
    for (size_t i = 0; i < count; i++) {
        if (i)
            put(line, ",", 1);
        put_number(line, values[i]);
    }
}

void line_ms(struct line *line, const char *key, usec duration) {
    line_number(line, key, duration > 0 ? (uint64_t)(duration / MSEC) : 0);
}

void line_duration(struct line *line, const char *key, usec duration) {
    line_number(line, key, duration > 0 ? (uint64_t)((duration - 1) / MSEC) + 1 : 0);
    put(line, "ms", 2);
}

void line_sentence(struct line *line, const char *sentence) {
    put_space(line);
    put_escaped(line, sentence, "");
}
