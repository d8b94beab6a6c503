/* WATCH: passes this host's events to those who asked, and drops what a slow one has no room for. */
#include "daemon/server/model.h"

#include "proto/words.h"

#include <string.h>
#include <time.h>

/* Events are written on a timer, so that a watcher adds no system call to anyone's request. */
#define WATCH_DELAY (10 * MSEC)

void watch_start(struct conn *conn, const struct request_line *request) {
    const char *tag = request->args.tag;
    if (conn->server->counts.watchers >= WATCHERS_MAX || conn->user->watchers >= USER_WATCHERS_MAX) {
        reply_limit(conn, tag, LIMIT_WATCHERS, "too many are watching already");
        return;
    }
    task_new(conn, tag, VERB_WATCH, request->args.names[0]);
    struct line row = reply_begin(conn, tag, "ROW");
    line_text(&row, "event", "start");
    reply_send(conn, &row);
}

/* Half of the room, so that a connection that watches can still have its requests served. */
static bool watcher_is_full(const struct task *watcher) {
    return watcher->conn->out.length >= UNSENT_MAX / 2 || output_backed_up(watcher->conn);
}

static void watcher_add(struct task *watcher, const struct line *row) {
    char start[TAG_SIZE_MAX + 2];
    struct line tag = line_begin(start, sizeof start, watcher->tag, "");
    output_add(watcher->conn, tag.text, tag.length);
    output_add(watcher->conn, row->text, row->length);
}

static void watcher_tell_missed(struct task *watcher) {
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
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);

    struct line row = line_begin(server->line, sizeof server->line, NULL, "ROW");
    line_text(&row, "event", kinds[event->kind]);
    line_ms(&row, "time_ms", wall.tv_sec * SEC + wall.tv_nsec / 1000);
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
            output_post(watcher->conn);
            continue;
        }
        if (!row.text)
            row = event_write(server, event);
        watcher_tell_missed(watcher);
        watcher_add(watcher, &row);
        /* In a burst, waiting for the timer would make even a quick watcher miss events. */
        if (watcher->conn->out.length >= UNSENT_MAX / 16)
            output_post(watcher->conn);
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
            watcher_tell_missed(watcher);
        if (watcher->conn->out.length)
            output_post(watcher->conn);
    }
}
