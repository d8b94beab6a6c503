/* Passes the lock table to another process, or to another version. */
#ifndef LOCKD_CORE_SNAPSHOT_H
#define LOCKD_CORE_SNAPSHOT_H

#include "daemon/base/tape.h"
#include "daemon/core/core.h"

/* The state format that core_save() writes. */
enum { CORE_FORMAT = 2 };

void peer_fields(struct tape *tape, struct peer *peer);

/* While set, no lease lingers, as this host is about to miss recalls. Returns by when none does. */
usec core_set_leaving(struct core *core, bool leaving, usec now);
/* True if no client holds, awaits or has lost anything. */
bool core_idle(const struct core *core);

/* Finishes with the clients that have gone, which may answer others. It must come before core_save(). */
void core_tidy(struct core *core, usec now);
/* The core can carry on afterwards. */
void core_save(struct core *core, struct tape *tape, usec now);
/* Fills a new core, to which as many clients have connected as the saved one had, in the same order.
 * Operations that were under way count as failed, and so are sent again. If the tape fails, the core is
 * fit only to be freed. */
void core_load(struct core *core, struct tape *tape, unsigned format, usec now);
unsigned core_bucket_count(const struct core *core);

#endif
