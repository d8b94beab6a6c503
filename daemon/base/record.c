/* Records of tagged fields. */
#include "daemon/base/record.h"

#define TIME_MAX (UINT64_C(1) << 56)

char *record_put_bytes(char *at, unsigned tag, const char *bytes, size_t size) {
    at = record_put_head(at, tag, size < RECORD_LONG ? size : RECORD_LONG);
    if (size >= RECORD_LONG) {
        uint32_t long_size = htole32((uint32_t)size);
        memcpy(at, &long_size, sizeof long_size);
        at += sizeof long_size;
    }
    memcpy(at, bytes, size);
    return at + size;
}

/* Moves past so many bytes and returns them, or returns NULL. */
static const char *take(struct record_bytes *from, size_t size) {
    if (from->size < size)
        return NULL;
    from->size -= size;
    from->bytes += size;
    return from->bytes - size;
}

static uint64_t little_endian(const char *bytes, size_t size) {
    uint64_t number = 0;
    memcpy(&number, bytes, size);
    return le64toh(number);
}

void record_parse(struct record *record, struct record_bytes from, bool *bad) {
    const char *taken = take(&from, 1);
    record->kind = taken ? (unsigned char)*taken : 0;
    record->bad = bad;
    record->present = 0;
    while (taken && from.size && (taken = take(&from, sizeof(uint16_t)))) {
        uint64_t head = little_endian(taken, sizeof(uint16_t)), size = head & RECORD_LONG;
        if (size == RECORD_LONG && (taken = take(&from, sizeof(uint32_t))))
            size = little_endian(taken, sizeof(uint32_t));
        if (taken && (taken = take(&from, size))) {
            record->present |= UINT64_C(1) << (head >> RECORD_SIZE_BITS);
            record->fields[head >> RECORD_SIZE_BITS] = (struct record_bytes){taken, size};
        }
    }
    *bad |= !taken;
}

static bool has(const struct record *record, unsigned tag) {
    return record->present >> tag & 1;
}

uint64_t record_number(const struct record *record, unsigned tag, uint64_t max) {
    if (!has(record, tag))
        return 0;
    struct record_bytes field = record->fields[tag];
    if (field.size <= sizeof(uint64_t) && little_endian(field.bytes, field.size) <= max)
        return little_endian(field.bytes, field.size);
    *record->bad = true;
    return 0;
}

usec record_time(const struct record *record, unsigned tag) {
    return (usec)record_number(record, tag, TIME_MAX);
}

usec record_deadline(const struct record *record, unsigned tag) {
    usec time = record_time(record, tag);
    return time ? time : NEVER;
}

struct record_bytes record_texts(const struct record *record, unsigned tag) {
    struct record_bytes field = has(record, tag) ? record->fields[tag] : (struct record_bytes){"", 1};
    if (field.size && !field.bytes[field.size - 1])
        return field;
    *record->bad = true;
    return (struct record_bytes){"", 1};
}

const char *record_text(const struct record *record, unsigned tag, size_t length_max) {
    struct record_bytes field = record_texts(record, tag);
    if (field.size - 1 <= length_max)
        return field.bytes;
    *record->bad = true;
    return "";
}
