/* `lockctl held`: tells a script whether it runs under a lock, and keeps that true until the script ends.
 *
 * The environment cannot tell, since it outlives the run. So the guardian itself is asked, by a signal. */
#include "client/lib/clock.h"
#include "client/lockctl/commands.h"
#include "client/lockctl/lockctl.h"
#include "client/lockctl/run/dependents.h"
#include "client/lockctl/run/environment.h"
#include "client/lockctl/run/ipc.h"
#include "client/lockctl/run/process.h"

#include <stdlib.h>

#define ANSWER_POLL (20 * MSEC)
#define ANSWER_WAIT_MAX (10 * SEC)

static bool guardian_ask(pid_t guardian, const char *name) {
    sigset_t answers;
    sigemptyset(&answers);
    sigaddset(&answers, SIGNAL_HELD);
    sigprocmask(SIG_BLOCK, &answers, NULL);
    if (sigqueue(guardian, SIGNAL_HELD, (union sigval){.sival_int = dependents_name_hash(name)}) < 0)
        return false;
    /* A guardian that is releasing the lock exits without answering. */
    struct timespec pause = timespec_of(ANSWER_POLL);
    usec end = boot_now() + ANSWER_WAIT_MAX;
    for (siginfo_t answer; process_is_ancestor(guardian) && boot_now() < end;)
        if (sigtimedwait(&answers, &answer, &pause) > 0 && answer.si_pid == guardian)
            return answer.si_value.sival_int;
    return false;
}

int command_held(int argc, char **argv) {
    static const struct option options[] = {CLI_COMMON_OPTIONS};
    cli_option(argc, argv, "", options);
    if (argc - optind != 1 || !*argv[optind])
        cli_usage_error("which lock?");
    pid_t guardian = environment_guardian(argv[optind]);
    return guardian && guardian_ask(guardian, argv[optind]) ? EXIT_SUCCESS : EXIT_FAILURE;
}
