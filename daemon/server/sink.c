/* The core's callbacks: they turn its answers, losses and events into lines, and count them. */
#include "daemon/server/sink.h"

#include "daemon/base/clock.h"
#include "daemon/server/replies.h"
#include "daemon/server/watch.h"
#include "proto/words.h"

static void on_answer(void *context, const char *tag, const struct answer *answer) {
    struct conn *conn = context;
    if (answer->kind == ANSWER_ERROR) {
        conn->server->counts.refusals[LIMIT_LOCKS] += answer->error == ERROR_LIMIT;
        reply_failure(conn, tag, answer->error, answer->reason, answer->message);
        return;
    }
    struct line line = reply_begin(conn, tag, answer->kind == ANSWER_BUSY ? "BUSY" : "OK");
    if (answer->kind == ANSWER_GRANT) {
        line_numbers(&line, "token", answer->tokens, answer->token_count);
        line_number(&line, "count", answer->count);
        line_ms(&line, "valid_ms", answer->valid);
        line_ms(&line, "waited_ms", answer->waited);
        if (answer->lease != NEVER)
            line_ms(&line, "lease_ms", answer->lease);
    } else if (answer->kind == ANSWER_RELEASED) {
        line_number(&line, "count", answer->count);
    } else {
        conn->server->counts.busy++;
    }
    reply_finish(conn, tag, &line);
}

static void on_lost(void *context, const struct claim_view *claim, enum loss reason, usec valid) {
    struct line line = reply_begin(context, NULL, "* LOST");
    line_name(&line, claim->name);
    line_number(&line, "token", claim->token);
    line_text(&line, "reason", loss_word(reason));
    line_ms(&line, "valid_ms", valid);
    if (*claim->owner)
        line_text(&line, "owner", claim->owner);
    reply_send(context, &line);
}

static void on_event(void *context, const struct lock_event *event) {
    struct server *server = context;
    struct server_counts *counts = &server->counts;
    counts->events[event->kind]++;
    if (event->kind == EVENT_GRANT)
        histogram_add(&counts->waited, event->claim.age);
    else if (event->kind == EVENT_LOSS || (event->kind == EVENT_RELEASE && !event->claim.lost))
        histogram_add(&counts->held, event->claim.age);
    if (event->kind == EVENT_LOSS) {
        counts->losses[event->reason]++;
        loss_log_add(&server->loss_log, event, clock_now());
    }
    if (counts->watchers)
        watch_publish(server, event);
}

static enum liveness on_probe(void *server, uint32_t slot) {
    return alive_probe(&((struct server *)server)->alive, slot);
}

struct core_sink sink_for(struct server *server) {
    return (struct core_sink){
        .context = server, .answer = on_answer, .lost = on_lost, .event = on_event, .probe = on_probe};
}
