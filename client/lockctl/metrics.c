/* `lockctl metrics`: Prometheus text. */
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"
#include "client/lockctl/report/format.h"

static bool on_row(void *context, const struct lockd_row *row) {
    (void)context;
    if (!row->last)
        print_line("%s", row_text(row, "text"));
    return true;
}

int command_metrics(int argc, char **argv) {
    static const struct option options[] = {CLI_COMMON_OPTIONS};
    struct question question = question_read(VERB_METRICS, argc, argv, options);
    return question_ask(&question, on_row, NULL);
}
