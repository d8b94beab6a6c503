/* Allocation that cannot fail. Limits bound what clients can make the daemon hold; if memory runs out
 * all the same it aborts, which its leases are built to survive. */
#ifndef LOCKD_BASE_MEMORY_H
#define LOCKD_BASE_MEMORY_H

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CONTAINER_OF(pointer, type, member) ((type *)(void *)((char *)(pointer)-offsetof(type, member)))
#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Aborts if the allocation has failed. */
static inline void *must(void *allocated) {
    if (!allocated)
        abort();
    return allocated;
}

/* Zeroed. */
static inline void *memory_new(size_t size) {
    return must(calloc(1, size));
}

static inline void *memory_copy(const void *from, size_t size) {
    return memcpy(must(malloc(size)), from, size);
}

__attribute__((format(printf, 1, 2))) static inline char *memory_format(const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return must(length < 0 ? NULL : text);
}

#endif
