/* The words for modes, losses, errors and reasons. */
#include "proto/words.h"

#include "proto/text.h"

static const char *const modes[] = {
    [MODE_EXCLUSIVE] = "exclusive",
    [MODE_SHARED] = "shared",
    [MODE_SEMAPHORE] = "semaphore",
};

static const char *const losses[LOSSES] = {
    [LOSS_EXPIRED] = "expired", [LOSS_UNREACHABLE] = "unreachable", [LOSS_TAKEN] = "taken",
    [LOSS_BROKEN] = "broken",   [LOSS_SHUTDOWN] = "shutdown",
};

static const char *const errors[ERROR_CODES] = {
    [ERROR_NONE] = "",
    [ERROR_BAD_REQUEST] = "bad-request",
    [ERROR_TOO_LONG] = "too-long",
    [ERROR_NOT_HELD] = "not-held",
    [ERROR_LOST] = "lost",
    [ERROR_CONFLICT] = "conflict",
    [ERROR_CANCELLED] = "cancelled",
    [ERROR_DENIED] = "denied",
    [ERROR_LIMIT] = "limit",
    [ERROR_UNAVAILABLE] = "unavailable",
};

static const char *const reasons[REASONS] = {
    [REASON_NONE] = "",
    [REASON_REDIS] = "redis",
    [REASON_GRACE] = "grace",
    [REASON_FIRST_USE] = "first-use",
    [REASON_FULL] = "full",
    [REASON_STARTING] = "starting",
    [REASON_SHUTDOWN] = "shutdown",
    [REASON_OTHER] = "other",
};

const char *mode_word(enum mode mode) {
    return modes[mode];
}

const char *loss_word(enum loss loss) {
    return losses[loss];
}

const char *error_word(enum error_code error) {
    return errors[error];
}

const char *reason_word(enum reason reason) {
    return reasons[reason];
}

static int word_find(const char *word, const char *const *words, int count) {
    for (int i = 0; i < count; i++)
        if (text_is(word, words[i]))
            return i;
    return -1;
}

bool mode_parse(const char *word, enum mode *mode) {
    int found = word_find(word, modes, sizeof modes / sizeof *modes);
    if (found >= 0)
        *mode = (enum mode)found;
    return found >= 0;
}

bool loss_parse(const char *word, enum loss *loss) {
    int found = word_find(word, losses, LOSSES);
    if (found >= 0)
        *loss = (enum loss)found;
    return found >= 0;
}

bool error_parse(const char *word, enum error_code *error) {
    int found = word_find(word, errors, ERROR_CODES);
    if (found >= 0)
        *error = (enum error_code)found;
    return found >= 0;
}
