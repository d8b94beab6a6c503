/* The operators' desk: answers LIST, SHOW, BREAK, STATUS, DOCTOR, METRICS and INIT from the core and Redis.
 */
#ifndef LOCKD_QUERY_DESK_H
#define LOCKD_QUERY_DESK_H

#include "conf/conf.h"
#include "daemon/journal/journal.h"
#include "daemon/redis/survey/fleet.h"
#include "daemon/server/query.h"

struct desk {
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

struct desk *desk_new(struct event_base *base, const struct conf *conf, struct server *server,
                      struct store *store, const struct journal *journal);
/* Serves the metrics over HTTP if metrics_listen is set. False, with the reason in `error`, if it cannot. */
bool desk_listen(struct desk *desk, char error[CONF_ERROR_SIZE]);
/* After store_free() and server_free(). */
void desk_free(struct desk *desk);

/* The rest is for this folder. */

query_handler list_start, show_start, break_start, status_start, doctor_start, metrics_start, init_start;

/* The fields that STATUS and the roll call give for each daemon. */
fleet_describer status_describe;
/* A short digest of the redisson_names setting, the same for any order. */
uint64_t desk_redisson_digest(const struct desk *desk);
uint64_t desk_descriptor_limit(void);

struct evbuffer;
void metrics_write(void *context, struct evbuffer *out);

#endif
