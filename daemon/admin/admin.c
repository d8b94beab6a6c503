/* The table of operators' requests. */
#include "daemon/admin/admin.h"

#include "daemon/admin/break.h"
#include "daemon/admin/deadlock_search.h"
#include "daemon/admin/deadlocks.h"
#include "daemon/admin/doctor.h"
#include "daemon/admin/exporter.h"
#include "daemon/admin/history_query.h"
#include "daemon/admin/init.h"
#include "daemon/admin/list.h"
#include "daemon/admin/metrics.h"
#include "daemon/admin/status.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

static const struct {
    enum verb verb;
    query_handler *start;
} handlers[] = {
    {VERB_LIST, list_start},     {VERB_SHOW, show_start},       {VERB_BREAK, break_start},
    {VERB_STATUS, status_start}, {VERB_DOCTOR, doctor_start},   {VERB_METRICS, metrics_start},
    {VERB_INIT, init_start},     {VERB_HISTORY, history_start}, {VERB_DEADLOCKS, deadlocks_start},
};

static fleet_describer *const describers[TOPICS] = {
    [TOPIC_STATUS] = status_describe, [TOPIC_BLOCKED] = blocked_describe};

struct admin *admin_new(struct event_base *base, const struct conf *conf, struct server *server,
                        struct store *store, const struct journal *journal) {
    struct admin *admin = memory_new(sizeof *admin);
    *admin = (struct admin){
        .base = base,
        .conf = conf,
        .server = server,
        .store = store,
        .journal = journal,
        .fleet = fleet_new(base, conf, store, describers, admin),
        .history = history_new(base, conf, store),
        .opened_at = clock_now(),
    };
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        server_handle(server, handlers[i].verb, handlers[i].start, admin);
    return admin;
}

/* Unlike STATUS it calls nobody, since each host is probed every few seconds. */
static const char *grant_trouble(void *context) {
    const struct admin *admin = context;
    return core_trouble(admin->store->core, clock_now());
}

bool admin_listen(struct admin *admin, char error[CONF_ERROR_SIZE]) {
    static const struct exporter_source source = {metrics_write, grant_trouble};
    const struct endpoint *address = &admin->conf->metrics_listen;
    return !address->host || (admin->exporter = exporter_new(admin->base, address, &source, admin, error));
}

bool admin_is_writing(const struct admin *admin) {
    return history_is_writing(admin->history);
}

void admin_free(struct admin *admin) {
    if (!admin)
        return;
    exporter_free(admin->exporter);
    fleet_free(admin->fleet);
    history_free(admin->history);
    free(admin);
}
