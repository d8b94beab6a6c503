/* Reads the parts of an upgrade's state that format 1 had in another form. */
#ifndef LOCKD_CORE_SNAPSHOT_FORMAT1_H
#define LOCKD_CORE_SNAPSHOT_FORMAT1_H

#include "daemon/core/lock.h"

#include "daemon/base/tape.h"

void format1_settings_load(struct core *core, struct tape *tape);
void format1_session_load(struct tape *tape, struct session *session);
/* After its holders. */
void format1_lock_load(struct core *core, struct tape *tape, struct lock *lock, usec now);

#endif
