/* Reads a connection, splits its lines, and serves them in order and within its share of the turn. */
#include "daemon/server/input.h"

#include "daemon/base/memory.h"
#include "daemon/server/commands.h"
#include "daemon/server/conn.h"
#include "daemon/server/conn_close.h"
#include "daemon/server/output.h"
#include "daemon/server/queues.h"
#include "daemon/server/replies.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

/* `length` leaves out the LF. Returns what it counts for against `names_per_turn`. */
static size_t line_serve(struct conn *conn, char *line, size_t length) {
    if (length && line[length - 1] == '\r')
        length--;
    if (request_is_blank(line, length))
        return 1;
    struct request_line request;
    struct refusal refusal;
    conn->server->counts.requests++;
    if (request_parse(line, length, &request, &refusal)) {
        conn->awaits_reply = !*request.args.tag;
        command_run(conn, &request);
    } else {
        reply_error(conn, request.args.tag, refusal.error, refusal.sentence);
    }
    return request.args.name_count ? request.args.name_count : 1;
}

/* Refuses an unfinished line that is too long, may not be buffered, or can never be finished. */
static bool partial_line_refuse(struct conn *conn, char *line, size_t length) {
    bool too_long = length >= READ_SIZE;
    bool over_limit = length > THROTTLED_BUFFER_MAX && conn_is_throttled(conn);
    if (!too_long && !over_limit && !conn->input_ended)
        return false;
    conn->skipping_line = true;
    if (!too_long && !over_limit && request_is_blank(line, length))
        return true;
    struct request_line request;
    struct refusal refusal;
    request_parse(line, length - 1, &request, &refusal);
    const char *tag = request.args.tag;
    if (too_long)
        reply_error(conn, tag, refusal.error, refusal.sentence);
    else if (over_limit)
        reply_limit(conn, tag, LIMIT_BUFFERS,
                    "this user's connections hold too much unread or unfinished text");
    else /* It may have been cut short, and so name another lock. */
        reply_error(conn, tag, ERROR_BAD_REQUEST, "the last line lacks its newline");
    return true;
}

/* Serves whole lines until the connection must wait. Returns how many bytes it has consumed. */
static size_t bytes_serve(struct conn *conn, char *bytes, size_t count) {
    struct server *server = conn->server;
    size_t done = 0;
    conn->served_turn = server->turn;
    conn->has_backlog = false; /* or else each reply would put it in the serve queue */
    conn->congested = false;
    for (size_t names = 0; done < count;) {
        conn->congested = core_congested(server->core, conn->client);
        if (names >= server->names_per_turn || conn_is_blocked(conn) || conn->congested) {
            conn->has_backlog = true;
            break;
        }
        char *line = bytes + done;
        char *end = memchr(line, '\n', count - done);
        if (!end)
            return conn->skipping_line || partial_line_refuse(conn, line, count - done) ? count : done;
        if (!conn->skipping_line)
            names += line_serve(conn, line, (size_t)(end - line));
        conn->skipping_line = false;
        done += (size_t)(end - line) + 1;
    }
    return done;
}

static void buffered_serve(struct conn *conn) {
    conn_buffer_drop(conn, &conn->in, bytes_serve(conn, buffer_data(&conn->in), conn->in.length));
    if (conn->read_paused && !conn->has_backlog && !conn->input_ended)
        conn_resume_reading(conn);
    serve_queue_add(conn);
    conn_close_if_done(conn);
}

void input_serve_queued(struct server *server) {
    for (size_t left = server->serve_queue_length; left && server->serve_queue_length; left--) {
        struct conn *conn = TAILQ_FIRST(&server->serve_queue);
        serve_queue_remove(conn);
        if (conn->served_turn == server->turn && !conn->congested)
            serve_queue_add(conn);
        else
            buffered_serve(conn);
    }
}

static void input_end(struct conn *conn) {
    if (conn_has_hung_up(conn)) {
        conn_close(conn);
        return;
    }
    conn->input_ended = true;
    conn_pause_reading(conn);
    serve_queue_remove(conn);
    buffered_serve(conn);
}

static void input_read(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct conn *conn = context;
    struct server *server = conn->server;
    char *input = server->input;
    size_t size = conn_is_throttled(conn) ? THROTTLED_BUFFER_MAX : READ_SIZE;
    if (conn->in_serve_queue && !conn->congested)
        return;
    /* Pausing costs system calls, so a client with a backlog is read until that fills a buffer. */
    if (conn->has_backlog && conn->in.length >= size) {
        conn_pause_reading(conn);
        return;
    }
    ssize_t count = recv(fd, input, size, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count <= 0) {
        input_end(conn);
    } else if (conn->in.length) {
        conn_buffer_add(conn, &conn->in, input, (size_t)count);
        if (!conn->has_backlog)
            buffered_serve(conn);
    } else {
        size_t done = bytes_serve(conn, input, (size_t)count);
        conn_buffer_add(conn, &conn->in, input + done, (size_t)count - done);
        serve_queue_add(conn);
    }
    /* recv() wakes a client that is blocked in read(). A reply that follows at once shares the wake-up. */
    output_flush(server);
}

void input_start(struct conn *conn) {
    conn->readable = must(event_new(conn->server->base, conn->fd, EV_READ | EV_PERSIST, input_read, conn));
    conn_resume_reading(conn);
}
