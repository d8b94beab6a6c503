/* Sends each verb to the code that answers it. */
#include "daemon/server/commands.h"

#include "daemon/base/clock.h"
#include "daemon/server/dispatch.h"
#include "daemon/server/peer.h"
#include "daemon/server/replies.h"
#include "daemon/server/task.h"
#include "daemon/server/watch.h"
#include "proto/text.h"

#include <string.h>

static void command_ping(struct conn *conn, const struct request_line *request) {
    struct line ok = reply_begin(conn, request->args.tag, "OK");
    reply_finish(conn, request->args.tag, &ok);
}

static void command_hello(struct conn *conn, const struct request_line *request) {
    if (request->client) {
        text_printable(conn->peer.client, sizeof conn->peer.client, request->client);
        core_set_peer(conn->server->core, conn->client, &conn->peer);
    }
    struct line ok = reply_begin(conn, request->args.tag, "OK");
    line_number(&ok, "protocol", PROTOCOL_VERSION);
    line_text(&ok, "version", LOCKD_VERSION);
    line_text(&ok, "host", conn->server->conf->host_name);
    reply_finish(conn, request->args.tag, &ok);
}

static void command_job(struct conn *conn, const struct request_line *request) {
    core_set_job(conn->server->core, conn->client, &request->job);
    command_ping(conn, request);
}

static void command_help(struct conn *conn, const struct request_line *request) {
    for (enum verb verb = 0; verb < VERBS; verb++) {
        const struct verb_spec *spec = verb_spec(verb);
        char options[OPTIONS * 16] = "";
        size_t length = 0;
        for (enum option_key option = 0; option < OPTIONS; option++)
            if (spec->options & OPTION_BIT(option))
                length += (size_t)snprintf(options + length, sizeof options - length, "%s%s",
                                           length ? "," : "", option_spec(option)->key);
        struct line row = reply_begin(conn, request->args.tag, "ROW");
        line_text(&row, "verb", spec->word);
        if (spec->subject != SUBJECT_NONE)
            line_text(&row, "takes", subject_word(spec->subject));
        if (length)
            line_text(&row, "options", options);
        line_text(&row, "help", spec->help);
        reply_send(conn, &row);
    }
    command_ping(conn, request);
}

static bool cancel_task(struct conn *conn, const char *tag) {
    struct task *task;
    LIST_FOREACH (task, &conn->tasks, conn_link)
        /* An upgrade that has begun cannot be called off. */
        if (strcmp(task->tag, tag) == 0 && task->query.verb != VERB_UPGRADE) {
            task_abort(task, ERROR_CANCELLED, "the request was cancelled");
            return true;
        }
    return false;
}

static void command_cancel(struct conn *conn, const struct request_line *request) {
    const char *target_tag = request->args.names[0];
    bool cancelled = core_cancel(conn->server->core, conn->client, target_tag, clock_now()) ||
                     cancel_task(conn, target_tag);
    struct line ok = reply_begin(conn, request->args.tag, "OK");
    line_number(&ok, "cancelled", cancelled);
    reply_finish(conn, request->args.tag, &ok);
}

static void command_renew(struct conn *conn, const struct request_line *request) {
    usec valid = core_renew(conn->server->core, conn->client, clock_now());
    struct line ok = reply_begin(conn, request->args.tag, "OK");
    line_ms(&ok, "valid_ms", valid);
    reply_finish(conn, request->args.tag, &ok);
}

/* The slot is ignored unless its byte is locked now, since only the loss of that lock shows a death. */
static void command_session(struct conn *conn, const struct request_line *request) {
    struct server *server = conn->server;
    uint32_t slot = (uint32_t)request->slot;
    bool slot_is_locked = slot && alive_probe(&server->alive, slot) == LIVENESS_ALIVE;
    enum session_start start = core_start_session(server->core, &conn->client, request->args.names[0],
                                                  slot_is_locked ? slot : 0, clock_now());
    if (start == SESSION_REFUSED) {
        reply_error(conn, request->args.tag, ERROR_CONFLICT,
                    "SESSION must come before any lock is asked for, and once; a session has one connection");
        return;
    }
    struct line ok = reply_begin(conn, request->args.tag, "OK");
    line_number(&ok, "resumed", start == SESSION_RESUMED);
    reply_finish(conn, request->args.tag, &ok);
}

static void command_hold(struct conn *conn, const struct request_line *request) {
    core_confirm(conn->server->core, conn->client, &request->args, request->token, (uint32_t)request->count,
                 clock_now());
}

static void command_resumed(struct conn *conn, const struct request_line *request) {
    core_end_resume(conn->server->core, conn->client, clock_now());
    command_ping(conn, request);
}

/* A verb with no entry is an operator's query. */
static const struct {
    void (*by_core)(struct core *core, struct client *client, const struct lock_args *args, usec now);
    void (*by_server)(struct conn *conn, const struct request_line *request);
} commands[VERBS] = {
    [VERB_LOCK] = {.by_core = core_lock},          [VERB_TRY] = {.by_core = core_lock},
    [VERB_UNLOCK] = {.by_core = core_unlock},      [VERB_CHECK] = {.by_core = core_check},
    [VERB_EXTEND] = {.by_core = core_extend},      [VERB_DOWNGRADE] = {.by_core = core_downgrade},
    [VERB_CANCEL] = {.by_server = command_cancel}, [VERB_PING] = {.by_server = command_ping},
    [VERB_HELLO] = {.by_server = command_hello},   [VERB_JOB] = {.by_server = command_job},
    [VERB_HELP] = {.by_server = command_help},     [VERB_RENEW] = {.by_server = command_renew},
    [VERB_WATCH] = {.by_server = watch_start},     [VERB_SESSION] = {.by_server = command_session},
    [VERB_HOLD] = {.by_server = command_hold},     [VERB_RESUMED] = {.by_server = command_resumed},
};

bool command_is_query(enum verb verb) {
    return !commands[verb].by_core && !commands[verb].by_server;
}

void command_run(struct conn *conn, const struct request_line *request) {
    struct server *server = conn->server;
    enum verb verb = request->verb;
    if (verb_spec(verb)->admin && !peer_is_admin(conn->fd, server->conf->admin_gid))
        reply_error(conn, request->args.tag, ERROR_DENIED,
                    "only root, the daemon's user and members of its admin_group may do that");
    else if (commands[verb].by_core)
        commands[verb].by_core(server->core, conn->client, &request->args, clock_now());
    else if (commands[verb].by_server)
        commands[verb].by_server(conn, request);
    else
        query_start(conn, request);
}
