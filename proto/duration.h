/* Durations and whole numbers, spelt the same on the wire, in flags and in the config file. */
#ifndef LOCKD_PROTO_DURATION_H
#define LOCKD_PROTO_DURATION_H

#include "proto/terms.h"

#include <stdbool.h>

/* Tokens stay below 2^53, so that JSON and JavaScript keep them whole. */
#define TOKEN_MAX ((UINT64_C(1) << 53) - 1)
/* Ends a sentence such as "wait= needs ...". */
#define DURATION_HINT "a duration such as 250ms, 1.5s, 5m, 2h or 1d, of ten years at most"

/* Reads "250ms", "1.5s", "5m", "2h", "1d" or bare seconds, up to DURATION_MAX. Rounds up to the
 * millisecond, so that only zero reads as zero. */
bool duration_parse(const char *text, usec *duration);

/* Reads decimal digits and nothing else, up to `max`. */
bool number_parse(const char *text, uint64_t max, uint64_t *number);

enum { NUMBER_DIGITS_MAX = 20 };
/* Writes decimal digits that stop just before `end`, and returns the first. */
static inline char *number_write(char *end, uint64_t number) {
    do
        *--end = (char)('0' + number % 10);
    while (number /= 10);
    return end;
}

#endif
