/* Routes each line from the daemon to the call, the hold or the session that it is about. */
#include "client/lib/dispatch.h"

#include "client/lib/call.h"
#include "client/lib/hold.h"
#include "client/lib/outcome.h"
#include "client/lib/output.h"
#include "client/lib/session.h"
#include "client/lib/status.h"
#include "proto/duration.h"
#include "proto/words.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ROWS_QUEUED_MAX = 100000 };

static void loss_dispatch(struct lockd *lockd, const struct reply *notice, usec now) {
    const char *owner = reply_text(notice, "owner"), *word = reply_text(notice, "reason");
    struct hold *hold = hold_find(lockd, notice->name, owner ? owner : "");
    uint64_t token;
    if (!hold || (reply_number(notice, "token", &token) && token != hold->token))
        return;
    enum loss reason;
    usec valid;
    hold->deadline = usec_min(hold->deadline, reply_ms(notice, "valid_ms", &valid) ? now + valid : now);
    hold->lost_at_daemon = true;
    hold_lose(lockd, hold, word && loss_parse(word, &reason) ? reason : LOSS_TAKEN);
}

/* Keeps a copy for the caller's thread, as the handler must not run in the reader's. */
static void row_queue(struct lockd *lockd, struct call *call, const struct reply *reply, const char *line,
                      size_t length) {
    size_t count = reply->field_count;
    struct row *row = call->row_count < ROWS_QUEUED_MAX
                          ? malloc(sizeof *row + count * sizeof *row->fields + length + 1)
                          : NULL;
    if (!row) {
        call_send_cancel(lockd, call);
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
    call->timeout_at = NEVER;
    if (call->wake)
        pthread_cond_signal(call->wake);
}

/* Copies the reply's fields into the call. False if one is missing. */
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

/* Unlocks a grant that the program will not get. No work was done, so a first entry's keep is lifted. */
static void grant_undo(struct lockd *lockd, const struct call *call) {
    for (size_t i = 0; i < call->name_count; i++) {
        struct request_line request;
        request_about(&request, VERB_UNLOCK, call->names[i], call->owner);
        request.args.keep = call->count == 1 ? 0 : -1;
        output_send(lockd, &request);
    }
}

/* Updates the holds, and returns the status that the program should see. May replace the message. */
static enum lockd_status reply_apply(struct lockd *lockd, struct call *call, const struct reply *reply,
                                     enum lockd_status replied, const char **message, usec now) {
    if (replied == LOCKD_OK && !grant_read(call, reply, now)) {
        replied = LOCKD_UNAVAILABLE;
        *message = "lockd's reply lacks a field";
    }
    enum lockd_status status = LOCKD_CONFLICT;
    bool granted = replied == LOCKD_OK && call->verb == VERB_LOCK;
    if (granted && (call->done || (call->no_reentry && call->count > 1)))
        *message = "this thread already holds the lock: give each task an owner of its own";
    else if ((status = outcome_apply(lockd, call, replied)) != replied)
        *message = status == LOCKD_LOST ? "the lock is lost" : "out of memory";
    if (granted && status != LOCKD_OK)
        grant_undo(lockd, call);
    return status;
}

static void call_complete(struct lockd *lockd, struct call *call, const struct reply *reply, usec now) {
    enum lockd_status status = reply->kind == REPLY_OK     ? LOCKD_OK
                               : reply->kind == REPLY_BUSY ? LOCKD_BUSY
                                                           : status_from_error(reply->error);
    const char *message = status == LOCKD_BUSY ? "someone else has the lock" : reply->message;
    if (*reply->reason && !call->done)
        snprintf(call->reason, sizeof call->reason, "%s", reply->reason);
    if (call->verb == VERB_SESSION)
        session_on_reply(lockd, status);
    else if (call->verb == VERB_RESUMED)
        session_on_resumed(lockd, call);
    else if (call->verb != VERB_RAW && !call->applied)
        status = reply_apply(lockd, call, reply, status, &message, now);

    if (call->done) {
        call_forget(lockd, call);
    } else {
        call->reply_pending = false;
        call_finish(lockd, call, status, message);
    }
}

void dispatch_line(struct lockd *lockd, char *line, size_t length, usec now) {
    struct reply reply;
    uint64_t id;
    if (!reply_parse(line, &reply))
        return;
    if (reply.kind == REPLY_LOST)
        loss_dispatch(lockd, &reply, now);
    if (reply.kind == REPLY_ERROR && !*reply.tag)
        snprintf(lockd->refusal, sizeof lockd->refusal, "lockd refused the connection: %s", reply.message);
    if (!number_parse(reply.tag, UINT64_MAX, &id))
        return;
    struct call *call = call_find(lockd, id);
    if (!call || !call->reply_pending)
        return;
    if (call->verb == VERB_RAW && !call->done && (reply.kind == REPLY_ROW || reply.kind == REPLY_OK))
        row_queue(lockd, call, &reply, line, length);
    if (reply.kind != REPLY_ROW)
        call_complete(lockd, call, &reply, now);
}
