/* The operators' desk: answers LIST, SHOW, BREAK, STATUS, DOCTOR, METRICS and INIT from the core and Redis.
 */
#ifndef LOCKD_ADMIN_ADMIN_H
#define LOCKD_ADMIN_ADMIN_H

#include "conf/conf.h"
#include "daemon/journal/journal.h"
#include "daemon/redis/inspect/fleet.h"
#include "daemon/server/query.h"

struct admin {
    struct event_base *base;
    const struct conf *conf;
    struct server *server;
    struct store *store;
    const struct journal *journal;
    struct fleet *fleet;
    struct exporter *exporter;
    usec opened_at;
    size_t names_listed; /* by the listings under way */
};

struct admin *admin_new(struct event_base *base, const struct conf *conf, struct server *server,
                        struct store *store, const struct journal *journal);
/* Serves the metrics over HTTP if metrics_listen is set. False, with the reason in `error`, if it cannot. */
bool admin_listen(struct admin *admin, char error[CONF_ERROR_SIZE]);
/* After store_free() and server_free(). */
void admin_free(struct admin *admin);

/* The rest is for this folder. */

query_handler list_start, show_start, break_start, status_start, doctor_start, metrics_start, init_start;

/* The fields that STATUS and the roll call give for each daemon. */
fleet_describer status_describe;
/* A short digest of the redisson_names setting, the same for any order. */
uint64_t admin_redisson_digest(const struct admin *admin);
uint64_t admin_descriptor_limit(void);

struct evbuffer;
void metrics_write(void *context, struct evbuffer *out);

#endif
