/* Durations and whole numbers, read in integers so that no digit is lost. */
#include "proto/duration.h"

#include <string.h>

static const struct {
    const char *suffix;
    uint64_t ms;
} units[] = {{"", 1000}, {"ms", 1}, {"s", 1000}, {"m", 60000}, {"h", 3600000}, {"d", 86400000}};

static size_t digits_count(const char *text) {
    return strspn(text, "0123456789");
}

static bool digits_read(const char *digits, size_t count, uint64_t max, uint64_t *number) {
    uint64_t value = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t digit = (uint64_t)(digits[i] - '0');
        if (digit > max || value > (max - digit) / 10)
            return false;
        value = value * 10 + digit;
    }
    *number = value;
    return true;
}

bool number_parse(const char *text, uint64_t max, uint64_t *number) {
    size_t count = digits_count(text);
    return count && !text[count] && digits_read(text, count, max, number);
}

/* Long multiplication of 0.DIGITS by the unit, from the last digit, rounded up. */
static uint64_t fraction_ms(const char *digits, size_t count, uint64_t unit_ms) {
    uint64_t carry = 0;
    bool inexact = false;
    while (count--) {
        uint64_t product = (uint64_t)(digits[count] - '0') * unit_ms + carry;
        inexact = inexact || product % 10;
        carry = product / 10;
    }
    return carry + inexact;
}

bool duration_parse(const char *text, usec *duration) {
    const uint64_t max_ms = DURATION_MAX / MSEC;
    size_t whole_count = digits_count(text);
    const char *fraction = text + whole_count + (text[whole_count] == '.');
    size_t fraction_count = digits_count(fraction);
    if (whole_count + fraction_count == 0)
        return false;
    for (size_t i = 0; i < sizeof units / sizeof *units; i++) {
        if (strcmp(fraction + fraction_count, units[i].suffix) != 0)
            continue;
        uint64_t whole;
        if (!digits_read(text, whole_count, max_ms / units[i].ms, &whole))
            return false;
        uint64_t ms = whole * units[i].ms + fraction_ms(fraction, fraction_count, units[i].ms);
        if (ms > max_ms)
            return false;
        *duration = (usec)ms * MSEC;
        return true;
    }
    return false;
}
