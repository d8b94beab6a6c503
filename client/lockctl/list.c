/* `lockctl list`: the held locks. */
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/claims.h"
#include "client/lockctl/report/json.h"

#include <stdlib.h>
#include <unistd.h>

/* Streams. If the listing fails half-way the array stays open, so that no script takes it for the whole. */
static bool print_element(void *context, const struct lockd_row *row) {
    bool *begun = context;
    if (row->last) {
        fputs(*begun ? "\n]\n" : "[]\n", stdout);
        return true;
    }
    fputs(*begun ? ",\n" : "[\n", stdout);
    print_json(row_to_json(row), false, "");
    *begun = true;
    return true;
}

static bool add_line(void *table, const struct lockd_row *row) {
    if (!row->last)
        claims_of_many_add(table, row);
    return true;
}

int command_list(int argc, char **argv) {
    static const struct option options[] = {ASK_OPTION_JSON, ASK_OPTION_LOCAL, CLI_COMMON_OPTIONS};
    struct question question = question_read(VERB_LIST, argc, argv, options);
    if (question.json)
        return question_ask(&question, print_element, &(bool){false});

    struct table table = claims_of_many();
    int code = question_ask(&question, add_line, &table);
    if (code == EXIT_SUCCESS && !table.count && isatty(STDOUT_FILENO))
        puts(*question.request.args.names[0] ? "No lock with that prefix is held." : "No lock is held.");
    table_sort(&table);
    table_flush(&table, stdout);
    return code;
}
