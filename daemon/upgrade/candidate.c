/* The new binary's side of a trial: it tries each step of taking over that could fail. */
#include "daemon/upgrade/trial.h"

#include "daemon/admin/exporter.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/redis/inspect/probe.h"
#include "daemon/upgrade/state.h"
#include "daemon/upgrade/tried.h"

#include <errno.h>
#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#define REDIS_PATIENCE (4 * SEC)

static bool metrics_try(struct daemon *daemon, char *error) {
    struct exporter *exporter = exporter_new(daemon->base, &daemon->conf->metrics_listen, NULL, NULL, error);
    exporter_free(exporter);
    return exporter != NULL;
}

struct redis_trial {
    char *error;
    bool done;
};

static void on_probed(void *context, const struct server_facts *servers, size_t count) {
    struct redis_trial *trial = context;
    trial->done = true;
    for (const struct server_facts *server = servers; server < servers + count; server++) {
        /* Locks work without PUBLISH, which is tried last. */
        bool lacks_commands = *server->refused && strcmp(server->refused, "+publish") != 0;
        if (*server->trouble)
            snprintf(trial->error, CONF_ERROR_SIZE, "the new daemon could not use Redis: %s",
                     server->trouble);
        else if (lacks_commands)
            snprintf(trial->error, CONF_ERROR_SIZE,
                     "the new daemon could not use Redis: its ACL lacks %s, or their keys", server->refused);
        else if (server->foreign_format)
            snprintf(trial->error, CONF_ERROR_SIZE,
                     "the new daemon could not use Redis: the namespace is in another storage format");
    }
}

static void loop_turn(struct daemon *daemon) {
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

/* Tries the address, TLS, the password, the ACL and the storage format, and changes nothing. */
static bool redis_try(struct daemon *daemon, bool old_format, char *error) {
    usec deadline = clock_now() + REDIS_PATIENCE;
    do
        loop_turn(daemon);
    while (is_connecting(daemon->store) && clock_now() < deadline);
    struct redis_trial trial = {error, false};
    *error = '\0';
    struct probe *probe = probe_start(daemon->base, daemon->store, old_format, on_probed, &trial);
    while (!trial.done)
        loop_turn(daemon);
    probe_free(probe);
    return !*error;
}

static bool surroundings_try(const struct state_head *head, struct conf *conf, char *error) {
    struct daemon daemon;
    bool good = daemon_init(&daemon, conf, NULL, error);
    if (good && conf->metrics_listen.host && settings_changed(head->settings, conf, CHANGE_METRICS))
        good = metrics_try(&daemon, error);
    if (good && !conf->standalone) {
        daemon.store = store_new(daemon.base, conf, &daemon.keys, daemon.core, error, CONF_ERROR_SIZE);
        /* A daemon that cannot use Redis anyway has nothing to lose. Format 1 says that of a grace period
         * too. */
        bool at_stake = head->redis_usable || (head->format == 1 && head->locks);
        good = daemon.store && (!at_stake || redis_try(&daemon, head->format == 1, error));
    }
    daemon_close(&daemon);
    return good;
}

/* This process has saved the state, been replaced and loaded it, so its CPU time is about the pause. */
static bool pause_try(const struct state_head *head, char *error) {
    usec pause = (usec)clock() * SEC / CLOCKS_PER_SEC;
    if (!head->locks || pause <= head->lease / 3)
        return true;
    snprintf(
        error, CONF_ERROR_SIZE,
        "passing on %zu locks would take about %d ms, which is over a third of the lease and could cost them",
        head->locks, (int)(pause / MSEC));
    return false;
}

static bool everything_try(struct state_head *head, struct conf *conf, char *error) {
    struct serializer serializer = state_map(TRIAL_VARIABLE);
    bool good = state_rehearse(&serializer, head, conf, error) && pause_try(head, error);
    state_unmap(&serializer);
    const char *setting = good ? settings_changed(head->settings, conf, CHANGE_RESTART) : NULL;
    if (setting)
        snprintf(error, CONF_ERROR_SIZE, "a change of %s needs a restart", setting);
    return good && !setting && surroundings_try(head, conf, error);
}

int trial_undergo(struct conf *conf, char error[CONF_ERROR_SIZE]) {
    log_set_level(LOG_ERR);
    struct state_head head;
    if (!conf || !everything_try(&head, conf, error)) {
        printf("%s\n", error);
        return EXIT_FAILURE;
    }
    if (!tried_save(&conf->inputs)) {
        printf("cannot pass the settings on: %s\n", strerror(errno));
        return EXIT_FAILURE;
    }
    const char *setting = settings_changed(head.settings, conf, CHANGE_IF_IDLE);
    if (setting)
        printf(TRIAL_PASSED_IF_IDLE "%s cannot change while locks are held or awaited\n", setting);
    else
        printf(TRIAL_PASSED "\n");
    return EXIT_SUCCESS;
}
