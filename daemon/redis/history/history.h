/* Writes past holds to Redis, apart from the locks and a few at a time, so that no lock ever waits for that.
 */
#ifndef LOCKD_HISTORY_HISTORY_H
#define LOCKD_HISTORY_HISTORY_H

#include "daemon/redis/history/past_hold.h"

struct event_base;
struct history;

/* Hears of holds from the core, and from the store of those that dead hosts have left. */
struct history *history_new(struct event_base *base, const struct conf *conf, struct store *store);
/* After store_free(). */
void history_free(struct history *history);

/* Takes the hold over. */
void history_add(struct history *history, struct past_hold *hold);
/* True while there is something to write, and Redis takes it. */
bool history_is_writing(const struct history *history);
/* How many holds were left out because too many waited. */
uint64_t history_dropped(const struct history *history);

#endif
