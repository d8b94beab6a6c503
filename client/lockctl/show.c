/* `lockctl show`: one lock's holders and queue. */
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/claims.h"
#include "client/lockctl/report/format.h"
#include "client/lockctl/report/json.h"

#include <inttypes.h>
#include <stdlib.h>

static bool add_member(void *lock, const struct lockd_row *row) {
    const char *group = row_is(row, "state", "waiting") ? "waiters" : "holders";
    if (row->last)
        json_object_set_new(lock, "trouble", text_to_json(row_text(row, "trouble")));
    else
        json_array_append_new(json_object_get(lock, group), row_to_json(row));
    return true;
}

static int show_json(const struct question *question) {
    json_t *lock = allocated(json_pack("{s:o,s:[],s:[]}", "name",
                                       text_to_json(question->request.args.names[0]), "holders", "waiters"));
    int code = question_ask(question, add_member, lock);
    if (code == EXIT_SUCCESS)
        print_json(lock, true, "\n");
    else
        json_decref(lock);
    return code;
}

struct show_report {
    const char *name;
    struct table table;
};

static bool add_line(void *context, const struct lockd_row *row) {
    struct show_report *report = context;
    if (!row->last) {
        claims_of_one_add(&report->table, row);
        return true;
    }
    if (row_number(row, "kept"))
        print_line("%s: %" PRIu64 " holding, %" PRIu64 " kept for a minimum hold, %" PRIu64 " waiting",
                   report->name, row_number(row, "holders"), row_number(row, "kept"),
                   row_number(row, "waiters"));
    else if (report->table.count)
        print_line("%s: %" PRIu64 " holding, %" PRIu64 " waiting", report->name, row_number(row, "holders"),
                   row_number(row, "waiters"));
    else if (*row_text(row, "trouble"))
        print_line("%s has no holder on record", report->name);
    else
        print_line("%s is free", report->name);
    if (*row_text(row, "trouble"))
        print_line("This may be incomplete: %s", row_text(row, "trouble"));
    return true;
}

int command_show(int argc, char **argv) {
    static const struct option options[] = {ASK_OPTION_JSON, CLI_COMMON_OPTIONS};
    struct question question = question_read(VERB_SHOW, argc, argv, options);
    if (question.json)
        return show_json(&question);
    struct show_report report = {question.request.args.names[0], claims_of_one()};
    int code = question_ask(&question, add_line, &report);
    table_flush(&report.table, stdout);
    return code;
}
