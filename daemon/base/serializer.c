/* Writes and reads a compact binary form. Numbers are LEB128: seven bits a byte, the lowest first. */
#include "daemon/base/serializer.h"

#include "daemon/base/memory.h"

#define TIME_MAX (INT64_C(1) << 56)
enum { NUMBER_SIZE_MAX = 10 };

bool serializer_require(struct serializer *serializer, bool condition) {
    serializer->failed = serializer->failed || !condition;
    return !serializer->failed;
}

static void number_write(struct serializer *serializer, uint64_t number) {
    char *start = must(buffer_reserve(&serializer->written, NUMBER_SIZE_MAX));
    char *at = start;
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    serializer->written.length += (size_t)(at - start);
}

static uint64_t number_read(struct serializer *serializer) {
    uint64_t number = 0;
    for (unsigned shift = 0; serializer_require(serializer, serializer->position < serializer->size);
         shift += 7) {
        uint64_t byte = (unsigned char)serializer->source[serializer->position++];
        serializer_require(serializer, shift < 63 || byte <= 1);
        number |= (byte & 0x7F) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

uint64_t serialize_number(struct serializer *serializer, uint64_t number, uint64_t max) {
    if (serializer->source)
        number = number_read(serializer);
    else
        number_write(serializer, number);
    return serializer_require(serializer, number <= max) || !serializer->source ? number : 0;
}

/* 0 is NEVER; odd numbers are times from 0 up, and even ones those below. */
usec serialize_deadline(struct serializer *serializer, usec time) {
    uint64_t code = time < 0 ? 2 * -(uint64_t)time : 2 * (uint64_t)time + 1;
    code = serialize_number(serializer, time == NEVER ? 0 : code, 2 * TIME_MAX);
    if (!serializer->source)
        return time;
    if (!code)
        return serializer->failed ? 0 : NEVER;
    return code % 2 ? (usec)(code / 2) : -(usec)(code / 2);
}

usec serialize_time(struct serializer *serializer, usec time) {
    time = serialize_deadline(serializer, time);
    return serializer_require(serializer, time != NEVER) || !serializer->source ? time : 0;
}

const char *serialize_bytes(struct serializer *serializer, const char *bytes, size_t *count) {
    SERIALIZE_NUMBER(serializer, *count, SIZE_MAX);
    if (!serializer->source) {
        if (!buffer_add(&serializer->written, bytes, *count))
            abort();
        return bytes;
    }
    if (!serializer_require(serializer, *count <= serializer->size - serializer->position))
        *count = 0;
    bytes = serializer->source + serializer->position;
    serializer->position += *count;
    return bytes;
}

const char *serialize_text(struct serializer *serializer, const char *text, size_t length_max) {
    size_t size = serializer->source ? 0 : strlen(text) + 1;
    text = serialize_bytes(serializer, text, &size);
    return serializer_require(serializer, size && size - 1 <= length_max && strnlen(text, size) == size - 1)
               ? text
               : "";
}

void serialize_chars(struct serializer *serializer, char *chars, size_t size) {
    const char *text = serialize_text(serializer, chars, size - 1);
    if (serializer->source)
        memcpy(chars, text, strlen(text) + 1);
}

bool serialize_more(struct serializer *serializer, bool more) {
    return serialize_number(serializer, more, 1);
}
