/* What the outcome of a call does to the holds: a reply, a time-out, or an unlock with the daemon away. */
#ifndef LOCKD_CLIENT_OUTCOME_H
#define LOCKD_CLIENT_OUTCOME_H

#include "client/lib/state.h"

/* Updates the holds that the call is about, and returns the status that the program should see. */
enum lockd_status outcome_apply(struct lockd *lockd, struct call *call, enum lockd_status status);
/* Ends a call whose call_expiry() has come. */
void outcome_time_out(struct lockd *lockd, struct call *call);
/* Ends an UNLOCK at once, if its result is known without the daemon; the request is still sent. Does nothing
 * to other calls. */
void outcome_unlock_early(struct lockd *lockd, struct call *call, usec now);

#endif
