/* WATCH: passes this host's events to those who asked, and drops what a slow one has no room for. */
#include "daemon/server/watch.h"

#include "daemon/base/clock.h"
#include "daemon/server/conn.h"
#include "daemon/server/queues.h"
#include "daemon/server/replies.h"
#include "daemon/server/task.h"
#include "proto/words.h"

#include <string.h>

enum { WATCHERS_MAX = 64, USER_WATCHERS_MAX = 16 };

/* Events are written on a timer, so that a watcher adds no system call to anyone's request. */
#define WATCH_DELAY (10 * MSEC)

void watch_start(struct conn *conn, const struct request_line *request) {
    const char *tag = request->args.tag;
    if (conn->server->counts.watchers >= WATCHERS_MAX || conn->account->watchers >= USER_WATCHERS_MAX) {
        reply_limit(conn, tag, LIMIT_WATCHERS, "too many are watching already");
        return;
    }
    task_new(conn, tag, VERB_WATCH, request->args.names[0]);
    struct line row = reply_begin(conn, tag, "ROW");
    line_text(&row, "event", "start");
    reply_send(conn, &row);
}

/* At half of UNSENT_MAX, so that a connection that watches can still have its requests served. */
static bool watcher_is_full(const struct task *watcher) {
    return watcher->conn->out.length >= UNSENT_MAX / 2 || conn_output_is_full(watcher->conn);
}

static void watcher_add(struct task *watcher, const struct line *row) {
    char start[TAG_SIZE_MAX + 2];
    struct line tag = line_begin(start, sizeof start, watcher->tag, "");
    conn_add_output(watcher->conn, tag.text, tag.length);
    conn_add_output(watcher->conn, row->text, row->length);
}

static void watcher_report_missed(struct task *watcher) {
    if (!watcher->missed)
        return;
    char text[64];
    struct line row = line_begin(text, sizeof text, NULL, "ROW");
    line_text(&row, "event", "missed");
    line_number(&row, "count", watcher->missed);
    line_end(&row);
    watcher_add(watcher, &row);
    watcher->missed = 0;
}

static struct line event_write(struct server *server, const struct lock_event *event) {
    static const char *const kinds[EVENT_KINDS] = {
        [EVENT_WAIT] = "wait",       [EVENT_GRANT] = "grant", [EVENT_RELEASE] = "release",
        [EVENT_GIVE_UP] = "give-up", [EVENT_LOSS] = "loss",
    };
    const struct claim_view *claim = &event->claim;
    struct line row = line_begin(server->line, sizeof server->line, NULL, "ROW");
    line_text(&row, "event", kinds[event->kind]);
    line_ms(&row, "time_ms", clock_wall());
    line_text(&row, "name", claim->name);
    line_text(&row, "mode", mode_word(claim->mode));
    if (claim->limit)
        line_number(&row, "limit", claim->limit);
    if (claim->token)
        line_number(&row, "token", claim->token);
    if (event->kind == EVENT_GRANT || event->kind == EVENT_GIVE_UP)
        line_ms(&row, "waited_ms", claim->age);
    else if (event->kind != EVENT_WAIT)
        line_ms(&row, "held_ms", claim->age);
    if (event->kind == EVENT_LOSS)
        line_text(&row, "reason", loss_word(event->reason));
    claim_write_who(claim, &row);
    line_end(&row);
    return row;
}

void watch_schedule(struct server *server) {
    if (!evtimer_pending(server->watch_timer, NULL))
        evtimer_add(server->watch_timer, &(struct timeval){.tv_usec = WATCH_DELAY});
}

void watch_publish(struct server *server, const struct lock_event *event) {
    struct line row = {0};
    struct task *watcher;
    TAILQ_FOREACH (watcher, &server->watchers, link) {
        if (strncmp(event->claim.name, watcher->name, strlen(watcher->name)) != 0)
            continue;
        if (watcher_is_full(watcher)) {
            watcher->missed++;
            server->counts.events_missed++;
            write_queue_add(watcher->conn);
            continue;
        }
        if (!row.text)
            row = event_write(server, event);
        watcher_report_missed(watcher);
        watcher_add(watcher, &row);
        /* In a burst, waiting for the timer would make even a quick watcher miss events. */
        if (watcher->conn->out.length >= UNSENT_MAX / 16)
            write_queue_add(watcher->conn);
    }
    if (row.text)
        watch_schedule(server);
}

void watch_flush(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct server *server = context;
    struct task *watcher;
    TAILQ_FOREACH (watcher, &server->watchers, link) {
        if (!watcher_is_full(watcher))
            watcher_report_missed(watcher);
        if (watcher->conn->out.length)
            write_queue_add(watcher->conn);
    }
}
