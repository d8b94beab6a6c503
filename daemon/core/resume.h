/* Looks after the claims that an earlier daemon left, until their client confirms them.
 *
 * A client that reconnects lists what it holds (HOLD), and asks again for what it wants (LOCK). Until then
 * its claims are unconfirmed. */
#ifndef LOCKD_CORE_RESUME_H
#define LOCKD_CORE_RESUME_H

#include "daemon/core/claim.h"

/* Gives an unconfirmed waiter a dormant request, which keeps its place in the queue. */
void claim_wait_dormant(struct core *core, struct claim *claim, usec now);
/* Hands an unconfirmed claim to the LOCK that asks for it again, or frees it and returns NULL. */
struct claim *claim_take_over(struct core *core, struct claim *claim, const struct lock_args *args, usec now);
/* Frees an unconfirmed claim. Its client never heard of a grant, so that leaves no keep behind. */
void claim_drop(struct core *core, struct claim *claim, usec now);

#endif
