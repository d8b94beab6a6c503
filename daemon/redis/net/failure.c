/* Why Redis cannot be used: a sentence for people, and a kind for code to branch on. */
#include "daemon/redis/net/failure.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

void failure_set(struct failure *failure, enum failure_kind kind, const char *format, ...) {
    assert(kind != FAILURE_NONE);
    failure->kind = kind;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(failure->text, sizeof failure->text, format, arguments);
    va_end(arguments);
}

void failure_clear(struct failure *failure) {
    failure->kind = FAILURE_NONE;
    *failure->text = 0;
}
