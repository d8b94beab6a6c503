/* Records of tagged fields, in which the daemon saves its state.
 *
 * A record is a byte for its kind, and then fields: 16 bits for a tag and a size, and that many bytes. A
 * number is little-endian, and a text ends in NUL. A field that is absent is 0 or "", and a reader passes
 * over tags that it does not know, so fields can be added without a new format. */
#ifndef LOCKD_BASE_RECORD_H
#define LOCKD_BASE_RECORD_H

#include "proto/terms.h"

#include <endian.h>
#include <stdbool.h>
#include <string.h>

enum {
    RECORD_TAGS = 64,
    RECORD_SIZE_BITS = 10,
    RECORD_LONG = (1 << RECORD_SIZE_BITS) - 1, /* as a size: the true one follows, in 32 bits */
    RECORD_FIELD_ROOM = 10,                    /* what a writer needs for a field, besides its text */
};

struct record_bytes {
    const char *bytes;
    size_t size;
};

/* The writers return where the next field goes. They are inline because every grant writes a record. */

static inline char *record_put_head(char *at, unsigned tag, size_t size) {
    uint16_t head = htole16((uint16_t)(tag << RECORD_SIZE_BITS | size));
    memcpy(at, &head, sizeof head);
    return at + sizeof head;
}

static inline char *record_put(char *at, unsigned tag, uint64_t number) {
    if (!number)
        return at;
    size_t size = sizeof number - (size_t)__builtin_clzll(number) / 8;
    uint64_t bytes = htole64(number);
    at = record_put_head(at, tag, size);
    memcpy(at, &bytes, sizeof bytes);
    return at + size;
}

/* A moment, or NEVER. */
static inline char *record_put_deadline(char *at, unsigned tag, usec time) {
    return record_put(at, tag, time == NEVER ? 0 : time > 0 ? (uint64_t)time : 1);
}

/* `size` counts the NUL at the end; there may be others before it. */
char *record_put_bytes(char *at, unsigned tag, const char *bytes, size_t size);

static inline char *record_put_text(char *at, unsigned tag, const char *text) {
    return *text ? record_put_bytes(at, tag, text, strlen(text) + 1) : at;
}

/* A record that has been split into its fields. One that is out of range sets `*bad`, and reads as absent. */
struct record {
    unsigned kind;
    bool *bad;
    uint64_t present;
    struct record_bytes fields[RECORD_TAGS];
};

void record_parse(struct record *record, struct record_bytes from, bool *bad);
uint64_t record_number(const struct record *record, unsigned tag, uint64_t max);
/* Small enough that adding a few cannot overflow. */
usec record_time(const struct record *record, unsigned tag);
usec record_deadline(const struct record *record, unsigned tag);
/* These point into the record. */
struct record_bytes record_texts(const struct record *record, unsigned tag);
const char *record_text(const struct record *record, unsigned tag, size_t length_max);

#endif
