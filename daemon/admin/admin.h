/* Answers operators' requests, such as LIST and DOCTOR, from the core and Redis; and keeps the history. */
#ifndef LOCKD_ADMIN_ADMIN_H
#define LOCKD_ADMIN_ADMIN_H

#include "conf/conf.h"
#include "daemon/journal/journal.h"
#include "daemon/redis/store.h"
#include "daemon/server/query.h"

struct admin *admin_new(struct event_base *base, const struct conf *conf, struct server *server,
                        struct store *store, const struct journal *journal);
/* Serves the metrics over HTTP if metrics_listen is set. False, with the reason in `error`, if it cannot. */
bool admin_listen(struct admin *admin, char error[CONF_ERROR_SIZE]);
/* True while some history would be lost if the process ended now, and Redis takes it. */
bool admin_is_writing(const struct admin *admin);
/* After store_free() and server_free(). */
void admin_free(struct admin *admin);

#endif
