/* `lockctl ping`: a check that the daemon is alive, which does not depend on Redis. */
#include "client/lockctl/commands.h"
#include "client/lockctl/report/ask.h"

int command_ping(int argc, char **argv) {
    static const struct option options[] = {CLI_COMMON_OPTIONS};
    struct question question = question_read(VERB_PING, argc, argv, options);
    return question_ask(&question, NULL, NULL);
}
