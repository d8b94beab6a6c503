/* Users' text: checking it, undoing its %XX escapes, and making it safe to show. */
#ifndef LOCKD_PROTO_TEXT_H
#define LOCKD_PROTO_TEXT_H

#include <stdbool.h>
#include <stddef.h>

/* Room for any escaped or printable form of `length` bytes, with its NUL. */
#define TEXT_ESCAPED_SIZE(length) (3 * (length) + 1)

/* Strict: no overlong forms, no surrogates, nothing above U+10FFFF. */
bool text_is_utf8(const char *text);

/* The length in bytes of the character that `text` starts with, or 0 if it is not safe to show:
 * a control character (NUL and C1 too), a line separator, a change of direction, or not UTF-8. */
size_t text_safe_length(const char *text);

/* Decodes %XX in place. False, leaving rubbish, if an escape is malformed or is %00. */
bool text_unescape(char *text);

/* Copies `text` for a terminal or a log, with each unsafe byte as %XX. Spaces and % stay as they are.
 * Cuts between characters to fit `size`, which is at least 1. Returns `out`. */
char *text_printable(char *out, size_t size, const char *text);

/* Writes the three bytes of one escape. */
void text_escape_byte(char *out, char byte);

/* Ends the next word of `*rest` with a NUL and steps past it. Spaces and tabs part words.
 * NULL if none is left. */
char *text_next_word(char **rest);

/* The length of `word` if `text` starts with it in any ASCII letter case, else 0. Unlike
 * strncasecmp(), it does not depend on the locale of a program that links the library. */
size_t text_starts_with(const char *text, const char *word);
/* The same for the whole of `text`. */
bool text_is(const char *text, const char *word);

#endif
