/* Adds reply lines to a connection's output. */
#include "daemon/server/replies.h"

#include "daemon/base/log.h"
#include "daemon/server/conn.h"
#include "daemon/server/queues.h"
#include "proto/text.h"
#include "proto/words.h"

struct line reply_begin(struct conn *conn, const char *tag, const char *word) {
    return line_begin(conn->server->line, sizeof conn->server->line, tag, word);
}

void reply_send(struct conn *conn, struct line *line) {
    size_t length = line_end(line);
    if (!length)
        log_line(LOG_WARNING, "left out of a reply a line of over %d bytes", LINE_SIZE_MAX);
    conn_add_output(conn, line->text, length);
    write_queue_add(conn);
}

void reply_finish(struct conn *conn, const char *tag, struct line *line) {
    reply_send(conn, line);
    if (*tag)
        return;
    conn->awaits_reply = false;
    serve_queue_add(conn);
}

void reply_failure(struct conn *conn, const char *tag, enum error_code error, enum reason reason,
                   const char *sentence) {
    /* The sentence may quote Redis at any length. */
    char shortened[2048];
    struct line line = reply_begin(conn, tag, "ERR");
    line_word(&line, error_word(error));
    if (error == ERROR_UNAVAILABLE)
        line_text(&line, "reason", reason_word(reason ? reason : REASON_OTHER));
    line_word(&line, text_printable(shortened, sizeof shortened, sentence));
    conn->server->counts.errors[error]++;
    reply_finish(conn, tag, &line);
}

void reply_error(struct conn *conn, const char *tag, enum error_code error, const char *sentence) {
    reply_failure(conn, tag, error, REASON_NONE, sentence);
}

void reply_limit(struct conn *conn, const char *tag, enum limit limit, const char *sentence) {
    conn->server->counts.refusals[limit]++;
    reply_error(conn, tag, ERROR_LIMIT, sentence);
}
