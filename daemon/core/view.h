/* Describes holders and waiters, for events, listings and the history. */
#ifndef LOCKD_CORE_VIEW_H
#define LOCKD_CORE_VIEW_H

#include "daemon/core/claim.h"

struct claim_view claim_view(const struct claim *claim, usec now);
/* Gives the sink an event. */
void claim_report(struct core *core, const struct claim *claim, enum event_kind kind, usec now);
/* Gives the history the end of a hold. The caller sets only its kind and reason. */
void claim_report_end(struct core *core, const struct claim *claim, struct hold_end end, usec now);

#endif
