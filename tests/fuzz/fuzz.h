/* The fuzz targets. Each aborts if its parser breaks a rule, and returns 0 as libFuzzer asks. */
#ifndef LOCKD_TESTS_FUZZ_H
#define LOCKD_TESTS_FUZZ_H

#include "daemon/base/memory.h"
#include "proto/text.h"

#include <stdint.h>

typedef int fuzz_target(const uint8_t *data, size_t size);
fuzz_target fuzz_request, fuzz_reply, fuzz_config, fuzz_state, fuzz_journal;

/* With a NUL added and no room to spare, so that ASan sees an overrun. */
static inline char *fuzz_copy(const void *data, size_t size) {
    return memcpy(memory_new(size + 1), data, size);
}

static inline bool fuzz_is_printable(const char *text) {
    while (text_safe_length(text))
        text += text_safe_length(text);
    return !*text;
}

#endif
