/* `lockctl init`: an administrator's word that this is a first use, which ends the wait for other hosts. */
#include "client/lockctl/lockctl.h"
#include "client/lockctl/report/format.h"

#include <stdlib.h>

enum { INIT_TIMEOUT_MS = 30000 };

static bool on_row(void *context, const struct lockd_row *row) {
    (void)context;
    if (row->last)
        print_line("%s", row_number(row, "ended") ? "Ended the wait of the first use."
                                                  : "Nothing to do: no first use is being waited out.");
    return true;
}

int command_init(int argc, char **argv) {
    static const struct option options[] = {CLI_COMMON_OPTIONS};
    cli_option(argc, argv, "", options);
    if (optind < argc)
        cli_usage_error("unexpected argument '%s'", argv[optind]);
    enum lockd_status status = lockd_request(cli_connect(), "INIT", INIT_TIMEOUT_MS, on_row, NULL);
    return status == LOCKD_OK ? EXIT_SUCCESS : cli_fail(status);
}
