/* The table of requests in flight: starting, cancelling, ending and freeing them. */
#include "client/lib/call.h"

#include "client/lib/output.h"
#include "client/lib/status.h"

#include <stdlib.h>
#include <string.h>

/* While the daemon is away a wait ends on time, unless it is too short to see a restart through. */
#define RECONNECT_WAIT_MIN (2 * SEC)

/* The call, its tokens and copies of its strings are one block. */
static struct call *call_new(const struct lock_args *args, const char *text) {
    size_t count = args->name_count;
    size_t size = sizeof(struct call) + count * (sizeof(uint64_t) + sizeof(char *)) + strlen(args->owner) +
                  strlen(text) + 2;
    for (size_t i = 0; i < count; i++)
        size += strlen(args->names[i]) + 1;
    struct call *call = malloc(size);
    if (!call)
        return NULL;
    *call = (struct call){.reply_pending = true,
                          .mode = args->mode,
                          .limit = args->limit,
                          .wait = args->wait,
                          .lease = args->lease,
                          .keep = args->keep,
                          .names = (const char **)(call->tokens + count),
                          .name_count = count};
    STAILQ_INIT(&call->rows);
    char *strings = (char *)(call->names + count);
    call->owner = strings;
    strings = stpcpy(strings, args->owner) + 1;
    call->text = strings;
    strings = stpcpy(strings, text) + 1;
    for (size_t i = 0; i < count; i++) {
        call->names[i] = strings;
        call->tokens[i] = 0;
        strings = stpcpy(strings, args->names[i]) + 1;
    }
    return call;
}

usec call_expiry(const struct lockd *lockd, const struct call *call) {
    if (!lockd->reconnecting || call->verb != VERB_LOCK || call->done || !call->wait || call->wait == NEVER)
        return call->timeout_at;
    return call->started + usec_max(call->wait, RECONNECT_WAIT_MIN);
}

void call_set_timeout(struct lockd *lockd, struct call *call, usec timeout) {
    call->started = call->sent = boot_now();
    call->timeout_at = timeout == NEVER ? NEVER : call->sent + timeout;
    lockd->due = usec_min(lockd->due, call_expiry(lockd, call));
}

enum lockd_status call_start(struct lockd *lockd, struct request_line *request, const char *line,
                             enum delivery delivery, usec timeout, struct call **started) {
    struct call *call = call_new(&request->args, line ? line : request->args.note);
    enum lockd_status status = call ? output_add(lockd, ++lockd->last_id, request, line)
                                    : status_fail(LOCKD_SYSTEM, "out of memory");
    if (!call || status != LOCKD_OK) {
        free(call);
        return status;
    }
    call->entry.hash = lockd->last_id;
    call->verb = line ? VERB_RAW : request->verb;
    call->delivery = delivery;
    call_set_timeout(lockd, call, timeout);
    entries_add(&lockd->calls, &call->entry);
    TAILQ_INSERT_TAIL(&lockd->calls_by_age, call, by_age);
    *started = call;
    return LOCKD_OK;
}

struct call *call_start_internal(struct lockd *lockd, struct request_line *request) {
    struct call *call = NULL;
    call_start(lockd, request, NULL, DELIVERY_NONE, NEVER, &call);
    return call;
}

bool call_resend(struct lockd *lockd, struct call *call, usec now) {
    struct request_line request;
    struct lock_args *args = &request.args;
    request_about(&request, call->verb == VERB_RAW ? VERB_PING : call->verb, "", call->owner);
    memcpy(args->names, call->names, call->name_count * sizeof *call->names);
    args->name_count = call->name_count;
    args->note = call->text;
    args->mode = call->mode;
    args->limit = call->limit;
    args->lease = call->lease;
    args->keep = call->keep;
    /* In whole milliseconds and no longer than at first, so that the line is no longer either. */
    args->wait =
        call->wait == NEVER ? NEVER : usec_min(ms_until(call->started + call->wait, now) * MSEC, call->wait);
    call->sent = now;
    return output_add(lockd, call->entry.hash, &request, call->verb == VERB_RAW ? call->text : NULL) ==
           LOCKD_OK;
}

struct call *call_find(const struct lockd *lockd, uint64_t id) {
    struct entry *entry = entries_chain(&lockd->calls, id);
    while (entry && entry->hash != id)
        entry = entry->next;
    return (struct call *)entry;
}

void call_send_cancel(struct lockd *lockd, struct call *call) {
    char tag[TAG_TEXT_SIZE];
    struct request_line request;
    request_about(&request, VERB_CANCEL, tag_format(tag, call->entry.hash), "");
    output_send(lockd, &request);
    call->cancelled = true;
}

void call_cancel(struct lockd *lockd, uint64_t id) {
    struct call *call = call_find(lockd, id);
    if (!call || call->done || call->delivery == DELIVERY_NONE ||
        (call->verb != VERB_LOCK && call->verb != VERB_RAW))
        return;
    call_send_cancel(lockd, call);
    if (lockd->reconnecting)
        call_fail(lockd, call, LOCKD_CANCELLED, "the request was cancelled");
}

void call_free(struct call *call) {
    for (struct row *row = STAILQ_FIRST(&call->rows), *next; row; row = next) {
        next = STAILQ_NEXT(row, link);
        free(row);
    }
    free(call->message);
    free(call);
}

void call_release(struct lockd *lockd, struct call *call) {
    /* The daemon may still act on an unanswered LOCK or UNLOCK, so the call stays for the reply. */
    if (call->reply_pending && !lockd->broken && (call->verb == VERB_LOCK || call->verb == VERB_UNLOCK)) {
        call->delivery = DELIVERY_NONE;
        return;
    }
    entries_remove(&lockd->calls, &call->entry);
    TAILQ_REMOVE(&lockd->calls_by_age, call, by_age);
    call_free(call);
}

void call_forget(struct lockd *lockd, struct call *call) {
    call->reply_pending = false;
    if (call->delivery == DELIVERY_NONE)
        call_release(lockd, call);
}

void call_finish(struct lockd *lockd, struct call *call, enum lockd_status status, const char *message) {
    call->done = true;
    call->status = status;
    call->timeout_at = NEVER;
    if (status != LOCKD_OK)
        call->message = strdup(message);
    if (call->delivery == DELIVERY_NONE) {
        call_release(lockd, call);
    } else if (call->delivery == DELIVERY_EVENT) {
        call->event.call = call;
        TAILQ_INSERT_TAIL(&lockd->events, &call->event, link);
    } else if (call->wake) {
        pthread_cond_signal(call->wake);
    }
}

void call_fail(struct lockd *lockd, struct call *call, enum lockd_status status, const char *message) {
    if (call->done)
        return;
    if (lockd->socket < 0 && call->verb != VERB_UNLOCK)
        call->reply_pending = false;
    call_finish(lockd, call, status, message);
}

enum lockd_status call_status(const struct call *call) {
    if (call->status == LOCKD_OK)
        return LOCKD_OK;
    status_fail(call->status, "%s", call->message ? call->message : lockd_status_name(call->status));
    status_set_reason(call->reason);
    return call->status;
}

enum lockd_status call_deliver(const struct call *call, struct lockd_grant *grant, usec now) {
    if (grant && call->status == LOCKD_OK) {
        grant->token = call->tokens[0];
        grant->valid_ms = ms_until(call->deadline, now);
        grant->waited_ms = ms_until(call->sent + call->waited, call->started);
        grant->count = call->count;
        memcpy(grant->tokens, call->tokens, call->name_count * sizeof *call->tokens);
    }
    return call_status(call);
}
