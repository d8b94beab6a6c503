/* Each hold's safe deadline: renewing it, and declaring the loss if that fails. */
#ifndef LOCKD_CLIENT_DEADLINE_H
#define LOCKD_CLIENT_DEADLINE_H

#include "client/lib/state.h"

/* Moves the deadline to what the call's reply has promised, and schedules the next renewal. */
void deadline_advance(struct lockd *lockd, struct hold *hold, const struct call *call);
/* Asks for a renewal or declares the loss, if that is due. */
void deadline_enforce(struct lockd *lockd, struct hold *hold, usec now);
/* How long a CHECK or RENEW that is sent now may go unanswered before the hold is lost. */
usec deadline_reply_timeout(const struct hold *hold, usec now);
/* The reason for a loss that the library declares itself. */
enum loss deadline_loss_reason(const struct hold *hold, usec now);

#endif
