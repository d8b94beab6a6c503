/* Adds reply lines to a connection's output. Nothing is written to the socket here. */
#ifndef LOCKD_SERVER_REPLIES_H
#define LOCKD_SERVER_REPLIES_H

#include "daemon/server/state.h"

/* All replies share one line buffer: send this line before beginning another. */
struct line reply_begin(struct conn *conn, const char *tag, const char *word);
/* Sends a row or a notice. */
void reply_send(struct conn *conn, struct line *line);
/* Sends the last line of the reply to the request that has this tag. */
void reply_finish(struct conn *conn, const char *tag, struct line *line);

/* These finish a request with ERR, and count it. Only ERROR_UNAVAILABLE shows its `reason`. */
void reply_failure(struct conn *conn, const char *tag, enum error_code error, enum reason reason,
                   const char *sentence);
void reply_error(struct conn *conn, const char *tag, enum error_code error, const char *sentence);
void reply_limit(struct conn *conn, const char *tag, enum limit limit, const char *sentence);

#endif
