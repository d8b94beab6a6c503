/* `lockctl upgrade`: has the daemon run the installed binary and reread its config. */
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/format.h"

static bool on_row(void *context, const struct lockd_row *row) {
    (void)context;
    if (row->last)
        print_line("Now running lockd %s, after a pause of %s. Connections kept: %s",
                   row_text(row, "version"), row_duration(row, "pause_ms").text,
                   row_text(row, "connections"));
    return true;
}

int command_upgrade(int argc, char **argv) {
    static const struct option options[] = {CLI_COMMON_OPTIONS};
    struct question question = question_read(VERB_UPGRADE, argc, argv, options);
    return question_ask(&question, on_row, NULL);
}
