/* Rows' fields as text for people. */
#ifndef LOCKD_REPORT_FORMAT_H
#define LOCKD_REPORT_FORMAT_H

#include "client/lockctl/lockctl.h"

/* Returned by value, so that several can stand in one expression. */
struct phrase {
    char text[96];
};

/* "" and 0 if the row has no such field. */
const char *row_text(const struct lockd_row *row, const char *key);
uint64_t row_number(const struct lockd_row *row, const char *key);
bool row_is(const struct lockd_row *row, const char *key, const char *value);
/* Empty for the 0 that stands for "unknown". */
const char *row_nonzero(const struct lockd_row *row, const char *key);
/* One block, for free(). */
struct lockd_row *row_copy(const struct lockd_row *row);

/* A field in milliseconds as "250ms", "4.2s", "5m07s", "2h05m" or "3d04h"; "" if it is absent. */
struct phrase row_duration(const struct lockd_row *row, const char *key);
/* "exclusive", "shared" or "limit=N". */
struct phrase row_mode(const struct lockd_row *row);

/* printf() to stdout with control characters made harmless, and then a newline. */
void print_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Exits if an allocation has failed. */
void *allocated(void *memory) __attribute__((returns_nonnull));

#endif
