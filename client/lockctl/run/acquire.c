/* Getting the lock, and telling a person why that takes time. */
#include "client/lockctl/run/acquire.h"

#include "client/lib/clock.h"
#include "client/lib/private.h"
#include "client/lockctl/lockctl.h"
#include "client/lockctl/report/format.h"
#include "client/lockctl/run/environment.h"
#include "proto/line.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

enum { SHOW_TIMEOUT_MS = 1000, STATUS_TIMEOUT_MS = 5000, RETRY_MS = 100, HOLDERS_SHOWN_MAX = 3 };
enum { DESCRIPTION_SIZE = 1024 };
/* Long enough for a daemon to restart. */
#define CONNECT_TIMEOUT (2 * SEC)
/* Assumed if STATUS fails. */
#define LEASE_DEFAULT (30 * SEC)
/* A daemon sees the end of a grace period a little late. */
#define GRACE_SLACK (2 * SEC)
/* A grant older than this may have been made while this process was stopped. */
#define GRANT_AGE_MAX (100 * MSEC)

static bool job_shows_waiting(const struct job *job) {
    return job->verbose || isatty(STDERR_FILENO);
}

/* Sleeps before another attempt. False, at once, if there is no time for one. */
static bool retry_pause(usec end) {
    usec left = end - boot_now();
    if (left > 0)
        poll(NULL, 0, poll_ms(usec_min(left, RETRY_MS * MSEC)));
    return left > 0;
}

static enum lockd_status daemon_connect(struct lockd **lockd, const struct job *job, usec start) {
    enum lockd_status status = lockd_open(NULL, lockd);
    if (status == LOCKD_DISCONNECTED && job_shows_waiting(job))
        cli_say("waiting: %s", lockd_error());
    usec end = start + (job->wait && job->wait != NEVER ? job->wait : CONNECT_TIMEOUT);
    while (status == LOCKD_DISCONNECTED && retry_pause(end))
        status = lockd_open(NULL, lockd);
    return status;
}

/* Waits in the queue until `end`, which may be past or NEVER. */
static enum lockd_status lock_request(struct lockd *lockd, struct job *job, usec end) {
    usec left = end - boot_now();
    int64_t wait_ms = end == NEVER ? LOCKD_FOREVER : left > 0 ? (left + MSEC - 1) / MSEC : 0;
    return lockd_lock(lockd, job->names[0], wait_ms, &job->lock, &job->grant);
}

struct daemon_times {
    usec lease, grace_left;
};

static bool daemon_times_read(void *context, const struct lockd_row *row) {
    if (row->last)
        *(struct daemon_times *)context = (struct daemon_times){(usec)row_number(row, "lease_ms") * MSEC,
                                                                (usec)row_number(row, "grace_ms") * MSEC};
    return true;
}

static struct daemon_times daemon_times_fetch(struct lockd *lockd) {
    struct daemon_times daemon_times = {.lease = LEASE_DEFAULT};
    lockd_request(lockd, "STATUS", STATUS_TIMEOUT_MS, daemon_times_read, &daemon_times);
    return daemon_times;
}

static enum lockd_status lock_try_until(struct lockd *lockd, struct job *job, usec end) {
    enum lockd_status status = lock_request(lockd, job, 0);
    while (status == LOCKD_UNAVAILABLE && retry_pause(end))
        status = lock_request(lockd, job, 0);
    return status;
}

/* Waits up to a lease for Redis, and then through a grace period. It never joins the queue, or it would go
 * on to wait for a holder. */
static enum lockd_status lock_try_through_outage(struct lockd *lockd, struct job *job) {
    enum lockd_status status = lock_request(lockd, job, 0);
    if (status != LOCKD_UNAVAILABLE)
        return status;
    if (job_shows_waiting(job))
        cli_say("waiting: %s", lockd_error());
    usec start = boot_now(), lease = daemon_times_fetch(lockd).lease;
    status = lock_try_until(lockd, job, start + (lease > GRACE_SLACK ? lease : GRACE_SLACK));
    if (status != LOCKD_UNAVAILABLE)
        return status;
    usec grace_left = daemon_times_fetch(lockd).grace_left;
    return lock_try_until(lockd, job, grace_left ? boot_now() + grace_left + GRACE_SLACK : 0);
}

/* Appends the value between `before` and `after`, or nothing if it is empty. */
static void description_add(char description[DESCRIPTION_SIZE], const char *before, const char *value,
                            const char *after) {
    size_t length = strlen(description);
    if (*value)
        snprintf(description + length, DESCRIPTION_SIZE - length, "%s%s%s", before, value, after);
}

/* Any field may be unknown: the holder's host may not have described it yet, it may be in another container,
 * or it may be Redisson. */
static bool holder_print(void *context, const struct lockd_row *row) {
    int *shown = context;
    if (row->last || !row_is(row, "state", "holding"))
        return true;
    const char *command = row_text(row, "command"), *note = row_text(row, "note");
    const char *pid = row_nonzero(row, "pid");
    char description[DESCRIPTION_SIZE] = "";
    if (row_number(row, "held_ms"))
        description_add(description, " for ", row_duration(row, "held_ms").text, "");
    description_add(description, " by ", row_text(row, "user"), "");
    description_add(description, " on ", row_text(row, "host"), "");
    description_add(description, " (", command, *pid ? "" : ")");
    description_add(description, *command ? ", pid " : " (pid ", pid, ")");
    cli_say("waiting for %s%s%s%s%s", row_text(row, "name"), *description ? ", held" : "", description,
            *note ? ": " : "", note);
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

static enum lockd_status lock_wait_showing_why(struct lockd *lockd, struct job *job, usec end) {
    enum lockd_status status = lock_request(lockd, job, 0);
    if (status == LOCKD_BUSY)
        holders_print(lockd, job);
    else if (status == LOCKD_UNAVAILABLE || status == LOCKD_TIMEOUT)
        cli_say("waiting: %s", lockd_error());
    else
        return status;
    return lock_request(lockd, job, end);
}

static enum lockd_status lock_take(struct lockd *lockd, struct job *job, usec start) {
    usec end = job->wait == NEVER ? NEVER : start + job->wait;
    return job_shows_waiting(job) ? lock_wait_showing_why(lockd, job, end) : lock_request(lockd, job, end);
}

static void job_assign_id(struct lockd *lockd, struct job *job) {
    uint64_t number;
    if (getrandom(&number, sizeof number, GRND_NONBLOCK) != sizeof number)
        number = (uint64_t)boot_now() << 22 ^ (uint64_t)getpid(); /* early in a boot */
    snprintf(job->id, sizeof job->id, "%016" PRIx64, number);
    private_set_job_id(lockd, job->id);
}

bool job_acquire(struct lockd **lockd, struct job *job, int *code) {
    usec start = boot_now();
    const char *nested = environment_held_name(job);
    enum lockd_status status = daemon_connect(lockd, job, start);
    if (status == LOCKD_OK) {
        job_assign_id(*lockd, job);
        status = nested || !job->wait ? lock_try_through_outage(*lockd, job) : lock_take(*lockd, job, start);
    }
    usec took = boot_now() - start;
    if (status == LOCKD_OK && took > GRANT_AGE_MAX)
        status = lockd_check(*lockd, job->names[0], &job->lock, &job->grant);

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
