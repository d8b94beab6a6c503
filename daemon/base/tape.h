/* A compact binary record, in which an upgrade passes the daemon's state on.
 *
 * The same calls write and read, so that a list of fields is spelt once: each takes the value to write, and
 * returns the value written or read. A value out of range fails the tape in either direction, and from
 * then on every read gives zero. */
#ifndef LOCKD_BASE_TAPE_H
#define LOCKD_BASE_TAPE_H

#include "proto/terms.h"

#include <stdbool.h>

/* Zeroed, it is ready for writing; free() its `written`. */
struct tape {
    const char *source; /* set for reading */
    char *written;
    size_t size, position;
    bool failed;
};

#define TAPE_NUMBER(tape, field, max) ((field) = tape_number(tape, field, max))
#define TAPE_FLAG(tape, field) TAPE_NUMBER(tape, field, 1)
#define TAPE_TIME(tape, field) ((field) = tape_time(tape, field))
#define TAPE_DEADLINE(tape, field) ((field) = tape_deadline(tape, field))

uint64_t tape_number(struct tape *tape, uint64_t number, uint64_t max);
/* A moment or a duration, far enough from the limits of `usec` for any sum. */
usec tape_time(struct tape *tape, usec time);
/* The same, or NEVER. */
usec tape_deadline(struct tape *tape, usec time);
/* What is read points into the source. */
const char *tape_bytes(struct tape *tape, const char *bytes, size_t *count);
const char *tape_text(struct tape *tape, const char *text, size_t length_max);
/* For a text that is kept in an array of `size` bytes. */
void tape_chars(struct tape *tape, char *chars, size_t size);
/* Goes before each item of a list with true, and after the last with false. */
bool tape_more(struct tape *tape, bool more);
/* Fails the tape unless the condition holds. Returns whether the tape is still good. */
bool tape_require(struct tape *tape, bool condition);

#endif
