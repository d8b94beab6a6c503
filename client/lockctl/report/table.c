/* Aligned columns for people. */
#include "client/lockctl/report/table.h"

#include "client/lockctl/report/format.h"
#include "proto/text.h"

#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

/* One very long name must not push every other row off the screen: it sticks out instead. */
enum { COLUMN_WIDTH_MAX = 48, GAP = 2 };

struct table_row {
    size_t order;
    char cells[]; /* one after the other, each ended by NUL */
};

/* How many bytes of UTF-8 `text` fit in `room` columns of a terminal, and how many columns they take. */
static size_t text_fit(const char *text, size_t room, size_t *width) {
    static locale_t utf8;
    if (!utf8)
        utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    locale_t before = uselocale(utf8);
    size_t size = 0;
    for (*width = 0; text[size];) {
        wchar_t character = 0;
        int length = (unsigned char)text[size] < 0x80 ? 0 : mbtowc(&character, text + size, MB_CUR_MAX);
        int columns = length > 0 ? wcwidth(character) : 1;
        size_t step = columns < 0 ? 1 : (size_t)columns;
        if (*width + step > room)
            break;
        *width += step;
        size += length > 0 ? (size_t)length : 1;
    }
    uselocale(before);
    return size;
}

void table_add(struct table *table, const char *const *cells) {
    size_t size = 0;
    for (size_t i = 0; table->columns[i].title; i++)
        size += TEXT_ESCAPED_SIZE(strlen(cells[i]));
    struct table_row *row = allocated(malloc(sizeof *row + size));
    size_t used = 0, widest = table->line_width ? table->line_width / 3 : COLUMN_WIDTH_MAX;
    for (size_t i = 0; table->columns[i].title; i++) {
        const char *cell = text_printable(row->cells + used, size - used, cells[i]);
        used += strlen(cell) + 1;
        size_t width;
        text_fit(cell, widest, &width);
        if (width > table->widths[i])
            table->widths[i] = width;
    }
    if (table->count == table->capacity) {
        table->capacity = 2 * table->capacity + 16;
        table->rows = allocated(reallocarray(table->rows, table->capacity, sizeof(struct table_row *)));
    }
    row->order = table->count;
    table->rows[table->count++] = allocated(realloc(row, sizeof *row + used));
}

static int row_compare(const void *left, const void *right) {
    const struct table_row *a = *(struct table_row *const *)left, *b = *(struct table_row *const *)right;
    int order = strcmp(a->cells, b->cells);
    return order ? order : (a->order > b->order) - (a->order < b->order);
}

void table_sort(struct table *table) {
    if (table->count)
        qsort(table->rows, table->count, sizeof(struct table_row *), row_compare);
}

/* Prints the titles if `cells` is NULL. Spaces are written only when text follows them. */
static void row_print(const struct table *table, const char *cells, FILE *out) {
    size_t limit = table->line_width ? table->line_width : (size_t)-1, printed = 0, start = 0;
    for (size_t i = 0; table->columns[i].title && start < limit; i++) {
        const struct column *column = &table->columns[i];
        const char *cell = cells ? cells : column->title;
        if (cells)
            cells += strlen(cells) + 1;
        if (column->optional && !table->widths[i])
            continue;
        const char *blank = column->blank ? column->blank : "-";
        if (!*cell)
            cell = blank;
        size_t full = MAX(table->widths[i], MAX(strlen(column->title), strlen(blank)));
        size_t room = limit - start, width;
        if (table->line_width && column[1].title && full < room)
            room = full;
        size_t size = text_fit(cell, room, &width);
        bool cut = cell[size] != '\0';
        if (cut)
            size = text_fit(cell, room - 1, &width);
        width += cut;
        size_t spare = full > width ? full - width : 0;
        size_t at = column->right && start + full <= limit ? start + spare : start;
        fprintf(out, "%*s%.*s%s", (int)(at - printed), "", (int)size, cell, cut ? "+" : "");
        printed = at + width;
        start += width + spare + GAP;
    }
    fputc('\n', out);
}

void table_clear(struct table *table) {
    for (size_t i = 0; i < table->count; i++)
        free(table->rows[i]);
    free(table->rows);
    *table = (struct table){.columns = table->columns, .line_width = table->line_width};
}

void table_flush(struct table *table, FILE *out) {
    if (table->count)
        row_print(table, NULL, out);
    for (size_t i = 0; i < table->count; i++)
        row_print(table, table->rows[i]->cells, out);
    table_clear(table);
}
