/* Writes one line of the protocol into the caller's buffer, with no printf and no allocation.
 *
 * Each call adds a word, after a space if one is due. A line that does not fit is not cut short:
 * line_end() reports it. */
#ifndef LOCKD_PROTO_LINE_H
#define LOCKD_PROTO_LINE_H

#include "proto/terms.h"

#include <stdbool.h>

/* Room for the longest line with its LF. */
enum { LINE_BUFFER_SIZE = LINE_SIZE_MAX + 1 };

struct line {
    char *text;
    size_t length, size;
    bool overflowed;
};

/* Starts with "@TAG" unless `tag` is NULL or "", and then `word`: a verb, "OK", "ROW", "* LOST"... */
struct line line_begin(char *buffer, size_t size, const char *tag, const char *word);
/* Adds the LF, but no NUL. Returns the length, or 0 if the line did not fit. */
size_t line_end(struct line *line);

/* A word as it is. */
void line_word(struct line *line, const char *word);
/* A name on its own, escaped so that it cannot be taken for an option. */
void line_name(struct line *line, const char *name);
/* key=value, escaped. */
void line_text(struct line *line, const char *key, const char *value);
void line_number(struct line *line, const char *key, uint64_t value);
/* key=1,2,3 */
void line_numbers(struct line *line, const char *key, const uint64_t *values, size_t count);
/* key=N for a field such as valid_ms: rounded down, and 0 if negative. */
void line_ms(struct line *line, const char *key, usec duration);
/* key=Nms for an option such as wait=: rounded up. */
void line_duration(struct line *line, const char *key, usec duration);
/* Text for people that ends the line: spaces stay, and unsafe bytes are escaped. */
void line_sentence(struct line *line, const char *sentence);

#endif
