/* The variables that a job sees.
 *
 * LOCKD_HELD has a word PID:HASH for each name that an enclosing run holds. A process that has outlived such
 * a run still has the word, so it counts only while that run's guardian is an ancestor.
 *
 * LOCKD_JOBS has the ids of the enclosing runs, which clients pass on so that deadlocks through them are
 * found. */
#include "client/lockctl/run/environment.h"

#include "client/lib/table.h"
#include "client/lockctl/run/ipc.h"
#include "client/lockctl/run/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Innermost first, so that it is the outermost that are left out if there is no room. */
static bool jobs_export(const struct job *job) {
    const char *outer = getenv("LOCKD_JOBS");
    char ids[JOB_SIZE_MAX + 1];
    snprintf(ids, sizeof ids, "%s%s%s", job->id, outer && *outer ? "," : "", outer ? outer : "");
    return setenv("LOCKD_JOBS", ids, 1) == 0;
}

bool environment_export(const struct job *job) {
    char token[24], tokens[NAMES_MAX * sizeof token], *held;
    size_t length = 0, held_size;
    FILE *stream = setenv("LOCKD_NAME", job->names[0], 1) == 0 ? open_memstream(&held, &held_size) : NULL;
    if (!stream)
        return false;
    const char *inherited = getenv("LOCKD_HELD");
    fputs(inherited ? inherited : "", stream);
    for (size_t i = 0; job->names[i]; i++) {
        fprintf(stream, "%d:%" PRIx64 " ", getpid(), entry_hash(job->names[i], ""));
        length +=
            (size_t)snprintf(tokens + length, sizeof token, "%s%" PRIu64, i ? "," : "", job->grant.tokens[i]);
    }
    snprintf(token, sizeof token, "%" PRIu64, job->grant.token);
    bool set = fclose(stream) == 0 && setenv("LOCKD_HELD", held, 1) == 0 &&
               setenv("LOCKD_TOKEN", token, 1) == 0 && setenv("LOCKD_TOKENS", tokens, 1) == 0 &&
               jobs_export(job);
    free(held);
    return set;
}

pid_t environment_guardian(const char *name) {
    char *rest = getenv("LOCKD_HELD");
    while (rest && *rest) {
        pid_t guardian = (pid_t)strtol(rest, &rest, 10);
        if (*rest != ':')
            break;
        if (strtoull(rest + 1, &rest, 16) == entry_hash(name, "") && process_is_ancestor(guardian) &&
            process_is_named(guardian, GUARDIAN_NAME))
            return guardian;
    }
    return 0;
}

const char *environment_held_name(const struct job *job) {
    const char *const *name = job->names;
    while (*name && !environment_guardian(*name))
        name++;
    return *name;
}
