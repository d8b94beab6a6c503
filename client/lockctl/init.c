/* `lockctl init`: declares that this is a first use, which ends the wait for other hosts. */
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/format.h"

static bool on_row(void *context, const struct lockd_row *row) {
    (void)context;
    if (row->last)
        print_line("%s", row_number(row, "ended") ? "Ended the wait of the first use."
                                                  : "Nothing to do: no first use is being waited out.");
    return true;
}

int command_init(int argc, char **argv) {
    static const struct option options[] = {CLI_COMMON_OPTIONS};
    struct question question = question_read(VERB_INIT, argc, argv, options);
    return question_ask(&question, on_row, NULL);
}
