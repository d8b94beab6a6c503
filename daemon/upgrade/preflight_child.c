/* The new binary's side of a preflight: it checks each step of taking over that could fail. */
#include "daemon/upgrade/preflight_child.h"

#include "daemon/admin/exporter.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/redis/inspect/probe.h"
#include "daemon/upgrade/memfile.h"
#include "daemon/upgrade/preflight.h"
#include "daemon/upgrade/state.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#define CONNECT_TIMEOUT (4 * SEC)
#define NO_REDIS "the new daemon could not use Redis: "

static bool check_metrics(struct daemon *daemon, char *error) {
    struct exporter *exporter = exporter_new(daemon->base, &daemon->conf->metrics_listen, NULL, NULL, error);
    exporter_free(exporter);
    return exporter != NULL;
}

struct redis_check {
    char *error;
    bool done;
};

static void on_probed(void *context, const struct server_facts *servers, size_t count) {
    struct redis_check *check = context;
    check->done = true;
    for (const struct server_facts *server = servers; server < servers + count; server++) {
        /* Locks work without PUBLISH, which the probe checks last. */
        bool lacks_commands = *server->refused && strcmp(server->refused, "+publish") != 0;
        if (*server->trouble)
            snprintf(check->error, CONF_ERROR_SIZE, NO_REDIS "%s", server->trouble);
        else if (lacks_commands)
            snprintf(check->error, CONF_ERROR_SIZE, NO_REDIS "its ACL lacks %s, or their keys",
                     server->refused);
        else if (server->foreign_format)
            snprintf(check->error, CONF_ERROR_SIZE, NO_REDIS "the namespace is in another storage format");
    }
}

static void run_loop_briefly(struct daemon *daemon) {
    event_base_loopexit(daemon->base, &(struct timeval){.tv_usec = 2 * MSEC});
    event_base_dispatch(daemon->base);
}

static bool is_connecting(const struct store *store) {
    for (unsigned i = 0; i < store->keys->bucket_count; i++) {
        const char *trouble = upstream_trouble(store->upstream, store->keys->buckets[i].slot);
        if (trouble && !*trouble)
            return true;
    }
    return false;
}

/* Checks the address, TLS, the password, the ACL and the storage format, and changes nothing. */
static bool check_redis(struct daemon *daemon, bool old_format, char *error) {
    usec deadline = clock_now() + CONNECT_TIMEOUT;
    do
        run_loop_briefly(daemon);
    while (is_connecting(daemon->store) && clock_now() < deadline);
    struct redis_check check = {error, false};
    *error = '\0';
    struct probe *probe = probe_start(daemon->base, daemon->store, old_format, on_probed, &check);
    while (!check.done)
        run_loop_briefly(daemon);
    probe_free(probe);
    return !*error;
}

static bool check_network(const struct state_head *head, struct conf *conf, char *error) {
    struct daemon daemon;
    bool good = daemon_init(&daemon, conf, NULL, error);
    if (good && conf->metrics_listen.host && settings_changed(head->settings, conf, CHANGE_METRICS))
        good = check_metrics(&daemon, error);
    if (good && !conf->standalone) {
        daemon.store = store_new(daemon.base, conf, &daemon.keys, daemon.core, error, CONF_ERROR_SIZE);
        /* Redis is not checked if the running daemon cannot use it either. lockd 1.0 calls it unusable during
         * grace too, so there any held lock counts. */
        bool needs_redis = head->redis_usable || (head->format == 1 && head->locks);
        good = daemon.store && (!needs_redis || check_redis(&daemon, head->format == 1, error));
    }
    daemon_close(&daemon);
    return good;
}

/* This process has saved the state, run exec and loaded it, so its CPU time is about an upgrade's pause. */
static bool check_pause(const struct state_head *head, char *error) {
    usec pause = (usec)clock() * SEC / CLOCKS_PER_SEC;
    if (!head->locks || pause <= head->lease / 3)
        return true;
    snprintf(
        error, CONF_ERROR_SIZE,
        "passing on %zu locks would take about %d ms, which is over a third of the lease and could cost them",
        head->locks, (int)(pause / MSEC));
    return false;
}

static bool check_all(struct state_head *head, struct conf *conf, char *error) {
    struct serializer serializer = memfile_map(PREFLIGHT_VARIABLE);
    bool good = state_preflight(&serializer, head, conf, error) && check_pause(head, error);
    memfile_unmap(&serializer);
    const char *setting = good ? settings_changed(head->settings, conf, CHANGE_RESTART) : NULL;
    if (setting)
        snprintf(error, CONF_ERROR_SIZE, "a change of %s needs a restart", setting);
    return good && !setting && check_network(head, conf, error);
}

static bool settings_save(const struct conf *conf) {
    struct serializer writer = {0};
    inputs_save(&conf->inputs, &writer);
    return memfile_write(memfile_find(SETTINGS_VARIABLE), &writer);
}

int preflight_child_main(struct conf *conf, char error[CONF_ERROR_SIZE]) {
    log_set_level(LOG_ERR);
    struct state_head head;
    if (!conf || !check_all(&head, conf, error)) {
        printf("%s\n", error);
        return EXIT_FAILURE;
    }
    if (getenv(SETTINGS_VARIABLE) && !settings_save(conf)) {
        printf("cannot pass the settings on: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }
    const char *setting = settings_changed(head.settings, conf, CHANGE_IF_IDLE);
    if (setting)
        printf(PREFLIGHT_IF_IDLE_LINE "%s cannot change while locks are held or awaited\n", setting);
    else
        printf(PREFLIGHT_PASSED_LINE "\n");
    return EXIT_SUCCESS;
}
