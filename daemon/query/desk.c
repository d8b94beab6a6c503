/* The operators' desk: its handlers, and what they share. */
#include "daemon/query/desk.h"

#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "daemon/query/exporter.h"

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

struct desk *desk_new(struct event_base *base, const struct conf *conf, struct server *server,
                      struct store *store, const struct journal *journal) {
    struct desk *desk = memory_new(sizeof *desk);
    *desk = (struct desk){
        .base = base,
        .conf = conf,
        .server = server,
        .store = store,
        .journal = journal,
        .fleet = fleet_new(base, conf, store, status_describe, desk),
        .opened_at = clock_now(),
    };
    for (size_t i = 0; i < COUNT_OF(handlers); i++)
        server_handle(server, handlers[i].verb, handlers[i].start, desk);
    return desk;
}

bool desk_listen(struct desk *desk, char error[CONF_ERROR_SIZE]) {
    const struct endpoint *address = &desk->conf->metrics_listen;
    return !address->host || (desk->exporter = exporter_new(desk->base, address, metrics_write, desk, error));
}

void desk_free(struct desk *desk) {
    if (!desk)
        return;
    exporter_free(desk->exporter);
    fleet_free(desk->fleet);
    free(desk);
}

uint64_t desk_redisson_digest(const struct desk *desk) {
    const struct prefixes *prefixes = &desk->conf->redisson_names;
    uint32_t digest = 0;
    for (size_t i = 0; i < prefixes->count; i++)
        digest += XXH32(prefixes->items[i], strlen(prefixes->items[i]), 0);
    return digest;
}

uint64_t desk_descriptor_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}
