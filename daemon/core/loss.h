/* Applies the end of a lease, a session or a fixed hold to the holders. */
#ifndef LOCKD_CORE_LOSS_H
#define LOCKD_CORE_LOSS_H

#include "daemon/core/claim.h"

/* lock_step() for the events that can end or threaten a hold. The holders are told. */
struct lease_outcome lock_apply_event(struct core *core, struct lock *lock, const struct lease_event *event,
                                      usec now);
/* Passes a change of the bucket's session on to the journal, its locks and the ledger. */
void bucket_apply_change(struct core *core, struct bucket *bucket, enum session_change change, usec now);

/* These apply what has run out by `now`. Timers can be late, so call them before relying on a hold. */
void buckets_expire(struct core *core, usec now);
void lock_expire(struct core *core, struct lock *lock, usec now);
/* It covers the claim's lock and the sessions too. */
void claim_expire(struct core *core, struct claim *claim, usec now);

/* Works out when buckets_expire() next has work. Call it after a session's validity has changed. */
void buckets_plan_expiry(struct core *core);

#endif
