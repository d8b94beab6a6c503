/* The table of locks that the program holds, or has lost and not yet unlocked. */
#ifndef LOCKD_CLIENT_HOLD_H
#define LOCKD_CLIENT_HOLD_H

#include "client/lib/state.h"

/* NULL if there is none. */
struct hold *hold_find(const struct lockd *lockd, const char *name, const char *owner);
/* A hold with a count of 0. NULL if out of memory. */
struct hold *hold_add(struct lockd *lockd, const char *name, const char *owner);
/* Frees it, and drops its event if the program has not taken that. */
void hold_remove(struct lockd *lockd, struct hold *hold);
/* Marks it lost and queues the event. Only the first loss counts. */
void hold_lose(struct lockd *lockd, struct hold *hold, enum loss reason);
/* Returns LOCKD_LOST, with lockd_error() and lockd_reason() set. */
enum lockd_status hold_loss_status(const struct hold *hold);
/* Unlocks once, or a lost hold with all its re-entries, and waits for no reply. May free the hold. */
void hold_unlock(struct lockd *lockd, struct hold *hold, usec keep);

#endif
