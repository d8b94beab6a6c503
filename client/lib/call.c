/* Requests on their way: sending each with a tag, and matching the daemon's lines to them. */
#include "client/lib/handle.h"

#include "proto/duration.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* While the daemon is away a wait ends on time, unless it is too short to see a restart through. */
#define AWAY_WAIT_MIN (2 * SEC)
enum { ID_SIZE = 24, ROWS_QUEUED_MAX = 100000 };

static const char *id_text(char buffer[ID_SIZE], uint64_t id) {
    buffer[ID_SIZE - 1] = '\0';
    return number_write(buffer + ID_SIZE - 1, id);
}

/* Queues the request, or else `text`. With no connection the line is only checked. */
static enum lockd_status request_queue(struct lockd *lockd, uint64_t id, struct request_line *request,
                                       const char *text) {
    char digits[ID_SIZE], *room = link_room(lockd);
    if (!room)
        return status_fail(LOCKD_SYSTEM, "out of memory");
    const char *tag = id_text(digits, id);
    size_t length;
    if (text) {
        struct line line = line_begin(room, LINE_BUFFER_SIZE, tag, text);
        length = line_end(&line);
    } else {
        request->args.tag = tag;
        length = request_write(request, room, LINE_BUFFER_SIZE);
        request->args.tag = "";
    }
    if (!length)
        return status_fail(LOCKD_TOO_LONG, "the request is longer than %d bytes", LINE_SIZE_MAX);
    if (lockd->socket >= 0)
        lockd->output_end += length;
    return LOCKD_OK;
}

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
    *call = (struct call){.owed = true,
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

usec call_limit(const struct lockd *lockd, const struct call *call) {
    if (!lockd->away || call->verb != VERB_LOCK || call->done || !call->wait || call->wait == NEVER)
        return call->give_up;
    return call->started + usec_max(call->wait, AWAY_WAIT_MIN);
}

void call_allow(struct lockd *lockd, struct call *call, usec patience) {
    call->started = call->sent = boot_now();
    call->give_up = patience == NEVER ? NEVER : call->sent + patience;
    lockd->due = usec_min(lockd->due, call_limit(lockd, call));
}

enum lockd_status call_start(struct lockd *lockd, struct request_line *request, const char *line,
                             enum audience audience, usec patience, struct call **started) {
    struct call *call = call_new(&request->args, line ? line : request->args.note);
    enum lockd_status status = call ? request_queue(lockd, ++lockd->last_id, request, line)
                                    : status_fail(LOCKD_SYSTEM, "out of memory");
    if (!call || status != LOCKD_OK) {
        free(call);
        return status;
    }
    call->entry.hash = lockd->last_id;
    call->verb = line ? VERBS : request->verb;
    call->audience = audience;
    call_allow(lockd, call, patience);
    entries_add(&lockd->calls, &call->entry);
    TAILQ_INSERT_TAIL(&lockd->order, call, order);
    *started = call;
    return LOCKD_OK;
}

bool call_resend(struct lockd *lockd, struct call *call, usec now) {
    struct request_line request;
    struct lock_args *args = &request.args;
    request_about(&request, call->verb == VERBS ? VERB_PING : call->verb, "", call->owner);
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
    return request_queue(lockd, call->entry.hash, &request, call->verb == VERBS ? call->text : NULL) ==
           LOCKD_OK;
}

void request_about(struct request_line *request, enum verb verb, const char *subject, const char *owner) {
    request_init(request, verb);
    request->args.names[0] = subject;
    request->args.name_count = 1;
    request->args.owner = owner;
}

bool call_tell(struct lockd *lockd, struct request_line *request) {
    return request_queue(lockd, ++lockd->last_id, request, NULL) == LOCKD_OK;
}

struct call *call_own(struct lockd *lockd, struct request_line *request) {
    struct call *call = NULL;
    call_start(lockd, request, NULL, AUDIENCE_NONE, NEVER, &call);
    return call;
}

static struct call *call_find(const struct lockd *lockd, uint64_t id) {
    struct entry *entry = entries_chain(&lockd->calls, id);
    while (entry && entry->hash != id)
        entry = entry->next;
    return (struct call *)entry;
}

static void cancel_tell(struct lockd *lockd, struct call *call) {
    char tag[ID_SIZE];
    struct request_line request;
    request_about(&request, VERB_CANCEL, id_text(tag, call->entry.hash), "");
    call_tell(lockd, &request);
    call->cancelled = true;
}

void call_cancel(struct lockd *lockd, uint64_t id) {
    struct call *call = call_find(lockd, id);
    if (!call || call->done || call->audience == AUDIENCE_NONE ||
        (call->verb != VERB_LOCK && call->verb != VERBS))
        return;
    cancel_tell(lockd, call);
    if (lockd->away)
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

/* The daemon may still act on a LOCK or UNLOCK that it has not answered, so the call stays to hear of that.
 */
void call_release(struct lockd *lockd, struct call *call) {
    if (call->owed && !lockd->broken && (call->verb == VERB_LOCK || call->verb == VERB_UNLOCK)) {
        call->audience = AUDIENCE_NONE;
        return;
    }
    entries_remove(&lockd->calls, &call->entry);
    TAILQ_REMOVE(&lockd->order, call, order);
    call_free(call);
}

void call_forget(struct lockd *lockd, struct call *call) {
    call->owed = false;
    if (call->audience == AUDIENCE_NONE)
        call_release(lockd, call);
}

static void call_finish(struct lockd *lockd, struct call *call, enum lockd_status status,
                        const char *message) {
    call->done = true;
    call->status = status;
    call->give_up = NEVER;
    if (status != LOCKD_OK)
        call->message = strdup(message);
    if (call->audience == AUDIENCE_NONE) {
        call_release(lockd, call);
    } else if (call->audience == AUDIENCE_EVENTS) {
        call->notice.call = call;
        TAILQ_INSERT_TAIL(&lockd->notices, &call->notice, link);
    } else if (call->wake) {
        pthread_cond_signal(call->wake);
    }
}

void call_fail(struct lockd *lockd, struct call *call, enum lockd_status status, const char *message) {
    if (call->done)
        return;
    if (lockd->socket < 0 && call->verb != VERB_UNLOCK)
        call->owed = false;
    call_finish(lockd, call, status, message);
}

void call_unlock_early(struct lockd *lockd, struct call *call, usec now) {
    if (call->verb != VERB_UNLOCK || !call->owed || call->applied)
        return;
    enum lockd_status status = holds_unlock_early(lockd, call, now);
    if (status != LOCKD_TIMEOUT)
        call_fail(lockd, call, status, "the lock was lost before this unlock");
}

void call_expire(struct lockd *lockd, struct call *call) {
    if (call->verb == VERB_LOCK || call->verb == VERBS)
        cancel_tell(lockd, call);
    enum lockd_status status = holds_update(lockd, call, LOCKD_TIMEOUT);
    call_fail(lockd, call, status,
              status == LOCKD_LOST ? "the lock is lost: lockd does not answer"
              : lockd->away        ? "lockd has gone, and has not come back"
                                   : "lockd does not answer");
}

/* Keeps a copy for the caller's thread, as the handler must not run in the reader's. */
static void row_queue(struct lockd *lockd, struct call *call, const struct reply *reply, const char *line,
                      size_t length) {
    size_t count = reply->field_count;
    struct row *row = call->row_count < ROWS_QUEUED_MAX
                          ? malloc(sizeof *row + count * sizeof *row->fields + length + 1)
                          : NULL;
    if (!row) {
        cancel_tell(lockd, call);
        call_fail(lockd, call, LOCKD_LIMIT, "rows come faster than the program takes them");
        return;
    }
    const char *copy = memcpy(row->fields + count, line, length + 1);
    for (size_t i = 0; i < count; i++)
        row->fields[i] = (struct lockd_field){copy + (reply->fields[i].key - line),
                                              copy + (reply->fields[i].value - line)};
    row->row = (struct lockd_row){reply->kind == REPLY_OK, count, row->fields};
    STAILQ_INSERT_TAIL(&call->rows, row, link);
    call->row_count++;
    call->streaming = true;
    call->give_up = NEVER;
    if (call->wake)
        pthread_cond_signal(call->wake);
}

static bool grant_read(struct call *call, const struct reply *reply, usec now) {
    uint64_t count;
    usec valid, lease;
    if (call->verb == VERB_RENEW) {
        call->deadline = reply_ms(reply, "valid_ms", &valid) ? call->sent + valid : 0;
        return true;
    }
    if (!reply_number(reply, "count", &count))
        return false;
    call->count = (uint32_t)count;
    if (call->verb == VERB_UNLOCK)
        return true;
    if (reply_tokens(reply, call->tokens, call->name_count) != call->name_count ||
        !reply_ms(reply, "valid_ms", &valid) || !reply_ms(reply, "waited_ms", &call->waited))
        return false;
    /* Count from sending: the reply may have lain unread for any length of time. */
    usec granted = usec_min(call->sent + call->waited, now);
    call->deadline = granted + valid;
    call->lease_end = reply_ms(reply, "lease_ms", &lease) ? granted + lease : 0;
    return true;
}

static void grant_return(struct lockd *lockd, const struct call *call) {
    for (size_t i = 0; i < call->name_count; i++) {
        struct request_line request;
        request_about(&request, VERB_UNLOCK, call->names[i], call->owner);
        request.args.keep = call->count == 1 ? 0 : -1;
        call_tell(lockd, &request);
    }
}

/* Updates the holds, and returns the status that the program should see. May change the sentence. */
static enum lockd_status answer_apply(struct lockd *lockd, struct call *call, const struct reply *reply,
                                      enum lockd_status heard, const char **message, usec now) {
    if (heard == LOCKD_OK && !grant_read(call, reply, now)) {
        heard = LOCKD_UNAVAILABLE;
        *message = "lockd's reply lacks a field";
    }
    enum lockd_status status = LOCKD_CONFLICT;
    bool granted = heard == LOCKD_OK && call->verb == VERB_LOCK;
    if (granted && (call->done || (call->once && call->count > 1)))
        *message = "this thread already holds the lock: give each task an owner of its own";
    else if ((status = holds_update(lockd, call, heard)) != heard)
        *message = status == LOCKD_LOST ? "the lock is lost" : "out of memory";
    if (granted && status != LOCKD_OK)
        grant_return(lockd, call);
    return status;
}

static void call_answer(struct lockd *lockd, struct call *call, const struct reply *reply, usec now) {
    enum lockd_status status = reply->kind == REPLY_OK     ? LOCKD_OK
                               : reply->kind == REPLY_BUSY ? LOCKD_BUSY
                                                           : status_from_error(reply->error);
    const char *message = status == LOCKD_BUSY ? "someone else has the lock" : reply->message;
    if (*reply->reason && !call->done)
        snprintf(call->reason, sizeof call->reason, "%s", reply->reason);
    if (call->verb == VERB_SESSION)
        session_hear(lockd, status);
    else if (call->verb == VERB_RESUMED)
        session_hear_resumed(lockd, call);
    else if (call->verb != VERBS && !call->applied)
        status = answer_apply(lockd, call, reply, status, &message, now);

    if (call->done) {
        call_forget(lockd, call);
    } else {
        call->owed = false;
        call_finish(lockd, call, status, message);
    }
}

void call_hear(struct lockd *lockd, char *line, size_t length, usec now) {
    struct reply reply;
    uint64_t id;
    if (!reply_parse(line, &reply))
        return;
    if (reply.kind == REPLY_LOST)
        hold_hear_loss(lockd, &reply, now);
    if (reply.kind == REPLY_ERROR && !*reply.tag)
        snprintf(lockd->refusal, sizeof lockd->refusal, "lockd refused the connection: %s", reply.message);
    if (!number_parse(reply.tag, UINT64_MAX, &id))
        return;
    struct call *call = call_find(lockd, id);
    if (!call || !call->owed)
        return;
    if (call->verb == VERBS && !call->done && (reply.kind == REPLY_ROW || reply.kind == REPLY_OK))
        row_queue(lockd, call, &reply, line, length);
    if (reply.kind != REPLY_ROW)
        call_answer(lockd, call, &reply, now);
}

enum lockd_status call_deliver(const struct call *call, struct lockd_grant *grant, usec now) {
    if (grant && call->status == LOCKD_OK) {
        grant->token = call->tokens[0];
        grant->valid_ms = ms_until(call->deadline, now);
        grant->waited_ms = ms_until(call->sent + call->waited, call->started);
        grant->count = call->count;
        memcpy(grant->tokens, call->tokens, call->name_count * sizeof *call->tokens);
    }
    return status_of_call(call);
}
