/* A connection's queue of bytes. */
#include "daemon/server/buffer.h"

#include "daemon/base/memory.h"

/* Enough for a few replies, and little enough that every connection can be answered in one turn. */
enum { BLOCK_SIZE = 512 };

static void block_return(struct buffer *buffer, struct buffer_pool *pool) {
    if (buffer->size == BLOCK_SIZE && pool->count < COUNT_OF(pool->spare))
        pool->spare[pool->count++] = buffer->block;
    else
        free(buffer->block);
}

static void buffer_make_room(struct buffer *buffer, struct buffer_pool *pool, size_t needed) {
    /* Moving no more than has been dropped keeps the cost of each byte constant. */
    if (needed <= buffer->size && buffer->length <= buffer->start) {
        memcpy(buffer->block, buffer->block + buffer->start, buffer->length);
        buffer->start = 0;
        return;
    }
    size_t size = buffer->size ? 2 * buffer->size : BLOCK_SIZE;
    while (size < needed)
        size *= 2;
    char *block = size == BLOCK_SIZE && pool->count ? pool->spare[--pool->count] : must(malloc(size));
    if (buffer->length)
        memcpy(block, buffer->block + buffer->start, buffer->length);
    block_return(buffer, pool);
    *buffer = (struct buffer){.block = block, .size = size, .length = buffer->length};
}

void buffer_add(struct buffer *buffer, struct buffer_pool *pool, const char *bytes, size_t count) {
    if (!count)
        return;
    if (buffer->start + buffer->length + count > buffer->size)
        buffer_make_room(buffer, pool, buffer->length + count);
    memcpy(buffer->block + buffer->start + buffer->length, bytes, count);
    buffer->length += count;
}

void buffer_drop(struct buffer *buffer, struct buffer_pool *pool, size_t count) {
    buffer->start += count;
    buffer->length -= count;
    if (buffer->length)
        return;
    block_return(buffer, pool);
    *buffer = (struct buffer){0};
}

void buffer_pool_empty(struct buffer_pool *pool) {
    while (pool->count)
        free(pool->spare[--pool->count]);
}
