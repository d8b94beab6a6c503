/* `lockctl held`: tells a script whether it runs under a lock, and keeps that true until the script ends.
 *
 * The environment cannot tell, since it outlives the run. So the guardian itself is asked, by a signal. */
#include "client/lockctl/held.h"

#include "client/lib/clock.h"
#include "client/lib/table.h"
#include "client/lockctl/origin.h"
#include "client/lockctl/process.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#define ANSWER_POLL (20 * MSEC)
#define ANSWER_WAIT_MAX (10 * SEC)

static int question_about(const char *name) {
    return (int)(entry_hash(name, "") & INT_MAX);
}

bool dependents_remain(struct dependents *dependents) {
    size_t kept = 0;
    for (size_t i = 0; i < dependents->count; i++)
        if (process_is_running(dependents->pids[i]))
            dependents->pids[kept++] = dependents->pids[i];
    dependents->count = kept;
    return kept > 0;
}

static bool dependents_add(struct dependents *dependents, pid_t pid) {
    dependents_remain(dependents);
    for (size_t i = 0; i < dependents->count; i++)
        if (dependents->pids[i] == pid)
            return true;
    pid_t *pids = reallocarray(dependents->pids, dependents->count + 1, sizeof *pids);
    if (!pids)
        return false;
    pids[dependents->count++] = pid;
    dependents->pids = pids;
    return true;
}

void dependents_answer(struct dependents *dependents, const struct job *job, pid_t asker, int question) {
    bool held = false;
    for (const char *const *name = job->names; *name; name++)
        held = held || question_about(*name) == question;
    /* The guardian is itself the parent of the job and of orphans. */
    pid_t script = process_parent(asker);
    if (held && script != getpid())
        held = script > 0 && dependents_add(dependents, script);
    if (asker > 0)
        sigqueue(asker, SIGNAL_HELD, (union sigval){.sival_int = held});
}

static bool guardian_ask(pid_t guardian, const char *name) {
    sigset_t answers;
    sigemptyset(&answers);
    sigaddset(&answers, SIGNAL_HELD);
    sigprocmask(SIG_BLOCK, &answers, NULL);
    if (sigqueue(guardian, SIGNAL_HELD, (union sigval){.sival_int = question_about(name)}) < 0)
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
