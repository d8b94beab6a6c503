/* Whether locks can be granted, and the sentence that says why not. */
#ifndef LOCKD_CORE_TROUBLE_H
#define LOCKD_CORE_TROUBLE_H

#include "daemon/core/state.h"

#define SHUTDOWN_MESSAGE "lockd is shutting down"

bool bucket_can_grant(const struct bucket *bucket, usec now);
/* Why a TRY fails; REASON_NONE if it can be granted, or will be able to in a moment. */
enum reason bucket_reason(const struct bucket *bucket, usec now);
/* The sentence for any reason but REASON_NONE. It lives until the next call. */
const char *bucket_trouble(struct core *core, const struct bucket *bucket, enum reason reason, usec now);

#endif
