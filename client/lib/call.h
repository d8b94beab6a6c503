/* The table of requests in flight: starting, cancelling, ending and freeing them. */
#ifndef LOCKD_CLIENT_CALL_H
#define LOCKD_CLIENT_CALL_H

#include "client/lib/state.h"

/* Queues `line`, or the request if that is NULL. `timeout` is as for call_set_timeout(). */
enum lockd_status call_start(struct lockd *lockd, struct request_line *request, const char *line,
                             enum delivery delivery, usec timeout, struct call **started);
/* Starts a call of the library's own, with no time-out. NULL if out of memory. */
struct call *call_start_internal(struct lockd *lockd, struct request_line *request);
/* Queues the call's request again, for a new connection. False if out of memory. */
bool call_resend(struct lockd *lockd, struct call *call, usec now);
/* NULL if there is none. */
struct call *call_find(const struct lockd *lockd, uint64_t id);

/* Gives the daemon this long from now, or NEVER, to send a line of the reply. */
void call_set_timeout(struct lockd *lockd, struct call *call, usec timeout);
/* When the call times out, or NEVER. */
usec call_expiry(const struct lockd *lockd, const struct call *call);

void call_send_cancel(struct lockd *lockd, struct call *call);
/* For the program: cancels the call with this id, if it is still waiting. */
void call_cancel(struct lockd *lockd, uint64_t id);

/* Each of the next four may free a call with DELIVERY_NONE. */

/* Sets the result, and wakes the call's thread or queues its event. */
void call_finish(struct lockd *lockd, struct call *call, enum lockd_status status, const char *message);
/* Finishes it without the daemon's reply, unless it is done already. */
void call_fail(struct lockd *lockd, struct call *call, enum lockd_status status, const char *message);
/* Expects no reply any more. */
void call_forget(struct lockd *lockd, struct call *call);
/* Ends the program's use of a call, whatever its delivery. */
void call_release(struct lockd *lockd, struct call *call);
/* Does not take it out of the handle. */
void call_free(struct call *call);

/* Returns the result's status, and sets lockd_error() if that is a failure. */
enum lockd_status call_status(const struct call *call);
/* The same, and on success fills `grant`, which may be NULL. */
enum lockd_status call_deliver(const struct call *call, struct lockd_grant *grant, usec now);

#endif
