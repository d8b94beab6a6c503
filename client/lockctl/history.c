/* `lockctl history`: past holds on all hosts, oldest first. */
#include "client/lib/clock.h"
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/claims.h"
#include "client/lockctl/report/format.h"
#include "client/lockctl/report/json.h"
#include "client/lockctl/report/table.h"

#include <stdlib.h>
#include <unistd.h>

struct past_hold {
    uint64_t started_ms, token;
    struct lockd_row *row;
};

struct history {
    int64_t since_ms; /* Unix time; holds that ended before it are left out */
    struct past_hold *holds;
    size_t count, capacity;
};

static bool on_row(void *context, const struct lockd_row *row) {
    struct history *history = context;
    uint64_t started_ms = row_number(row, "started_ms");
    if (row->last || (int64_t)(started_ms + row_number(row, "held_ms")) < history->since_ms)
        return true;
    if (history->count == history->capacity) {
        history->capacity = 2 * history->capacity + 64;
        history->holds = allocated(reallocarray(history->holds, history->capacity, sizeof *history->holds));
    }
    history->holds[history->count++] =
        (struct past_hold){started_ms, row_number(row, "token"), row_copy(row)};
    return true;
}

static int by_start(const void *left, const void *right) {
    const struct past_hold *a = left, *b = right;
    if (a->started_ms != b->started_ms)
        return a->started_ms < b->started_ms ? -1 : 1;
    return (a->token > b->token) - (a->token < b->token);
}

static void json_print(const struct history *history) {
    for (size_t i = 0; i < history->count; i++) {
        fputs(i ? ",\n" : "[\n", stdout);
        print_json(row_to_json(history->holds[i].row), false, "");
    }
    fputs(history->count ? "\n]\n" : "[]\n", stdout);
}

static void line_add(struct table *table, const struct past_hold *hold) {
    const struct lockd_row *row = hold->row;
    struct phrase mode = row_mode(row), held = row_duration(row, "held_ms");
    char started[32] = "", breaker[1024] = "";
    struct tm local;
    if (localtime_r(&(time_t){(time_t)(hold->started_ms / 1000)}, &local))
        strftime(started, sizeof started, "%F %T", &local);
    if (*row_text(row, "broken_by"))
        snprintf(breaker, sizeof breaker, "%s@%s", row_text(row, "broken_by"), row_text(row, "broken_from"));
    table_add(table, (const char *const[]){started, held.text, row_text(row, "name"),
                                           row_is(row, "mode", "exclusive") ? "" : mode.text,
                                           row_text(row, "outcome"), row_text(row, "exit"), breaker,
                                           CLIENT_CELLS(row), row_text(row, "note")});
}

static void table_print(const struct history *history) {
    static const struct column columns[] = {
        {.title = "STARTED"},
        {.title = "HELD", .right = true},
        {.title = "NAME"},
        {.title = "MODE", .blank = "exclusive", .optional = true},
        {.title = "OUTCOME"},
        {.title = "EXIT", .right = true, .optional = true},
        {.title = "BROKEN BY", .optional = true},
        CLIENT_COLUMNS,
        {.title = "NOTE", .optional = true},
        {0},
    };
    struct table table = {.columns = columns};
    for (size_t i = 0; i < history->count; i++)
        line_add(&table, &history->holds[i]);
    table_flush(&table, stdout);
    if (!history->count && isatty(STDOUT_FILENO))
        puts("No such hold is on record. The history has jobs, losses, and holds of a second or more.");
}

int command_history(int argc, char **argv) {
    static const struct option options[] = {
        ASK_OPTION_JSON, {"since", required_argument, NULL, 's'}, CLI_COMMON_OPTIONS};
    struct question question = {0};
    struct history history = {0};
    request_init(&question.request, VERB_HISTORY);
    for (int option; (option = cli_option(argc, argv, "", options)) != -1;) {
        if (option == ASK_JSON)
            question.json = true;
        else
            history.since_ms = (clock_read(CLOCK_REALTIME) - cli_duration("--since", optarg)) / MSEC;
    }
    question_read_subject(&question, argc, argv);
    int code = question_ask(&question, on_row, &history);
    if (history.count)
        qsort(history.holds, history.count, sizeof *history.holds, by_start);
    if (code == EXIT_SUCCESS)
        (question.json ? json_print : table_print)(&history);
    while (history.count)
        free(history.holds[--history.count].row);
    free(history.holds);
    return code;
}
