/* Answers a client, and ends its request. */
#ifndef LOCKD_CORE_ANSWER_H
#define LOCKD_CORE_ANSWER_H

#include "daemon/core/request.h"

/* For a command that fails at once, before it has a `struct request`. */
void answer_error(struct core *core, struct client *client, const char *tag, enum error_code error,
                  const char *message);
/* The answer for a request that has failed. */
struct answer request_error(const struct request *request);
/* A grant with no limit yet on its validity. */
struct answer answer_grant(const uint64_t *tokens, size_t count);
/* Lowers a grant's validity and fixed lease to the claim's. */
void answer_cap_validity(const struct core *core, const struct claim *claim, struct answer *answer, usec now);
/* Sends `answer`, unless that is NULL, and frees the request with the claims that it has not been granted. */
void request_end(struct core *core, struct request *request, const struct answer *answer, usec now);

#endif
