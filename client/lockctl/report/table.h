/* Aligned columns for people. Users' text is made safe for a terminal on its way in. */
#ifndef LOCKD_REPORT_TABLE_H
#define LOCKD_REPORT_TABLE_H

#include <stdbool.h>
#include <stdio.h>

enum { COLUMNS_MAX = 16 };

struct column {
    const char *title; /* NULL ends a list of columns */
    const char *blank; /* shown for an empty cell, if not "-" */
    bool right;        /* aligned to the right */
    bool optional;     /* left out if all its cells are empty */
};

struct table {
    const struct column *columns;
    size_t line_width; /* if not 0, long cells and lines are cut to fit */
    size_t widths[COLUMNS_MAX];
    struct table_row **rows;
    size_t count, capacity;
};

/* One cell for each column. */
void table_add(struct table *table, const char *const *cells);
/* By the first column. Equal rows keep their order. */
void table_sort(struct table *table);
void table_clear(struct table *table);
/* Prints the titles and the rows, if there are any rows, and empties the table. */
void table_flush(struct table *table, FILE *out);

#endif
