/* Requests on their way: sending each with a tag, and matching the daemon's lines to them. */
#include "client/lib/handle.h"

#include "proto/duration.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { ID_SIZE = 24, ROWS_QUEUED_MAX = 100000 };

static const char *id_text(char buffer[ID_SIZE], uint64_t id) {
    buffer[ID_SIZE - 1] = '\0';
    return number_write(buffer + ID_SIZE - 1, id);
}

/* Queues the request, or else `text`, under a new id. */
static enum lockd_status request_queue(struct lockd *lockd, struct request *request, const char *text) {
    char id[ID_SIZE], *room = link_room(lockd);
    if (!room)
        return status_fail(LOCKD_SYSTEM, "out of memory");
    const char *tag = id_text(id, ++lockd->last_id);
    size_t length;
    if (text) {
        struct line line = line_begin(room, LINE_BUFFER_SIZE, tag, text);
        length = line_end(&line);
    } else {
        request->ask.tag = tag;
        length = request_write(request, room, LINE_BUFFER_SIZE);
        request->ask.tag = "";
    }
    if (!length)
        return status_fail(LOCKD_TOO_LONG, "the request is longer than %d bytes", LINE_SIZE_MAX);
    lockd->output_end += length;
    return LOCKD_OK;
}

/* The call, its tokens and copies of its names are one block. */
static struct call *call_new(const struct ask *ask) {
    size_t count = ask->name_count;
    size_t size = sizeof(struct call) + count * (sizeof(uint64_t) + sizeof(char *)) + strlen(ask->owner) + 1;
    for (size_t i = 0; i < count; i++)
        size += strlen(ask->names[i]) + 1;
    struct call *call = malloc(size);
    if (!call)
        return NULL;
    *call = (struct call){.names = (const char **)(call->tokens + count), .name_count = count};
    STAILQ_INIT(&call->rows);
    char *strings = (char *)(call->names + count);
    call->owner = strings;
    strings = stpcpy(strings, ask->owner) + 1;
    for (size_t i = 0; i < count; i++) {
        call->names[i] = strings;
        call->tokens[i] = 0;
        strings = stpcpy(strings, ask->names[i]) + 1;
    }
    return call;
}

void call_allow(struct lockd *lockd, struct call *call, usec patience) {
    call->sent = boot_now();
    call->give_up = patience == NEVER ? NEVER : call->sent + patience;
    lockd->due = usec_min(lockd->due, call->give_up);
}

enum lockd_status call_start(struct lockd *lockd, struct request *request, const char *line,
                             enum audience audience, usec patience, struct call **started) {
    struct call *call = call_new(&request->ask);
    enum lockd_status status =
        call ? request_queue(lockd, request, line) : status_fail(LOCKD_SYSTEM, "out of memory");
    if (!call || status != LOCKD_OK) {
        free(call);
        return status;
    }
    call->entry.hash = lockd->last_id;
    call->verb = line ? VERBS : request->verb;
    call->audience = audience;
    call->fixed = request->ask.lease > 0;
    call_allow(lockd, call, patience);
    entries_add(&lockd->calls, &call->entry);
    *started = call;
    return LOCKD_OK;
}

void call_tell(struct lockd *lockd, enum verb verb, const char *subject, const char *owner, usec keep) {
    struct request request;
    request_init(&request, verb);
    request.ask.names[0] = subject;
    request.ask.name_count = 1;
    request.ask.owner = owner;
    request.ask.keep = keep;
    request_queue(lockd, &request, NULL);
}

void call_cancel(struct lockd *lockd, uint64_t id) {
    char tag[ID_SIZE];
    call_tell(lockd, VERB_CANCEL, id_text(tag, id), "", -1);
}

void call_free(struct call *call) {
    for (struct row *row = STAILQ_FIRST(&call->rows), *next; row; row = next) {
        next = STAILQ_NEXT(row, link);
        free(row);
    }
    free(call->message);
    free(call);
}

/* After a time-out the daemon may still act on a LOCK or UNLOCK, so the call stays to hear of that. */
void call_release(struct lockd *lockd, struct call *call) {
    if (call->status == LOCKD_TIMEOUT && !lockd->broken &&
        (call->verb == VERB_LOCK || call->verb == VERB_UNLOCK)) {
        call->audience = AUDIENCE_NONE;
        return;
    }
    entries_remove(&lockd->calls, &call->entry);
    call_free(call);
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
    if (!call->done)
        call_finish(lockd, call, status, message);
}

void call_expire(struct lockd *lockd, struct call *call) {
    if (call->verb == VERB_LOCK || call->verb == VERBS)
        call_cancel(lockd, call->entry.hash);
    enum lockd_status status = holds_update(lockd, call, LOCKD_TIMEOUT);
    call_fail(lockd, call, status,
              status == LOCKD_LOST ? "the lock is lost: lockd does not answer" : "lockd does not answer");
}

/* Keeps a copy for the caller's thread, as the handler must not run in the reader's. */
static void row_queue(struct lockd *lockd, struct call *call, const struct reply *reply, const char *line,
                      size_t length) {
    size_t count = reply->field_count;
    struct row *row = call->row_count < ROWS_QUEUED_MAX
                          ? malloc(sizeof *row + count * sizeof *row->fields + length + 1)
                          : NULL;
    if (!row) {
        call_cancel(lockd, call->entry.hash);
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
    call->give_up = NEVER;
    if (call->wake)
        pthread_cond_signal(call->wake);
}

static bool grant_read(struct call *call, const struct reply *reply, usec now) {
    uint64_t count;
    usec valid;
    if (!reply_number(reply, "count", &count))
        return false;
    call->count = (uint32_t)count;
    if (call->verb == VERB_UNLOCK)
        return true;
    if (reply_tokens(reply, call->tokens, call->name_count) != call->name_count ||
        !reply_ms(reply, "valid_ms", &valid) || !reply_ms(reply, "waited_ms", &call->waited))
        return false;
    /* Count from sending: the reply may have lain unread for any length of time. */
    call->deadline = usec_min(call->sent + call->waited, now) + valid;
    return true;
}

static void grant_return(struct lockd *lockd, const struct call *call) {
    for (size_t i = 0; i < call->name_count; i++)
        call_tell(lockd, VERB_UNLOCK, call->names[i], call->owner, call->count == 1 ? 0 : -1);
}

static void call_answer(struct lockd *lockd, struct call *call, const struct reply *reply, usec now) {
    enum lockd_status status = reply->kind == REPLY_OK     ? LOCKD_OK
                               : reply->kind == REPLY_BUSY ? LOCKD_BUSY
                                                           : status_from_error(reply->error);
    const char *message = status == LOCKD_BUSY ? "someone else has the lock" : reply->message;
    if (status == LOCKD_OK && call->verb != VERBS && !grant_read(call, reply, now)) {
        status = LOCKD_UNAVAILABLE;
        message = "lockd's reply lacks a field";
    }

    bool granted = status == LOCKD_OK && call->verb == VERB_LOCK;
    if (granted && (call->done || (call->once && call->count > 1))) {
        status = LOCKD_CONFLICT;
        message = "this thread already holds the lock: give each task an owner of its own";
    } else {
        enum lockd_status heard = status;
        status = holds_update(lockd, call, heard);
        if (status != heard)
            message = status == LOCKD_LOST ? "the lock is lost" : "out of memory";
    }
    if (granted && status != LOCKD_OK)
        grant_return(lockd, call);

    if (!call->done) {
        call_finish(lockd, call, status, message);
        return;
    }
    call->verb = VERBS; /* It timed out, and now has nothing more to hear. */
    if (call->audience == AUDIENCE_NONE)
        call_release(lockd, call);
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
    struct entry *entry = entries_chain(&lockd->calls, id);
    while (entry && entry->hash != id)
        entry = entry->next;
    struct call *call = (struct call *)entry;
    if (!call)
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
        grant->waited_ms = call->waited / MSEC;
        grant->count = call->count;
        memcpy(grant->tokens, call->tokens, call->name_count * sizeof *call->tokens);
    }
    return status_of_call(call);
}
