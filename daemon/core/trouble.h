/* Whether locks can be granted, and the sentence that says why not. */
#ifndef LOCKD_CORE_TROUBLE_H
#define LOCKD_CORE_TROUBLE_H

#include "daemon/core/state.h"

bool bucket_can_grant(const struct bucket *bucket, usec now);
/* Why a TRY fails; NULL if it can be granted, or will be able to in a moment. */
const char *bucket_trouble(struct core *core, const struct bucket *bucket, usec now);

#endif
