/* Reads what the daemon sends: replies, rows and notices. */
#ifndef LOCKD_PROTO_REPLY_H
#define LOCKD_PROTO_REPLY_H

#include "proto/terms.h"

#include <stdbool.h>

enum { REPLY_FIELDS_MAX = 64 };

enum reply_kind {
    REPLY_OK,
    REPLY_BUSY,
    REPLY_ERROR,
    REPLY_ROW,    /* more of the same reply follows */
    REPLY_LOST,   /* the notice `* LOST name ...` */
    REPLY_NOTICE, /* any other notice: skip it */
};

struct reply_field {
    const char *key, *value; /* the value is decoded */
};

/* Strings point into the line; an absent one is "". */
struct reply {
    enum reply_kind kind;
    const char *tag;       /* without the @ */
    enum error_code error; /* a code from a later version reads as ERROR_UNAVAILABLE */
    const char *reason;    /* the word of an error's reason= */
    const char *message;   /* the error's sentence */
    const char *name;      /* of the lost lock, decoded */
    struct reply_field fields[REPLY_FIELDS_MAX];
    size_t field_count;
};

/* Parses in place a line that ends in NUL where its LF was. False if it is not of this protocol.
 * Words that are not well-formed fields are skipped, as a later version may add such. */
bool reply_parse(char *line, struct reply *reply);

/* The same for a run of fields alone, which sets nothing else in `reply`. */
void reply_parse_fields(char *text, struct reply *reply);

/* NULL if there is no such field. */
const char *reply_text(const struct reply *reply, const char *key);
/* False if the field is absent or not a whole number. */
bool reply_number(const struct reply *reply, const char *key, uint64_t *number);
/* Reads a field such as valid_ms. False if it is absent or above DURATION_MAX. */
bool reply_ms(const struct reply *reply, const char *key, usec *duration);
/* Reads token=, and returns how many it lists: 0 if it is absent or malformed, or lists more than `max`. */
size_t reply_tokens(const struct reply *reply, uint64_t *tokens, size_t max);

#endif
