/* `lockctl run`: getting the lock, and telling a person why that takes time. */
#include "client/lockctl/run.h"

#include "client/lib/clock.h"
#include "client/lockctl/report/format.h"
#include "proto/line.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

enum { SHOW_TIMEOUT_MS = 1000, STATUS_TIMEOUT_MS = 5000, GRACE_RETRY_MS = 100, HOLDERS_SHOWN_MAX = 3 };
/* A daemon sees the end of a grace period a little late. */
#define GRACE_SLACK (2 * SEC)
/* A grant older than this may have been made while this process was stopped. */
#define GRANT_FRESH (100 * MSEC)

static enum lockd_status lock_ask(struct lockd *lockd, struct job *job, usec wait) {
    return lockd_lock(lockd, job->names[0], wait == NEVER ? LOCKD_FOREVER : wait / MSEC, &job->lock,
                      &job->grant);
}

static bool grace_read(void *context, const struct lockd_row *row) {
    if (row->last)
        *(usec *)context = (usec)row_number(row, "grace_ms") * MSEC;
    return true;
}

static bool grace_refused(enum lockd_status status) {
    return status == LOCKD_UNAVAILABLE && strstr(lockd_error(), "grace");
}

/* Never joins the queue, or it would go on to wait for a holder that has reclaimed the lock. */
static enum lockd_status lock_try_through_grace(struct lockd *lockd, struct job *job, bool talkative) {
    enum lockd_status status = lock_ask(lockd, job, 0);
    if (!grace_refused(status))
        return status;
    if (talkative)
        cli_say("waiting: %s", lockd_error());
    usec grace = 0;
    lockd_request(lockd, "STATUS", STATUS_TIMEOUT_MS, grace_read, &grace);
    usec end = boot_now() + grace + GRACE_SLACK;
    do {
        poll(NULL, 0, GRACE_RETRY_MS);
        status = lock_ask(lockd, job, 0);
    } while (grace_refused(status) && boot_now() < end);
    return status;
}

static bool holder_print(void *context, const struct lockd_row *row) {
    int *shown = context;
    if (row->last || !row_is(row, "state", "holding"))
        return true;
    const char *note = row_text(row, "note");
    cli_say("waiting for %s, held for %s by %s on %s (%s, pid %s)%s%s", row_text(row, "name"),
            row_duration(row, "held_ms").text, row_text(row, "user"), row_text(row, "host"),
            row_text(row, "command"), row_text(row, "pid"), *note ? ": " : "", note);
    return ++*shown < HOLDERS_SHOWN_MAX;
}

static void holders_print(struct lockd *lockd, const struct job *job) {
    int shown = 0;
    enum lockd_status status = LOCKD_OK;
    for (const char *const *name = job->names; *name && shown < HOLDERS_SHOWN_MAX && status == LOCKD_OK;
         name++) {
        char text[LINE_BUFFER_SIZE];
        struct line line = line_begin(text, sizeof text, NULL, "SHOW");
        line_name(&line, *name);
        text[line_end(&line)] = '\0';
        status = lockd_request(lockd, text, SHOW_TIMEOUT_MS, holder_print, &shown);
    }
    if (!shown)
        cli_say("waiting for %s", job->names[0]);
}

static enum lockd_status lock_wait_aloud(struct lockd *lockd, struct job *job) {
    usec start = boot_now();
    enum lockd_status status = lock_ask(lockd, job, 0);
    if (status == LOCKD_BUSY)
        holders_print(lockd, job);
    else if (status == LOCKD_UNAVAILABLE || status == LOCKD_TIMEOUT)
        cli_say("waiting: %s", lockd_error());
    else
        return status;
    usec spent = boot_now() - start;
    return lock_ask(lockd, job, job->wait == NEVER ? NEVER : job->wait > spent ? job->wait - spent : 0);
}

bool job_acquire(struct lockd *lockd, struct job *job, int *code) {
    usec start = boot_now();
    bool talkative = job->verbose || isatty(STDERR_FILENO);
    const char *nested = job_nested_name(job);
    enum lockd_status status = nested || !job->wait ? lock_try_through_grace(lockd, job, talkative)
                               : talkative          ? lock_wait_aloud(lockd, job)
                                                    : lock_ask(lockd, job, job->wait);
    usec took = boot_now() - start;
    if (status == LOCKD_OK && took > GRANT_FRESH)
        status = lockd_check(lockd, job->names[0], &job->lock, &job->grant);

    if (status == LOCKD_OK) {
        if (job->verbose)
            cli_say("got %s after %.3fs, with token %" PRIu64, job->names[0], (double)took / SEC,
                    job->grant.token);
    } else if (status != LOCKD_BUSY) {
        *code = cli_fail(status);
    } else if (nested) {
        cli_say("%s is already held by the lockctl run that started this one: waiting would never end",
                nested);
        *code = EX_USAGE;
    } else {
        if (job->verbose)
            cli_say("%s is busy", job->names[0]);
        *code = job->busy_code;
    }
    return status == LOCKD_OK;
}
