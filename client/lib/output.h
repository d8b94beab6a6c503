/* Requests as tagged lines, queued until the socket takes them. */
#ifndef LOCKD_CLIENT_OUTPUT_H
#define LOCKD_CLIENT_OUTPUT_H

#include "client/lib/state.h"

enum { TAG_TEXT_SIZE = 24 };

/* The tag of the request with this id. It points into `buffer`. */
const char *tag_format(char buffer[TAG_TEXT_SIZE], uint64_t id);
/* A request with one name or other subject, which may be "". */
void request_about(struct request_line *request, enum verb verb, const char *subject, const char *owner);

/* Queues `text`, or the request if that is NULL. With no connection the line is only checked. */
enum lockd_status output_add(struct lockd *lockd, uint64_t id, struct request_line *request,
                             const char *text);
/* Queues a request whose reply is ignored, and which is never sent again. False on failure. */
bool output_send(struct lockd *lockd, struct request_line *request);
/* Writes as much as the socket takes without blocking. */
void output_flush(struct lockd *lockd);
void output_discard(struct lockd *lockd);

#endif
