/* What the handlers of operators' requests share. Each gets it as its context. */
#ifndef LOCKD_ADMIN_STATE_H
#define LOCKD_ADMIN_STATE_H

#include "conf/conf.h"
#include "daemon/admin/rows.h"
#include "daemon/journal/journal.h"
#include "daemon/redis/history/history.h"
#include "daemon/redis/inspect/fleet.h"

struct admin {
    struct event_base *base;
    const struct conf *conf;
    struct server *server;
    struct store *store;
    const struct journal *journal;
    struct fleet *fleet;
    struct history *history;
    struct exporter *exporter;
    usec opened_at;
    size_t names_listed; /* by the listings under way */
};

#endif
