/* The benchmark's output, and the statistics behind it. */
#include "tests/bench/report.h"

#include "daemon/base/memory.h"
#include "tests/support/rig.h"
#include "tests/support/shared_memory.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static struct {
    const char *heading; /* NULL once printed */
    const struct column *columns;
} table;

/* In memory that forked processes share. */
static struct { atomic_int targets, met, failures; } * score;

__attribute__((constructor)) static void share_score(void) {
    score = shared_memory(sizeof *score);
}

void samples_add(struct samples *samples, double value) {
    if (samples->count == samples->capacity) {
        samples->capacity = samples->capacity * 2 + 1024;
        samples->values = must(reallocarray(samples->values, samples->capacity, sizeof value));
    }
    samples->values[samples->count++] = value;
    samples->sorted = false;
}

static int compare_values(const void *left, const void *right) {
    double difference = *(const double *)left - *(const double *)right;
    return difference < 0 ? -1 : difference > 0;
}

double samples_quantile(struct samples *samples, double share) {
    if (!samples->count)
        rig_fail("nothing was measured; try longer runs");
    if (!samples->sorted)
        qsort(samples->values, samples->count, sizeof(double), compare_values);
    samples->sorted = true;
    return samples->values[(size_t)(share * (double)(samples->count - 1) + 0.5)];
}

double samples_take_median(struct samples *samples) {
    double median = samples_quantile(samples, 0.5);
    samples_free(samples);
    return median;
}

void samples_free(struct samples *samples) {
    free(samples->values);
    *samples = (struct samples){0};
}

void progress(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (isatty(STDERR_FILENO))
        fprintf(stderr, "\033[K%s\r", text_from(format, arguments));
    va_end(arguments);
}

void report_line(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    progress("%s", "");
    puts(text_from(format, arguments));
    fflush(stdout);
    va_end(arguments);
}

void report_table(const char *heading, const struct column *columns) {
    table.heading = heading;
    table.columns = columns;
}

/* printf counts bytes, and so would misalign "µ" and "×". */
static const char *with_cell(const char *line, const struct column *column, const char *cell) {
    int width = abs(column->width);
    for (const char *byte = cell; *byte; byte++)
        width += (*byte & 0xC0) == 0x80;
    return text("%s %*s |", line, column->width < 0 ? -width : width, cell);
}

static void print_head(void) {
    const char *titles = "|", *rules = "|";
    for (const struct column *column = table.columns; column->title; column++) {
        char *rule = memset(rig_alloc((size_t)abs(column->width) + 1), '-', (size_t)abs(column->width));
        if (column->width > 0)
            rule[column->width - 1] = ':';
        titles = with_cell(titles, column, column->title);
        rules = with_cell(rules, column, rule);
    }
    report_line("\n### %s\n\n%s\n%s", table.heading, titles, rules);
    table.heading = NULL;
}

void report_row(const char *const *cells) {
    if (table.heading)
        print_head();
    const char *line = "|";
    for (const struct column *column = table.columns; column->title; column++)
        line = with_cell(line, column, *cells++);
    report_line("%s", line);
}

void report_divert(const char *path) {
    if (!freopen(path, "w", stdout))
        rig_fail("cannot write %s", path);
    table.heading = NULL;
}

void report_collect(const char *path) {
    char *rest;
    for (char *line = strtok_r(file_read(path), "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (table.heading)
            print_head();
        report_line("%s", line);
    }
}

static const char *describe_target(bool met, const char *relation, double target, const char *unit) {
    score->targets++;
    score->met += met;
    return text("%s %g%s %s", relation, target, unit, met ? "met" : "MISSED");
}

const char *target_at_least(double value, double target, const char *unit) {
    return describe_target(value >= target, "≥", target, unit);
}

const char *target_at_most(double value, double target, const char *unit) {
    return describe_target(value <= target, "≤", target, unit);
}

const char *target_failed(void) {
    score->targets++;
    score->failures++;
    return "FAILED";
}

bool report_summary(void) {
    if (score->targets)
        report_line("\n%d of %d targets met.", score->met, score->targets);
    return !score->failures;
}
