/* Ways in which Redis loses data, and checks that no lock has two holders meanwhile. */
#ifndef LOCKD_TESTS_DATA_LOSS_H
#define LOCKD_TESTS_DATA_LOSS_H

#include "tests/support/fleet.h"

enum data_loss { BY_RESTART, BY_EVICTION, BY_FLUSH, BY_DELETION, BY_OLD_SNAPSHOT, DATA_LOSSES };

/* The last needs an earlier redis_save(). */
void data_lose(struct redis *redis, enum data_loss loss);

/* Waits for the rival to be granted the name. Fails if that is within the validity of the holder, whose
 * daemon must be cut off from Redis, or if the token does not rise. */
void rival_await_takeover(struct talk *rival, struct talk *holder, const char *name);
/* For a rival that has asked for the name. Watches for this long, and fails if it is granted while the
 * holder's lock is valid. Returns whether it was granted, which the holder's loss of the lock allows. */
bool rival_watch(struct talk *rival, struct talk *holder, const char *name, usec duration);

#endif
