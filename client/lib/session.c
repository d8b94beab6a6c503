/* The session, through which a restarted daemon gives this handle its locks and its places back. */
#include "client/lib/session.h"

#include "client/lib/alive.h"
#include "client/lib/call.h"
#include "client/lib/hold.h"
#include "client/lib/output.h"

#include <stdlib.h>
#include <sys/random.h>

/* The daemon cannot see who a client in another container is. */
static void session_send_hello(struct lockd *lockd) {
    struct request_line request;
    request_about(&request, VERB_HELLO, "", "");
    request.client = secure_getenv("LOCKD_CLIENT");
    if (request.client && *request.client)
        output_send(lockd, &request);
}

void session_send_job(struct lockd *lockd) {
    const char *under = secure_getenv("LOCKD_JOBS");
    struct request_line request;
    request_about(&request, VERB_JOB, "", "");
    request.job = lockd->job;
    request.job.under = under ? under : "";
    if (*request.job.id || *request.job.under)
        output_send(lockd, &request);
}

/* False if out of memory. */
static bool session_send_opening(struct lockd *lockd) {
    struct request_line request;
    request_about(&request, VERB_SESSION, lockd->session.secret, "");
    request.slot = lockd->session.alive_fd >= 0 ? lockd->session.slot : 0;
    bool queued = call_start_internal(lockd, &request);
    session_send_hello(lockd);
    session_send_job(lockd);
    return queued;
}

void session_begin(struct lockd *lockd) {
    static const char digits[] = "0123456789abcdef";
    struct session *session = &lockd->session;
    struct {
        uint32_t slot;
        unsigned char secret[SECRET_BYTES];
    } random;
    if (*session->secret || lockd->broken ||
        getrandom(&random, sizeof random, GRND_NONBLOCK) != sizeof random)
        return;
    for (size_t i = 0; i < SECRET_BYTES; i++) {
        session->secret[2 * i] = digits[random.secret[i] >> 4];
        session->secret[2 * i + 1] = digits[random.secret[i] & 15];
    }
    session->slot = random.slot % SLOT_MAX + 1;
    alive_lock(lockd);
    session_send_opening(lockd);
}

void session_on_reply(struct lockd *lockd, enum lockd_status status) {
    lockd->session.answered = true;
    lockd->session.unsupported = status == LOCKD_BAD_REQUEST;
    lockd->reconnecting = false;
    lockd->retry_pause = 0;
}

static void call_suspend(struct lockd *lockd, struct call *call) {
    if (!call->reply_pending || call->verb == VERB_UNLOCK)
        return;
    if (call->delivery != DELIVERY_NONE) {
        if (call->cancelled)
            call_fail(lockd, call, LOCKD_CANCELLED, "the request was cancelled");
        else if (call->streaming)
            call_fail(lockd, call, LOCKD_UNAVAILABLE, "lockd closed the connection before its last row");
        else if (!call->done)
            return;
    }
    call_forget(lockd, call);
}

static void hold_suspend(void *context, struct entry *entry) {
    (void)context;
    struct hold *hold = (struct hold *)entry;
    hold->resuming = true;
    hold->lost_at_daemon = false;
}

void session_suspend(struct lockd *lockd) {
    lockd->renew_pending = false;
    entries_visit(&lockd->holds, hold_suspend, NULL);
    for (struct call *call = TAILQ_FIRST(&lockd->calls_by_age), *next; call; call = next) {
        next = TAILQ_NEXT(call, by_age);
        call_suspend(lockd, call);
    }
}

struct resumption {
    struct lockd *lockd;
    bool ok;
};

/* A lost hold is sent too: the program may not have stopped yet. */
static void hold_send(void *context, struct entry *entry) {
    struct resumption *resumption = context;
    const struct hold *hold = (struct hold *)entry;
    struct request_line request;
    request_about(&request, VERB_HOLD, hold->name, hold->owner);
    request.token = hold->token;
    request.count = hold->count;
    resumption->ok = resumption->ok && call_start_internal(resumption->lockd, &request);
}

/* Whether an UNLOCK that has been applied must still end this one of its names. If the name is held again,
 * the last daemon had seen to that. */
static bool release_is_needed(const struct lockd *lockd, const struct call *call, size_t i) {
    return call->tokens[i] && !hold_find(lockd, call->names[i], call->owner);
}

/* Sends HOLD or UNLOCK for each of those names. One at a time, as any of them may be gone. */
static bool releases_send(struct lockd *lockd, const struct call *call, enum verb verb) {
    for (size_t i = 0; i < call->name_count; i++) {
        struct request_line request;
        request_about(&request, verb, call->names[i], call->owner);
        request.token = call->tokens[i];
        request.count = 1;
        request.args.keep = call->keep;
        if (release_is_needed(lockd, call, i) && !output_send(lockd, &request))
            return false;
    }
    return true;
}

bool session_resume(struct lockd *lockd, usec now) {
    uint64_t last_id = lockd->last_id;
    struct resumption resumption = {lockd, session_send_opening(lockd)};
    entries_visit(&lockd->holds, hold_send, &resumption);
    bool ok = resumption.ok;
    struct call *call;
    TAILQ_FOREACH (call, &lockd->calls_by_age, by_age)
        if (call->reply_pending && call->applied) {
            call->ends_with_resumed = true;
            ok = ok && releases_send(lockd, call, VERB_HOLD);
        }
    TAILQ_FOREACH (call, &lockd->calls_by_age, by_age)
        if (call->reply_pending && call->entry.hash <= last_id)
            ok = ok &&
                 (call->applied ? releases_send(lockd, call, VERB_UNLOCK) : call_resend(lockd, call, now));
    struct request_line request;
    request_about(&request, VERB_RESUMED, "", "");
    return ok && call_start_internal(lockd, &request);
}

void session_on_resumed(struct lockd *lockd, const struct call *resumed) {
    for (struct call *call = TAILQ_FIRST(&lockd->calls_by_age), *next; call != resumed; call = next) {
        next = TAILQ_NEXT(call, by_age);
        if (call->reply_pending && call->ends_with_resumed)
            call_forget(lockd, call);
    }
}
