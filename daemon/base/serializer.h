/* Writes and reads the compact binary form in which an upgrade passes the daemon's state on.
 *
 * The same calls do both, so that a list of fields is spelt once: each takes the value to write, and returns
 * the value written or read. A value out of range sets `failed` in either direction, and from then on every
 * read gives zero. */
#ifndef LOCKD_BASE_SERIALIZER_H
#define LOCKD_BASE_SERIALIZER_H

#include "proto/terms.h"
#include "util/buffer.h"

/* Zeroed, it writes; call buffer_free() on `written` afterwards. With `source` and `size` set, it reads. */
struct serializer {
    struct buffer written;
    const char *source;
    size_t size, position; /* of `source` */
    bool failed;
};

#define SERIALIZE_NUMBER(serializer, field, max) ((field) = serialize_number(serializer, field, max))
#define SERIALIZE_FLAG(serializer, field) SERIALIZE_NUMBER(serializer, field, 1)
#define SERIALIZE_TIME(serializer, field) ((field) = serialize_time(serializer, field))

uint64_t serialize_number(struct serializer *serializer, uint64_t number, uint64_t max);
/* A moment or a duration, small enough that adding a few cannot overflow. */
usec serialize_time(struct serializer *serializer, usec time);
/* The same, or NEVER. */
usec serialize_deadline(struct serializer *serializer, usec time);
/* When reading, these two return a pointer into `source`. */
const char *serialize_bytes(struct serializer *serializer, const char *bytes, size_t *count);
const char *serialize_text(struct serializer *serializer, const char *text, size_t length_max);
/* For a text that is kept in an array of `size` bytes. */
void serialize_chars(struct serializer *serializer, char *chars, size_t size);
/* Goes before each item of a list with true, and after the last with false. */
bool serialize_more(struct serializer *serializer, bool more);
/* Sets `failed` unless the condition holds. True if nothing has failed yet. */
bool serializer_require(struct serializer *serializer, bool condition);

#endif
