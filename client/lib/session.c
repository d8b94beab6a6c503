/* The session, through which a restarted daemon gives this handle its locks and its places back. */
#include "client/lib/handle.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>

static bool byte_lock(int fd, uint32_t slot, short type) {
    struct flock byte = {.l_type = type, .l_whence = SEEK_SET, .l_start = slot, .l_len = 1};
    return fd >= 0 && fcntl(fd, F_OFD_SETLK, &byte) == 0;
}

static int alive_open(const char *socket_path, uint32_t slot) {
    char path[PATH_MAX + 16];
    snprintf(path, sizeof path, "%s" ALIVE_SUFFIX "/%u", socket_path, slot % ALIVE_FILES);
    return descriptor_raise(open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY));
}

/* The file is opened afresh for each daemon, which may have had to make it again. */
void session_show_alive(struct lockd *lockd) {
    struct session *session = &lockd->session;
    char target[PATH_MAX];
    int fd = alive_open(lockd->address.sun_path, session->slot);
    if (fd < 0 && errno == ENOENT && realpath(lockd->address.sun_path, target))
        fd = alive_open(target, session->slot);
    if (byte_lock(fd, session->slot, F_RDLCK)) {
        descriptor_close(&session->alive);
        session->alive = fd;
    } else {
        descriptor_close(&fd);
        if (!byte_lock(session->alive, session->slot, F_RDLCK))
            descriptor_close(&session->alive);
    }
    session->withdrawn = false;
}

/* The program may never call the library again, so its last UNLOCK cannot wait to be sent. */
void session_withdraw_if_idle(struct lockd *lockd) {
    if (lockd->socket >= 0 || lockd->holds.count || lockd->session.withdrawn || lockd->broken)
        return;
    const struct call *call;
    TAILQ_FOREACH (call, &lockd->order, order)
        if (call->verb == VERB_LOCK && !call->done)
            return;
    lockd->session.withdrawn = byte_lock(lockd->session.alive, lockd->session.slot, F_UNLCK);
}

/* The daemon cannot see who a client in another container is. */
static void client_introduce(struct lockd *lockd) {
    struct request_line request;
    request_about(&request, VERB_HELLO, "", "");
    request.client = secure_getenv("LOCKD_CLIENT");
    if (request.client && *request.client)
        call_tell(lockd, &request);
}

void session_tell_job(struct lockd *lockd) {
    const char *under = secure_getenv("LOCKD_JOBS");
    struct request_line request;
    request_about(&request, VERB_JOB, "", "");
    request.job = lockd->job;
    request.job.under = under ? under : "";
    if (*request.job.id || *request.job.under)
        call_tell(lockd, &request);
}

static bool session_announce(struct lockd *lockd) {
    struct request_line request;
    request_about(&request, VERB_SESSION, lockd->session.secret, "");
    request.slot = lockd->session.alive >= 0 ? lockd->session.slot : 0;
    bool announced = call_own(lockd, &request);
    client_introduce(lockd);
    session_tell_job(lockd);
    return announced;
}

void session_begin(struct lockd *lockd) {
    static const char digits[] = "0123456789abcdef";
    struct session *session = &lockd->session;
    struct {
        uint32_t slot;
        unsigned char secret[SECRET_BYTES];
    } drawn;
    if (*session->secret || lockd->broken || getrandom(&drawn, sizeof drawn, GRND_NONBLOCK) != sizeof drawn)
        return;
    for (size_t i = 0; i < SECRET_BYTES; i++) {
        session->secret[2 * i] = digits[drawn.secret[i] >> 4];
        session->secret[2 * i + 1] = digits[drawn.secret[i] & 15];
    }
    session->slot = drawn.slot % SLOT_MAX + 1;
    session_show_alive(lockd);
    session_announce(lockd);
}

void session_hear(struct lockd *lockd, enum lockd_status status) {
    lockd->session.answered = true;
    lockd->session.unsupported = status == LOCKD_BAD_REQUEST;
    lockd->away = false;
    lockd->retry_pause = 0;
}

static void call_suspend(struct lockd *lockd, struct call *call) {
    if (!call->owed || call->verb == VERB_UNLOCK)
        return;
    if (call->audience != AUDIENCE_NONE) {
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
    hold->doubted = true;
    hold->told = false;
}

void session_suspend(struct lockd *lockd) {
    lockd->renewing = false;
    entries_visit(&lockd->holds, hold_suspend, NULL);
    for (struct call *call = TAILQ_FIRST(&lockd->order), *next; call; call = next) {
        next = TAILQ_NEXT(call, order);
        call_suspend(lockd, call);
    }
}

struct listing {
    struct lockd *lockd;
    bool whole;
};

/* A lost hold is listed too: the program may not have stopped yet. */
static void hold_list(void *context, struct entry *entry) {
    struct listing *listing = context;
    const struct hold *hold = (struct hold *)entry;
    struct request_line request;
    request_about(&request, VERB_HOLD, hold->name, hold->owner);
    request.token = hold->token;
    request.count = hold->count;
    listing->whole = listing->whole && call_own(listing->lockd, &request);
}

/* Whether an UNLOCK that has been applied must still end this one of its names. If the name is held again,
 * the last daemon had seen to that. */
static bool release_is_due(const struct lockd *lockd, const struct call *call, size_t i) {
    return call->tokens[i] && !hold_find(lockd, call->names[i], call->owner);
}

/* Sends HOLD or UNLOCK for each of those names. One at a time, as any of them may be gone. */
static bool releases_tell(struct lockd *lockd, const struct call *call, enum verb verb) {
    for (size_t i = 0; i < call->name_count; i++) {
        struct request_line request;
        request_about(&request, verb, call->names[i], call->owner);
        request.token = call->tokens[i];
        request.count = 1;
        request.args.keep = call->keep;
        if (release_is_due(lockd, call, i) && !call_tell(lockd, &request))
            return false;
    }
    return true;
}

bool session_resume(struct lockd *lockd, usec now) {
    uint64_t last_id = lockd->last_id;
    struct listing listing = {lockd, session_announce(lockd)};
    entries_visit(&lockd->holds, hold_list, &listing);
    bool whole = listing.whole;
    struct call *call;
    TAILQ_FOREACH (call, &lockd->order, order)
        if (call->owed && call->applied) {
            call->listed = true;
            whole = whole && releases_tell(lockd, call, VERB_HOLD);
        }
    TAILQ_FOREACH (call, &lockd->order, order)
        if (call->owed && call->entry.hash <= last_id)
            whole = whole &&
                    (call->applied ? releases_tell(lockd, call, VERB_UNLOCK) : call_resend(lockd, call, now));
    struct request_line request;
    request_about(&request, VERB_RESUMED, "", "");
    return whole && call_own(lockd, &request);
}

void session_hear_resumed(struct lockd *lockd, const struct call *resumed) {
    for (struct call *call = TAILQ_FIRST(&lockd->order), *next; call != resumed; call = next) {
        next = TAILQ_NEXT(call, order);
        if (call->owed && call->listed)
            call_forget(lockd, call);
    }
}
