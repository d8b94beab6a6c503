/* The words for modes, losses, errors and reasons. Each parser takes any letter case. */
#ifndef LOCKD_PROTO_WORDS_H
#define LOCKD_PROTO_WORDS_H

#include "proto/terms.h"

#include <stdbool.h>

const char *mode_word(enum mode mode);
const char *loss_word(enum loss loss);
/* "" for ERROR_NONE. */
const char *error_word(enum error_code error);

/* "" for REASON_NONE. */
const char *reason_word(enum reason reason);

bool mode_parse(const char *word, enum mode *mode);
bool loss_parse(const char *word, enum loss *loss);
bool error_parse(const char *word, enum error_code *error);

#endif
