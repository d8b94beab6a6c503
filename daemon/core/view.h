/* Shows holders and waiters to operators. */
#ifndef LOCKD_CORE_VIEW_H
#define LOCKD_CORE_VIEW_H

#include "daemon/core/claim.h"

struct claim_view claim_view(const struct claim *claim, usec now);
void claim_report(struct core *core, const struct claim *claim, enum event_kind kind, usec now);
/* Completes `end`, of which the kind and reason are set. */
void claim_report_end(struct core *core, const struct claim *claim, struct hold_end end, usec now);

#endif
