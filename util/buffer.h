/* A queue of bytes that grows as needed: added at the end, and dropped from the start. */
#ifndef LOCKD_UTIL_BUFFER_H
#define LOCKD_UTIL_BUFFER_H

#include <stdbool.h>
#include <stddef.h>

/* Zeroed, it is empty and has no memory. */
struct buffer {
    char *block;
    size_t size, start, length;
};

static inline char *buffer_data(const struct buffer *buffer) {
    return buffer->block ? buffer->block + buffer->start : NULL;
}

/* Room for `count` more bytes; add those that are then written to `length`. NULL if memory is short. */
char *buffer_reserve(struct buffer *buffer, size_t count);
/* False if memory is short. */
bool buffer_add(struct buffer *buffer, const char *bytes, size_t count);
/* Forgets the first `count` bytes, and keeps the memory. */
void buffer_drop(struct buffer *buffer, size_t count);
/* Leaves it zeroed. */
void buffer_free(struct buffer *buffer);

#endif
