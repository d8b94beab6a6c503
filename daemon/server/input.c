/* Reads a connection, splits its lines, and serves them in order and within its share of the turn. */
#include "daemon/server/model.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>

static bool input_stalled(const struct conn *conn) {
    return conn->held_up || output_backed_up(conn);
}

void input_wake(struct conn *conn) {
    struct server *server = conn->server;
    if (!conn->behind || input_stalled(conn))
        return;
    /* Congestion ends with news from Redis, which wakes the loop anyway. */
    server->busy = server->busy || !conn->congested;
    if (conn->queued)
        return;
    conn->queued = true;
    server->ready_count++;
    TAILQ_INSERT_TAIL(&server->ready, conn, ready_link);
}

void input_unqueue(struct conn *conn) {
    if (!conn->queued)
        return;
    conn->queued = false;
    conn->server->ready_count--;
    TAILQ_REMOVE(&conn->server->ready, conn, ready_link);
}

/* `length` leaves out the LF. Returns how much of the connection's share it took. */
static size_t line_serve(struct conn *conn, char *line, size_t length) {
    if (length && line[length - 1] == '\r')
        length--;
    if (request_is_blank(line, length))
        return 1;
    struct request_line request;
    struct refusal refusal;
    conn->server->counts.requests++;
    if (request_parse(line, length, &request, &refusal)) {
        conn->held_up = !*request.args.tag;
        command_run(conn, &request);
    } else {
        reply_error(conn, request.args.tag, refusal.error, refusal.sentence);
    }
    return request.args.name_count ? request.args.name_count : 1;
}

/* Refuses a line whose end has not come, if waiting for that would be of no use. */
static bool fragment_refuse(struct conn *conn, char *fragment, size_t length) {
    bool endless = length >= READ_SIZE;
    bool costly = length > RATION && conn_rationed(conn);
    if (!endless && !costly && !conn->ended)
        return false;
    conn->skipping = true;
    if (!endless && !costly && request_is_blank(fragment, length))
        return true;
    struct request_line request;
    struct refusal refusal;
    request_parse(fragment, length - 1, &request, &refusal);
    const char *tag = request.args.tag;
    if (endless)
        reply_error(conn, tag, refusal.error, refusal.sentence);
    else if (costly)
        reply_limit(conn, tag, LIMIT_BUFFERS,
                    "this user's connections hold too much unread or unfinished text");
    else /* It may have been cut short, and so name another lock. */
        reply_error(conn, tag, ERROR_BAD_REQUEST, "the last line lacks its newline");
    return true;
}

/* Returns how many of the bytes it is done with. */
static size_t bytes_serve(struct conn *conn, char *bytes, size_t count) {
    struct server *server = conn->server;
    size_t done = 0;
    conn->served = server->turn;
    conn->behind = false; /* or else each reply would queue it */
    conn->congested = false;
    for (size_t spent = 0; done < count;) {
        conn->congested = core_congested(server->core, conn->client);
        if (spent >= server->share || input_stalled(conn) || conn->congested) {
            conn->behind = true;
            break;
        }
        char *line = bytes + done;
        char *end = memchr(line, '\n', count - done);
        if (!end)
            return conn->skipping || fragment_refuse(conn, line, count - done) ? count : done;
        if (!conn->skipping)
            spent += line_serve(conn, line, (size_t)(end - line));
        conn->skipping = false;
        done += (size_t)(end - line) + 1;
    }
    return done;
}

static void kept_serve(struct conn *conn) {
    conn_buffer_drop(conn, &conn->in, bytes_serve(conn, buffer_data(&conn->in), conn->in.length));
    if (conn->parked && !conn->behind && !conn->ended)
        conn_unpark(conn);
    input_wake(conn);
    conn_close_if_done(conn);
}

void input_serve_ready(struct server *server) {
    for (size_t left = server->ready_count; left && server->ready_count; left--) {
        struct conn *conn = TAILQ_FIRST(&server->ready);
        input_unqueue(conn);
        if (conn->served == server->turn && !conn->congested)
            input_wake(conn);
        else
            kept_serve(conn);
    }
}

static void input_end(struct conn *conn) {
    if (conn_hung_up(conn)) {
        conn_close(conn);
        return;
    }
    conn->ended = true;
    conn_park(conn);
    input_unqueue(conn);
    kept_serve(conn);
}

void input_read(evutil_socket_t fd, short what, void *context) {
    (void)what;
    struct conn *conn = context;
    struct server *server = conn->server;
    char *input = server->input;
    size_t size = conn_rationed(conn) ? RATION : READ_SIZE;
    if (conn->queued && !conn->congested)
        return;
    /* Parking costs system calls, so a waiting client is read until it has sent a good deal. */
    if (conn->behind && conn->in.length >= size) {
        conn_park(conn);
        return;
    }
    ssize_t count = recv(fd, input, size, 0);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count <= 0) {
        input_end(conn);
    } else if (conn->in.length) {
        conn_buffer_add(conn, &conn->in, input, (size_t)count);
        if (!conn->behind)
            kept_serve(conn);
    } else {
        size_t done = bytes_serve(conn, input, (size_t)count);
        conn_buffer_add(conn, &conn->in, input + done, (size_t)count - done);
        input_wake(conn);
    }
    /* Reading wakes a client that is blocked in read(). A reply that follows at once shares that wake-up. */
    output_flush(server);
}
