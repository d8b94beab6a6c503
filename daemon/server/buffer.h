/* A connection's queue of bytes. An empty one holds no memory, and small blocks are reused. */
#ifndef LOCKD_SERVER_BUFFER_H
#define LOCKD_SERVER_BUFFER_H

#include <stddef.h>

struct buffer {
    char *block;
    size_t size, start, length;
};

struct buffer_pool {
    char *spare[256];
    size_t count;
};

static inline char *buffer_data(const struct buffer *buffer) {
    return buffer->block ? buffer->block + buffer->start : NULL;
}

void buffer_add(struct buffer *buffer, struct buffer_pool *pool, const char *bytes, size_t count);
/* Forgets the first `count` bytes. */
void buffer_drop(struct buffer *buffer, struct buffer_pool *pool, size_t count);
void buffer_pool_empty(struct buffer_pool *pool);

#endif
