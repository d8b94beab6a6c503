/* Writes each change of the lock table to the journal. These calls do nothing while there is none. */
#ifndef LOCKD_CORE_SAVE_H
#define LOCKD_CORE_SAVE_H

#include "daemon/core/keep.h"

void journal_session(struct core *core, struct bucket *bucket);
void journal_client(struct core *core, const struct client *client);
void journal_name(struct core *core, const struct lock *lock);
void journal_keep(struct core *core, const struct keep *keep);
void journal_claim(struct core *core, struct claim *claim);
/* Removes the record of a client, lock, keep or claim. */
void journal_end(struct core *core, const void *object);

#endif
