/* `lockctl break`: tells a lock's holders to stop. */
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/claims.h"
#include "client/lockctl/report/format.h"

struct break_report {
    const struct request_line *request;
    struct table table;
};

static bool add_line(void *context, const struct lockd_row *row) {
    struct break_report *report = context;
    const char *name = report->request->args.names[0];
    if (!row->last) {
        claims_of_one_add(&report->table, row);
        return true;
    }
    table_flush(&report->table, stdout);
    if (row_number(row, "kept"))
        print_line("Ended the minimum hold on %s.", name);
    if (row_number(row, "kept") && !row_number(row, "holders"))
        return true;
    if (report->request->now)
        print_line("Freed %s. Whoever held it was told to stop, but may still be at work.", name);
    else if (!row_number(row, "free_ms"))
        print_line("Told whoever holds %s to stop. They have let go.", name);
    else
        print_line("Told whoever holds %s to stop. It stays taken until they let go, or for about %s.", name,
                   row_duration(row, "free_ms").text);
    return true;
}

int command_break(int argc, char **argv) {
    static const struct option options[] = {{"now", no_argument, NULL, ASK_NOW},
                                            {"token", required_argument, NULL, ASK_TOKEN},
                                            CLI_COMMON_OPTIONS};
    struct question question = question_read(VERB_BREAK, argc, argv, options);
    struct break_report report = {&question.request, claims_of_one()};
    int code = question_ask(&question, add_line, &report);
    table_clear(&report.table);
    return code;
}
