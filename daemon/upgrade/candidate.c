/* The new binary's side of a trial: it tries each step of taking over that could fail. */
#include "daemon/upgrade/trial.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/query/exporter.h"
#include "daemon/upgrade/state.h"
#include "proto/words.h"

#include <event2/event.h>
#include <stdlib.h>
#include <string.h>

#define REDIS_PATIENCE (4 * SEC)

static bool metrics_try(struct daemon *daemon, char *error) {
    struct exporter *exporter = exporter_new(daemon->base, &daemon->conf->metrics_listen, NULL, NULL, error);
    exporter_free(exporter);
    return exporter != NULL;
}

/* Sends one empty batch, which tries the address, TLS, the password, the ACL and the storage format. */
static bool redis_try(struct daemon *daemon, char *error) {
    const char *trouble = NULL;
    usec deadline = clock_now() + REDIS_PATIENCE;
    for (usec now = 0; !daemon->store->answered_at && now < deadline; now = clock_now()) {
        store_flush(daemon->store);
        event_base_loopexit(daemon->base, &(struct timeval){.tv_usec = 2 * MSEC});
        event_base_dispatch(daemon->base);
        trouble = core_trouble(daemon->core, clock_now());
        if (trouble && !trouble_is_startup(trouble))
            break;
    }
    if (!daemon->store->answered_at)
        snprintf(error, CONF_ERROR_SIZE, "the new daemon could not use Redis: %s", trouble);
    return daemon->store->answered_at != 0;
}

static bool surroundings_try(const struct state_head *head, struct conf *conf, char *error) {
    struct daemon daemon;
    bool good = daemon_init(&daemon, conf, NULL, error);
    if (good && conf->metrics_listen.host && state_changed_setting(head, conf, CHANGE_METRICS))
        good = metrics_try(&daemon, error);
    if (good && !conf->standalone) {
        daemon.store = store_new(daemon.base, conf, &daemon.keys, daemon.core, error, CONF_ERROR_SIZE);
        /* A daemon that cannot use Redis anyway has nothing to lose. */
        good = daemon.store && (!head->redis_usable || redis_try(&daemon, error));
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
    struct tape tape = state_map(TRIAL_VARIABLE);
    bool good = state_rehearse(&tape, head, conf, error) && pause_try(head, error);
    state_unmap(&tape);
    const char *setting = good ? state_changed_setting(head, conf, CHANGE_RESTART) : NULL;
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
    const char *setting = state_changed_setting(&head, conf, CHANGE_IF_IDLE);
    if (setting)
        printf(TRIAL_PASSED_IF_IDLE "%s cannot change while locks are held or awaited\n", setting);
    else
        printf(TRIAL_PASSED "\n");
    return EXIT_SUCCESS;
}
