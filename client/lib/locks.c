/* The calls that take, check and release locks, blocking or not. */
#include "client/lib/call.h"
#include "client/lib/deadline.h"
#include "client/lib/handle.h"
#include "client/lib/hold.h"
#include "client/lib/io.h"
#include "client/lib/outcome.h"
#include "client/lib/output.h"
#include "client/lib/session.h"
#include "client/lib/status.h"

#include <assert.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>

static_assert(LOCKD_NAMES_MAX == NAMES_MAX, "a grant has room for every token");

/* Numbered, since thread ids are used again: a new thread must not re-enter a dead one's lock. */
static const char *thread_owner(void) {
    static atomic_uint_least64_t threads;
    static _Thread_local char owner[24];
    if (!*owner)
        snprintf(owner, sizeof owner, "~%" PRIuLEAST64, atomic_fetch_add(&threads, 1) + 1);
    return owner;
}

static bool duration_valid(int64_t ms) {
    return ms >= 0 && ms <= DURATION_MAX / MSEC;
}

static enum lockd_status args_fill(struct lock_args *args, const char *name, int64_t wait_ms,
                                   const struct lockd_options *options) {
    if (!name || !*name)
        return status_fail(LOCKD_BAD_REQUEST, "the lock's name is empty");
    if (!duration_valid(options->lease_ms) || !duration_valid(options->keep_ms) ||
        !(wait_ms == LOCKD_FOREVER || duration_valid(wait_ms)))
        return status_fail(LOCKD_BAD_REQUEST, "a duration is negative, or longer than ten years");
    args->names[0] = name;
    args->name_count = 1;
    for (const char *const *also = options->also; also && *also; also++) {
        if (args->name_count == NAMES_MAX)
            return status_fail(LOCKD_TOO_LONG, "a request takes %d names at most", NAMES_MAX);
        args->names[args->name_count++] = *also;
    }
    args->owner = options->owner && *options->owner ? options->owner : thread_owner();
    args->note = options->note ? options->note : "";
    args->mode = options->shared ? MODE_SHARED : options->limit ? MODE_SEMAPHORE : MODE_EXCLUSIVE;
    args->limit = options->limit;
    args->wait = wait_ms == LOCKD_FOREVER ? NEVER : wait_ms * MSEC;
    args->lease = options->lease_ms * MSEC;
    return LOCKD_OK;
}

static enum lockd_status request_fill(struct request_line *request, enum lockd_verb verb, const char *name,
                                      int64_t wait_ms, const struct lockd_options *options) {
    static const enum verb verbs[] = {
        [LOCKD_LOCK] = VERB_LOCK,     [LOCKD_UNLOCK] = VERB_UNLOCK,       [LOCKD_CHECK] = VERB_CHECK,
        [LOCKD_EXTEND] = VERB_EXTEND, [LOCKD_DOWNGRADE] = VERB_DOWNGRADE,
    };
    bool known = (size_t)verb < sizeof verbs / sizeof *verbs;
    request_init(request, known ? verbs[verb] : VERB_PING);
    if (!known)
        return status_fail(LOCKD_BAD_REQUEST, "there is no such verb");
    enum lockd_status status = args_fill(&request->args, name, verb == LOCKD_LOCK ? wait_ms : 0, options);
    if (status != LOCKD_OK)
        return status;
    if (request->args.name_count > 1 && !(verb_spec(request->verb)->options & OPTION_BIT(OPTION_AND)))
        return status_fail(LOCKD_BAD_REQUEST, "%s takes one name at a time", verb_spec(request->verb)->word);
    if (verb == LOCKD_UNLOCK)
        request->args.keep = options->waive_keep ? 0 : -1;
    else if (options->keep_ms)
        request->args.keep = options->keep_ms * MSEC;
    return LOCKD_OK;
}

/* For an unlock of names of which one is lost. The daemon may be hung, so this does not wait for a reply. */
static void holds_unlock_lost(struct lockd *lockd, const struct lock_args *args) {
    for (size_t i = 0; i < args->name_count; i++) {
        struct hold *hold = hold_find(lockd, args->names[i], args->owner);
        if (hold)
            hold_unlock(lockd, hold, args->keep);
    }
}

/* Re-entry keeps the first grant's terms, so a longer lease takes an EXTEND. The daemon's refusal of that,
 * for a lock with no fixed lease, is ignored. */
static void holds_extend(struct lockd *lockd, const struct lock_args *args) {
    for (size_t i = 0; i < args->name_count; i++) {
        struct request_line extend;
        request_about(&extend, VERB_EXTEND, args->names[i], args->owner);
        extend.args.lease = args->lease;
        if (hold_find(lockd, args->names[i], args->owner))
            call_start_internal(lockd, &extend);
    }
}

static enum lockd_status request_start(struct lockd *lockd, enum lockd_verb verb, const char *name,
                                       int64_t wait_ms, const struct lockd_options *options,
                                       enum delivery delivery, struct call **call) {
    static const struct lockd_options defaults;
    struct request_line request;
    const struct lock_args *args = &request.args;
    if (lockd->reconnecting && !lockd->broken)
        io_poll(lockd);
    enum lockd_status status = handle_status(lockd);
    if (status != LOCKD_OK ||
        (status = request_fill(&request, verb, name, wait_ms, options ? options : &defaults)) != LOCKD_OK)
        return status;
    session_begin(lockd);

    usec timeout = args->wait == NEVER ? NEVER : args->wait + REPLY_TIMEOUT, check_timeout = NEVER;
    for (size_t i = 0; i < args->name_count; i++) {
        const struct hold *hold = hold_find(lockd, args->names[i], args->owner);
        if (hold && hold->lost && !(hold->lost_at_daemon && verb == LOCKD_UNLOCK)) {
            status = hold_loss_status(hold);
            if (verb == LOCKD_UNLOCK)
                holds_unlock_lost(lockd, args);
            return status;
        }
        if (hold && verb == LOCKD_CHECK)
            timeout = check_timeout = usec_min(check_timeout, deadline_reply_timeout(hold, boot_now()));
    }
    status = call_start(lockd, &request, NULL, delivery, timeout, call);
    if (status != LOCKD_OK)
        return status;
    /* Two tasks of one event loop would otherwise both be inside the lock. */
    (*call)->no_reentry = delivery == DELIVERY_EVENT && args->owner == thread_owner();
    if (verb == LOCKD_LOCK && args->lease && !(*call)->no_reentry)
        holds_extend(lockd, args);
    if (lockd->reconnecting)
        outcome_unlock_early(lockd, *call, (*call)->sent);
    return LOCKD_OK;
}

static enum lockd_status request_perform(struct lockd *lockd, enum lockd_verb verb, const char *name,
                                         int64_t wait_ms, const struct lockd_options *options,
                                         struct lockd_grant *grant) {
    struct call *call = NULL;
    int cancel_state = handle_enter(lockd);
    enum lockd_status status = request_start(lockd, verb, name, wait_ms, options, DELIVERY_RETURN, &call);
    if (call) {
        usec now = io_await(lockd, call);
        status = call_deliver(call, grant, now);
        call_release(lockd, call);
    }
    handle_leave(lockd, cancel_state);
    return status;
}

enum lockd_status lockd_lock(struct lockd *lockd, const char *name, int64_t wait_ms,
                             const struct lockd_options *options, struct lockd_grant *grant) {
    return request_perform(lockd, LOCKD_LOCK, name, wait_ms, options, grant);
}

enum lockd_status lockd_unlock(struct lockd *lockd, const char *name, const struct lockd_options *options) {
    return request_perform(lockd, LOCKD_UNLOCK, name, 0, options, NULL);
}

enum lockd_status lockd_check(struct lockd *lockd, const char *name, const struct lockd_options *options,
                              struct lockd_grant *grant) {
    return request_perform(lockd, LOCKD_CHECK, name, 0, options, grant);
}

enum lockd_status lockd_extend(struct lockd *lockd, const char *name, const struct lockd_options *options,
                               struct lockd_grant *grant) {
    return request_perform(lockd, LOCKD_EXTEND, name, 0, options, grant);
}

enum lockd_status lockd_downgrade(struct lockd *lockd, const char *name, const struct lockd_options *options,
                                  struct lockd_grant *grant) {
    return request_perform(lockd, LOCKD_DOWNGRADE, name, 0, options, grant);
}

enum lockd_status lockd_submit(struct lockd *lockd, enum lockd_verb verb, const char *name, int64_t wait_ms,
                               const struct lockd_options *options, uint64_t *id) {
    struct call *call = NULL;
    int cancel_state = handle_enter(lockd);
    enum lockd_status status = request_start(lockd, verb, name, wait_ms, options, DELIVERY_EVENT, &call);
    if (call && id)
        *id = call->entry.hash;
    handle_leave(lockd, cancel_state);
    return status;
}

enum lockd_status lockd_cancel(struct lockd *lockd, uint64_t id) {
    int cancel_state = handle_enter(lockd);
    enum lockd_status status = handle_status(lockd);
    if (status == LOCKD_OK && id)
        call_cancel(lockd, id);
    handle_leave(lockd, cancel_state);
    return status;
}
