/* `lockctl ping`: a check that the daemon is alive, which does not depend on Redis. */
#include "client/lockctl/lockctl.h"

#include <stdlib.h>

enum { PING_TIMEOUT_MS = 5000 };

int command_ping(int argc, char **argv) {
    static const struct option options[] = {CLI_COMMON_OPTIONS};
    cli_option(argc, argv, "", options);
    if (optind < argc)
        cli_usage_error("unexpected argument '%s'", argv[optind]);
    enum lockd_status status = lockd_request(cli_connect(), "PING", PING_TIMEOUT_MS, NULL, NULL);
    return status == LOCKD_OK ? EXIT_SUCCESS : cli_fail(status);
}
