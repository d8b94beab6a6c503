/* The table of metrics, written in Prometheus's text format. Labels never hold users' text. */
#include "daemon/admin/metrics.h"

#include "daemon/admin/state.h"
#include "daemon/base/clock.h"
#include "daemon/base/memory.h"
#include "proto/words.h"

#include <event2/buffer.h>
#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>

struct metric {
    const char *name, *type, *help;
    double value;
    const struct histogram *histogram;
    /* Or one sample for each label value from `first` up to `end`. */
    const char *label;
    const char *(*word)(size_t index);
    const uint64_t *values;
    size_t first, end;
};

static const char *version_label(size_t index) {
    (void)index;
    return LOCKD_VERSION;
}

static const char *loss_label(size_t index) {
    return loss_word((enum loss)index);
}

static const char *error_label(size_t index) {
    return error_word((enum error_code)index);
}

static const char *limit_label(size_t index) {
    return limit_word((enum limit)index);
}

static double seconds(usec duration) {
    return (double)duration / SEC;
}

static void histogram_write(const char *name, const struct histogram *histogram, struct evbuffer *out) {
    uint64_t count = 0;
    for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
        char bound[32] = "+Inf";
        if (histogram_bound(i) != NEVER)
            snprintf(bound, sizeof bound, "%g", seconds(histogram_bound(i)));
        count += histogram->buckets[i];
        evbuffer_add_printf(out, "%s_bucket{le=\"%s\"} %" PRIu64 "\n", name, bound, count);
    }
    evbuffer_add_printf(out, "%s_sum %.6f\n%s_count %" PRIu64 "\n", name, histogram->sum_s, name, count);
}

static void metric_write(const struct metric *metric, struct evbuffer *out) {
    const char *name = metric->name;
    evbuffer_add_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, metric->help, name, metric->type);
    if (metric->histogram)
        histogram_write(name, metric->histogram, out);
    else if (!metric->label)
        evbuffer_add_printf(out, "%s %.15g\n", name, metric->value);
    for (size_t i = metric->first; i < metric->end; i++)
        evbuffer_add_printf(out, "%s{%s=\"%s\"} %" PRIu64 "\n", name, metric->label, metric->word(i),
                            metric->values[i]);
}

static bool redis_is_up(const struct store *store) {
    for (unsigned i = 0; i < store->keys->bucket_count; i++)
        if (upstream_trouble(store->upstream, store->keys->buckets[i].slot))
            return false;
    return true;
}

uint64_t descriptor_limit(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return limit.rlim_cur;
}

void metrics_write(void *context, struct evbuffer *out) {
    const struct admin *admin = context;
    const struct conf *conf = admin->conf;
    const struct store *store = admin->store;
    const struct server_counts *server = server_counts(admin->server);
    struct core_counts core = core_counts(store->core);
    usec now = clock_now();
    const struct metric metrics[] = {
        {"lockd_build_info", "gauge", "Always 1; the label gives the version.", .label = "version",
         .word = version_label, .values = &(uint64_t){1}, .end = 1},
        {"lockd_uptime_seconds", "gauge", "Time since the start or the last upgrade.",
         .value = seconds(now - admin->opened_at)},
        {"lockd_ready", "gauge", "1 if locks can be granted now.", .value = !core_trouble(store->core, now)},
        {"lockd_lease_seconds", "gauge", "The lease setting.", .value = seconds(conf->lease)},

        {"lockd_holders", "gauge", "Locks held by this host's clients.", .value = (double)core.holders},
        {"lockd_waiters", "gauge", "Requests that wait for a lock.", .value = (double)core.waiters},
        {"lockd_oldest_hold_seconds", "gauge", "The age of the oldest current hold; 0 with none.",
         .value = seconds(now - MIN(core.oldest_hold, now))},
        {"lockd_oldest_wait_seconds", "gauge", "The age of the oldest current wait; 0 with none.",
         .value = seconds(now - MIN(core.oldest_wait, now))},
        {"lockd_names", "gauge", "Names that are held, wanted or lingering.", .value = (double)core.names},
        {"lockd_max_locks", "gauge", "The max_locks setting.", .value = (double)conf->max_locks},
        {"lockd_grants_total", "counter", "Locks granted.", .value = (double)server->events[EVENT_GRANT]},
        {"lockd_local_grants_total", "counter", "Grants that cost no call to Redis.",
         .value = (double)core.local_grants},
        {"lockd_releases_total", "counter", "Locks released.",
         .value = (double)server->events[EVENT_RELEASE]},
        {"lockd_recalls_total", "counter", "Requests from other hosts for a lease of this one.",
         .value = (double)core.recalls},
        {"lockd_busy_total", "counter", "Requests answered BUSY.", .value = (double)server->busy},
        {"lockd_losses_total", "counter", "Locks lost, by reason.", .label = "reason", .word = loss_label,
         .values = server->losses, .end = LOSSES},
        {"lockd_wait_seconds", "histogram", "Time from request to grant.", .histogram = &server->waited},
        {"lockd_hold_seconds", "histogram", "Time from grant to release or loss.",
         .histogram = &server->held},

        {"lockd_redis_up", "gauge", "1 if every Redis primary in use is connected.",
         .value = redis_is_up(store)},
        {"lockd_redis_latency_seconds", "histogram", "Round trips of batches to Redis.",
         .histogram = &store->counts.round_trip},
        {"lockd_redis_failures_total", "counter", "Batches that Redis refused or did not answer.",
         .value = (double)store->counts.failures},
        {"lockd_grace_seconds", "gauge", "Time for which a grace period still pauses grants.",
         .value = seconds(core_grace_left(store->core, now))},
        {"lockd_graces_total", "counter", "Grace periods seen after Redis may have lost data.",
         .value = (double)store->counts.graces},
        {"lockd_history_dropped_total", "counter",
         "Past holds that were left out because Redis did not take them in time.",
         .value = (double)history_dropped(admin->history)},

        {"lockd_connections", "gauge", "Open client connections.", .value = (double)server->connections},
        {"lockd_max_connections", "gauge", "The max_connections setting, or the descriptor limit if lower.",
         .value = (double)MIN(conf->max_connections, descriptor_limit())},
        {"lockd_connections_total", "counter", "Connections accepted.", .value = (double)server->accepted},
        {"lockd_buffer_bytes", "gauge", "Memory in connections' buffers.",
         .value = (double)server->buffer_bytes},
        {"lockd_requests_total", "counter", "Requests read.", .value = (double)server->requests},
        {"lockd_errors_total", "counter", "Requests answered ERR, by code.", .label = "code",
         .word = error_label, .values = server->errors, .first = ERROR_NONE + 1, .end = ERROR_CODES},
        {"lockd_refusals_total", "counter", "Times that a client met a limit, by limit.", .label = "limit",
         .word = limit_label, .values = server->refusals, .end = LIMITS},
        {"lockd_watchers", "gauge", "Running WATCH requests.", .value = (double)server->watchers},
        {"lockd_watch_missed_total", "counter", "Events that slow watchers missed.",
         .value = (double)server->events_missed},
    };
    for (size_t i = 0; i < COUNT_OF(metrics); i++)
        metric_write(&metrics[i], out);
}

void metrics_start(void *admin, struct query *query) {
    struct evbuffer *all = must(evbuffer_new());
    metrics_write(admin, all);
    for (char *text; (text = evbuffer_readln(all, NULL, EVBUFFER_EOL_LF)); free(text)) {
        struct line row = query_row(query);
        line_text(&row, "text", text);
        query_send(query, &row);
    }
    evbuffer_free(all);
    struct line ok = query_ok(query);
    query_finish(query, &ok);
}
