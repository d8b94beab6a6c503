/* The operators' desk: its handlers, and what they share. */
#include "daemon/admin/admin.h"

#include "daemon/admin/exporter.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"

#include <sys/resource.h>
#include <xxhash.h>

static const struct {
    enum verb verb;
    query_handler *start;
} handlers[] = {
    {VERB_LIST, list_start},     {VERB_SHOW, show_start},     {VERB_BREAK, break_start},
    {VERB_STATUS, status_start}, {VERB_DOCTOR, doctor_start}, {VERB_METRICS, metrics_start},
    {VERB_INIT, init_start},
};

struct admin *admin_new(struct event_base *base, const struct conf *conf, struct server *server,
                        struct store *store, const struct journal *journal) {
    struct admin *admin = memory_new(sizeof *admin);
    *admin = (struct admin){
        .base = base,
        .conf = conf,
        .server = server,
        .store = store,
        .journal = journal,
        .fleet = fleet_new(base, conf, store, status_describe, admin),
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

void admin_free(struct admin *admin) {
    if (!admin)
        return;
    exporter_free(admin->exporter);
    fleet_free(admin->fleet);
    free(admin);
}

uint64_t admin_redisson_digest(const struct admin *admin) {
    const struct prefixes *prefixes = &admin->conf->redisson_names;
    uint32_t digest = 0;
    for (size_t i = 0; i < prefixes->count; i++)
        digest += XXH32(prefixes->items[i], strlen(prefixes->items[i]), 0);
    return digest;
}

uint64_t admin_descriptor_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}
