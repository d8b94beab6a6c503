/* Statuses, and each thread's latest error. */
#include "client/lib/status.h"

#include "client/lib/state.h"
#include "proto/text.h"
#include "proto/words.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

static_assert(LOCKD_UNAVAILABLE - LOCKD_BUSY == ERROR_UNAVAILABLE && ERROR_UNAVAILABLE + 1 == ERROR_CODES,
              "the statuses after LOCKD_BUSY are the protocol's error codes");

static _Thread_local char sentence[512], reason[REASON_SIZE];

const char *lockd_error(void) {
    return sentence;
}

const char *lockd_reason(void) {
    return reason;
}

const char *lockd_status_name(enum lockd_status status) {
    static const char *const own[] = {
        [LOCKD_OK] = "ok",           [LOCKD_BUSY] = "busy",     [LOCKD_DISCONNECTED] = "disconnected",
        [LOCKD_TIMEOUT] = "timeout", [LOCKD_SYSTEM] = "system",
    };
    if ((size_t)status >= sizeof own / sizeof *own)
        return "unknown";
    return own[status] ? own[status] : error_word((enum error_code)(status - LOCKD_BUSY));
}

enum lockd_status status_from_error(enum error_code error) {
    return (enum lockd_status)(LOCKD_BUSY + error);
}

enum lockd_status status_fail(enum lockd_status status, const char *format, ...) {
    char raw[sizeof sentence];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof raw, format, arguments);
    va_end(arguments);
    text_printable(sentence, sizeof sentence, raw);
    *reason = '\0';
    return status;
}

void status_set_reason(const char *word) {
    text_printable(reason, sizeof reason, word);
}
