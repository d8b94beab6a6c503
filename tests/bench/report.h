/* The benchmark's output: Markdown that is also aligned for a terminal, and the statistics behind it. */
#ifndef LOCKD_BENCH_REPORT_H
#define LOCKD_BENCH_REPORT_H

#include <stdbool.h>
#include <stddef.h>

struct samples {
    double *values;
    size_t count, capacity;
    bool sorted;
};

void samples_add(struct samples *samples, double value);
/* 0.5 gives the median, and 1 the maximum. */
double samples_quantile(struct samples *samples, double share);
/* Also frees them. */
double samples_take_median(struct samples *samples);
void samples_free(struct samples *samples);

/* Shown on a terminal until the next output. */
void progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
void report_line(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* A negative width aligns to the left. The last column has no title. */
struct column {
    const char *title;
    int width;
};

/* Begins a table, which is printed only if it gets a row. */
void report_table(const char *heading, const struct column *columns);
void report_row(const char *const *cells);
/* A forked process sends its rows to a file, from which its parent adds them to the table. */
void report_divert(const char *path);
void report_collect(const char *path);

/* These describe a target and whether the value meets it, and count that for the summary. */
const char *target_at_least(double value, double target, const char *unit);
const char *target_at_most(double value, double target, const char *unit);
/* Stands in for the targets of a measurement that broke off. */
const char *target_failed(void);
/* Returns false if a measurement broke off. */
bool report_summary(void);

#endif
