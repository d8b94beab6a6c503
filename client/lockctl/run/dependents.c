/* The guardian's side of `lockctl held`. */
#include "client/lockctl/run/dependents.h"

#include "client/lib/table.h"
#include "client/lockctl/run/ipc.h"
#include "client/lockctl/run/process.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

int dependents_name_hash(const char *name) {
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

void dependents_answer(struct dependents *dependents, const struct job *job, pid_t asker, int name_hash) {
    bool held = false;
    for (const char *const *name = job->names; *name; name++)
        held = held || dependents_name_hash(*name) == name_hash;
    /* The guardian is itself the parent of the job and of orphans. */
    pid_t script = process_parent(asker);
    if (held && script != getpid())
        held = script > 0 && dependents_add(dependents, script);
    if (asker > 0)
        sigqueue(asker, SIGNAL_HELD, (union sigval){.sival_int = held});
}
