/* Finds a client's held locks, and finishes its UNLOCK, EXTEND or DOWNGRADE. */
#ifndef LOCKD_CORE_HOLDER_H
#define LOCKD_CORE_HOLDER_H

#include "daemon/core/request.h"

/* How long an answer waits for Redis to hear of the change, beyond the usual round trips. A stall that is
 * longer counts as a failure of the link anyway. */
#define HOLDER_TIMEOUT (2500 * MSEC)

#define NOT_HELD_MESSAGE "this connection and owner do not hold that lock"

/* Fills `claims` in the order asked. ERROR_LOST if any is lost, ERROR_NOT_HELD if any is missing. */
enum error_code holder_find(struct core *core, struct client *client, const struct lock_args *args,
                            struct claim **claims, usec now);
/* The same, but answers the client with the error, if any. True if all the names are held. */
bool holder_find_or_answer(struct core *core, struct client *client, const struct lock_args *args,
                           struct claim **claims, usec now);
/* Answers as CHECK does: with the tokens and validity of the names, or with an error. */
void holder_answer_check(struct core *core, struct client *client, const struct lock_args *args, usec now);
struct answer holder_unlock_answer(bool lost, uint32_t count);

/* For a woken UNLOCK, EXTEND or DOWNGRADE: answers it once Redis has heard of it, or its time is up. */
void holder_advance(struct core *core, struct request *request, usec now);

#endif
