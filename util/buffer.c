/* A queue of bytes that grows as needed. */
#include "util/buffer.h"

#include <stdlib.h>
#include <string.h>

enum { SIZE_MIN = 512 };

char *buffer_reserve(struct buffer *buffer, size_t count) {
    size_t needed = buffer->length + count;
    if (buffer->block && buffer->start + needed <= buffer->size)
        return buffer->block + buffer->start + buffer->length;
    /* Moving no more than has been dropped keeps the cost of each byte constant. */
    if (!buffer->block || needed > buffer->size || buffer->length > buffer->start) {
        size_t size = buffer->size ? 2 * buffer->size : SIZE_MIN;
        while (size < needed)
            size *= 2;
        char *block = realloc(buffer->block, size);
        if (!block)
            return NULL;
        buffer->block = block;
        buffer->size = size;
    }
    if (buffer->start)
        memmove(buffer->block, buffer->block + buffer->start, buffer->length);
    buffer->start = 0;
    return buffer->block + buffer->length;
}

bool buffer_add(struct buffer *buffer, const char *bytes, size_t count) {
    if (!count)
        return true;
    char *room = buffer_reserve(buffer, count);
    if (!room)
        return false;
    memcpy(room, bytes, count);
    buffer->length += count;
    return true;
}

void buffer_drop(struct buffer *buffer, size_t count) {
    buffer->length -= count;
    buffer->start = buffer->length ? buffer->start + count : 0;
}

void buffer_free(struct buffer *buffer) {
    free(buffer->block);
    *buffer = (struct buffer){0};
}
