/* `lockctl deadlocks`: cycles of waiters, and the breaks that would end them. */
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/claims.h"
#include "client/lockctl/report/format.h"
#include "client/lockctl/report/json.h"
#include "client/lockctl/report/table.h"
#include "proto/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct deadlock_report {
    json_t *deadlocks; /* each with the arrays `holders`, `waiters` and `breaks` */
    bool json, incomplete;
    struct table table; /* of the latest deadlock */
};

/* As a shell takes it, and safe to show. */
static void name_quote(FILE *out, const char *name) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.,/:@%+-";
    const char *unsafe = name;
    while (text_safe_length(unsafe))
        unsafe += text_safe_length(unsafe);
    const char *quote = name[strspn(name, plain)] ? "'" : "";
    fprintf(out, "%s%s%s", *name == '-' ? "-- " : "", *unsafe ? "$" : "", quote);
    for (size_t length; *name; name += length ? length : 1) {
        length = text_safe_length(name);
        if (!length || (*unsafe && strchr("'\\", *name)))
            fprintf(out, "\\x%02x", (unsigned char)*name);
        else if (*name == '\'')
            fputs("'\\''", out);
        else
            fwrite(name, 1, length, out);
    }
    fputs(quote, out);
}

static json_t *break_command(const struct lockd_row *row) {
    char *text;
    size_t size;
    FILE *out = allocated(open_memstream(&text, &size));
    fprintf(out, "lockctl break --token %" PRIu64 " ", row_number(row, "token"));
    name_quote(out, row_text(row, "name"));
    fclose(out);
    json_t *command = text_to_json(text);
    free(text);
    return command;
}

static void latest_print(struct deadlock_report *report) {
    size_t count = json_array_size(report->deadlocks);
    if (report->json || !count)
        return;
    printf("%sDeadlock %zu:\n", count > 1 ? "\n" : "", count);
    table_flush(&report->table, stdout);
    const json_t *breaks = json_object_get(json_array_get(report->deadlocks, count - 1), "breaks");
    for (size_t i = 0; i < json_array_size(breaks); i++)
        printf("%-11s%s\n", i ? "" : "To end it:", json_string_value(json_array_get(breaks, i)));
}

static void line_add(struct table *table, const struct lockd_row *row, bool waiting) {
    struct phrase mode = row_mode(row), age = row_duration(row, waiting ? "waited_ms" : "held_ms");
    table_add(table,
              (const char *const[]){row_text(row, "task"), row_text(row, "state"), row_text(row, "name"),
                                    mode.text, age.text, CLIENT_CELLS(row), row_text(row, "note")});
}

static bool on_row(void *context, const struct lockd_row *row) {
    struct deadlock_report *report = context;
    if (row->last) {
        latest_print(report);
        report->incomplete = *row_text(row, "trouble");
        if (report->incomplete)
            cli_say("a deadlock may have been missed, since not every daemon was heard: %s",
                    row_text(row, "trouble"));
        return true;
    }
    if (!json_array_size(report->deadlocks) ||
        row_number(row, "deadlock") > json_array_size(report->deadlocks)) {
        latest_print(report);
        json_array_append_new(report->deadlocks,
                              allocated(json_pack("{s:[],s:[],s:[]}", "holders", "waiters", "breaks")));
    }
    json_t *deadlock = json_array_get(report->deadlocks, json_array_size(report->deadlocks) - 1);
    bool waiting = row_is(row, "state", "waiting");
    if (row_number(row, "break"))
        json_array_append_new(json_object_get(deadlock, "breaks"), break_command(row));
    if (report->json)
        json_array_append_new(json_object_get(deadlock, waiting ? "waiters" : "holders"), row_to_json(row));
    else
        line_add(&report->table, row, waiting);
    return true;
}

int command_deadlocks(int argc, char **argv) {
    static const struct option options[] = {ASK_OPTION_JSON, CLI_COMMON_OPTIONS};
    static const struct column columns[] = {
        {.title = "TASK", .right = true},
        {.title = "STATE"},
        {.title = "NAME"},
        {.title = "MODE"},
        {.title = "FOR", .right = true},
        CLIENT_COLUMNS,
        {.title = "NOTE", .optional = true},
        {0},
    };
    struct question question = question_read(VERB_DEADLOCKS, argc, argv, options);
    struct deadlock_report report = {allocated(json_array()), question.json, .table.columns = columns};
    int code = question_ask(&question, on_row, &report);
    bool found = json_array_size(report.deadlocks);
    if (code == EXIT_SUCCESS && question.json)
        print_json(json_incref(report.deadlocks), true, "\n");
    else if (code == EXIT_SUCCESS && !found && !report.incomplete)
        puts("No deadlock.");
    json_decref(report.deadlocks);
    table_clear(&report.table);
    if (code != EXIT_SUCCESS)
        return code;
    return found ? EXIT_FAILURE : report.incomplete ? EX_UNAVAILABLE : EXIT_SUCCESS;
}
