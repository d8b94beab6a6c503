/* A compact binary record. Numbers take seven bits a byte, the lowest first; a set top bit means more. */
#include "daemon/base/tape.h"

#include "daemon/base/memory.h"

#define TIME_MAX (INT64_C(1) << 56)

bool tape_require(struct tape *tape, bool condition) {
    tape->failed = tape->failed || !condition;
    return !tape->failed;
}

static char *reserve(struct tape *tape, size_t count) {
    if (count > tape->size - tape->position) {
        tape->size = 2 * (tape->size + count);
        tape->written = must(realloc(tape->written, tape->size));
    }
    return tape->written + tape->position;
}

static void number_write(struct tape *tape, uint64_t number) {
    char *start = reserve(tape, 10);
    char *at = start;
    for (; number >= 0x80; number >>= 7)
        *at++ = (char)(number | 0x80);
    *at++ = (char)number;
    tape->position += (size_t)(at - start);
}

static uint64_t number_read(struct tape *tape) {
    uint64_t number = 0;
    for (unsigned shift = 0; tape_require(tape, tape->position < tape->size); shift += 7) {
        uint64_t byte = (unsigned char)tape->source[tape->position++];
        tape_require(tape, shift < 63 || byte <= 1);
        number |= (byte & 0x7F) << shift;
        if (byte < 0x80)
            break;
    }
    return number;
}

uint64_t tape_number(struct tape *tape, uint64_t number, uint64_t max) {
    if (tape->source)
        number = number_read(tape);
    else
        number_write(tape, number);
    return tape_require(tape, number <= max) || !tape->source ? number : 0;
}

/* 0 is NEVER; odd numbers are times from 0 up, and even ones those below. */
usec tape_deadline(struct tape *tape, usec time) {
    uint64_t code = time < 0 ? 2 * -(uint64_t)time : 2 * (uint64_t)time + 1;
    code = tape_number(tape, time == NEVER ? 0 : code, 2 * TIME_MAX);
    if (!tape->source)
        return time;
    if (!code)
        return tape->failed ? 0 : NEVER;
    return code % 2 ? (usec)(code / 2) : -(usec)(code / 2);
}

usec tape_time(struct tape *tape, usec time) {
    time = tape_deadline(tape, time);
    return tape_require(tape, time != NEVER) || !tape->source ? time : 0;
}

const char *tape_bytes(struct tape *tape, const char *bytes, size_t *count) {
    TAPE_NUMBER(tape, *count, SIZE_MAX);
    if (!tape->source) {
        if (*count)
            memcpy(reserve(tape, *count), bytes, *count);
    } else {
        if (!tape_require(tape, *count <= tape->size - tape->position))
            *count = 0;
        bytes = tape->source + tape->position;
    }
    tape->position += *count;
    return bytes;
}

const char *tape_text(struct tape *tape, const char *text, size_t length_max) {
    size_t size = tape->source ? 0 : strlen(text) + 1;
    text = tape_bytes(tape, text, &size);
    return tape_require(tape, size && size - 1 <= length_max && strnlen(text, size) == size - 1) ? text : "";
}

void tape_chars(struct tape *tape, char *chars, size_t size) {
    const char *text = tape_text(tape, chars, size - 1);
    if (tape->source)
        memcpy(chars, text, strlen(text) + 1);
}

bool tape_more(struct tape *tape, bool more) {
    return tape_number(tape, more, 1);
}
