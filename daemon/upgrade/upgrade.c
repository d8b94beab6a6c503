/* The steps of an upgrade. Clients are served in every phase; they pause only for the exec itself.
 *
 *   IDLE -> ASKED -> PREFLIGHT -> DRAINING -> exec -> RECONNECTING -> IDLE
 *                        |           |
 *                        +-----------+-> refused: IDLE
 *
 * DRAINING lets running queries end. RECONNECTING waits for the new link to Redis, so that the deferred
 * queries do not fail for want of it. An UPGRADE that comes meanwhile shares the outcome, so if the binary or
 * the settings have changed by the end of either phase, the upgrade starts again. */
#include "daemon/upgrade/upgrade.h"

#include "daemon/admin/admin.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/core/saved.h"
#include "daemon/server/dispatch.h"
#include "daemon/server/snapshot.h"
#include "daemon/service.h"
#include "daemon/upgrade/memfile.h"
#include "daemon/upgrade/preflight.h"
#include "daemon/upgrade/state.h"

#include <assert.h>
#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* The longest that DRAINING or RECONNECTING lasts. */
#define PHASE_TIMEOUT (2 * SEC)
/* During an upgrade the loop wakes this often, to see whether the phase is over. */
#define PHASE_TICK (5 * MSEC)

enum phase { PHASE_IDLE, PHASE_ASKED, PHASE_PREFLIGHT, PHASE_DRAINING, PHASE_RECONNECTING };

struct upgrade {
    struct daemon *daemon;
    char *const *argv;
    char *path;
    struct event *sighup, *tick;

    enum phase phase;
    usec phase_began;
    bool ticked;                  /* the loop has run since signals were blocked, so none is left unread */
    bool answering;               /* an UPGRADE gets the outcome, and starts nothing */
    bool only_if_idle;            /* the leases cannot be passed on, so there must be none */
    char reason[CONF_ERROR_SIZE]; /* why it is refused, or will be unless the daemon is idle */
    struct preflight *preflight;
    int settings_fd;       /* see SETTINGS_VARIABLE; or -1 */
    uint64_t files_digest; /* when the preflight began */

    struct serializer state; /* from before the exec, until it is loaded */
    struct state_head head;
    usec pause;
};

/* While blocked, these stay pending through the exec, until the new process has its handlers. */
static void signals_mask(int how) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigaddset(&signals, SIGHUP);
    sigprocmask(how, &signals, NULL);
}

static void phase_enter(struct upgrade *upgrade, enum phase phase) {
    upgrade->phase = phase;
    upgrade->phase_began = clock_now();
    upgrade->ticked = false;
    signals_mask(phase == PHASE_DRAINING ? SIG_BLOCK : SIG_UNBLOCK);
    if (phase == PHASE_IDLE)
        event_del(upgrade->tick);
    else
        timer_set(upgrade->tick, PHASE_TICK);
}

static void settings_close(struct upgrade *upgrade) {
    if (upgrade->settings_fd >= 0)
        close(upgrade->settings_fd);
    upgrade->settings_fd = -1;
}

/* Answers those who asked. It has succeeded if `reason` is empty. */
static void finish(struct upgrade *upgrade) {
    if (*upgrade->reason)
        log_line(LOG_ERR, "not upgraded: %s", upgrade->reason);
    preflight_free(upgrade->preflight);
    upgrade->preflight = NULL;
    settings_close(upgrade);
    phase_enter(upgrade, PHASE_IDLE);
    upgrade->answering = true;
    server_start_deferred_queries(upgrade->daemon->server);
    upgrade->answering = false;
    if (!upgrade->daemon->stopping)
        service_ready();
}

static void fail_errno(struct upgrade *upgrade, const char *step) {
    snprintf(upgrade->reason, sizeof upgrade->reason, "cannot %s %s: %s", step, upgrade->path,
             strerror(errno));
    finish(upgrade);
}

/* Changes when the binary or a file of settings does. */
static uint64_t files_digest(const struct upgrade *upgrade) {
    const struct conf *conf = upgrade->daemon->conf;
    const char *paths[] = {
        upgrade->path,     conf->file,          conf->redis_password_file, conf->sentinel_password_file,
        conf->tls_ca_file, conf->tls_cert_file, conf->tls_key_file};
    uint64_t digest = 0;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat file = {0};
        if (paths[i])
            stat(paths[i], &file);
        int64_t parts[] = {(int64_t)file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
        digest = XXH64(parts, sizeof parts, digest);
    }
    return digest;
}

static void start_preflight(struct upgrade *upgrade) {
    assert(!upgrade->preflight);
    service_reloading();
    phase_enter(upgrade, PHASE_PREFLIGHT);
    upgrade->files_digest = files_digest(upgrade);
    settings_close(upgrade);
    upgrade->settings_fd = memfd_create("lockd settings", MFD_CLOEXEC);
    if (upgrade->settings_fd >= 0)
        upgrade->preflight =
            preflight_start(upgrade->daemon, upgrade->path, upgrade->argv, upgrade->settings_fd);
    if (!upgrade->preflight)
        fail_errno(upgrade, "start a process to try");
}

static void await_preflight(struct upgrade *upgrade) {
    enum preflight_result result = preflight_poll(upgrade->preflight, upgrade->reason);
    if (result == PREFLIGHT_FAILED) {
        finish(upgrade);
    } else if (result != PREFLIGHT_RUNNING) {
        preflight_free(upgrade->preflight);
        upgrade->preflight = NULL;
        upgrade->only_if_idle = result == PREFLIGHT_PASSED_IF_IDLE;
        phase_enter(upgrade, PHASE_DRAINING);
        server_defer_queries(upgrade->daemon->server);
    }
}

static void replace_process(struct upgrade *upgrade) {
    struct daemon *daemon = upgrade->daemon;
    server_abort_running_queries(daemon->server, "an upgrade has cut the answer short; ask again");
    int state = state_save(daemon, !upgrade->only_if_idle, clock_now());
    if (state < 0) {
        fail_errno(upgrade, "save the state for");
        return;
    }
    server_set_inheritable(daemon->server, true);
    /* Checked at the last moment, since there is no way back from a binary that cannot start. */
    if (files_digest(upgrade) != upgrade->files_digest) {
        phase_enter(upgrade, PHASE_ASKED);
    } else {
        memfile_exec(upgrade->path, upgrade->argv, UPGRADE_VARIABLE, state, upgrade->settings_fd);
        fail_errno(upgrade, "run");
    }
    server_set_inheritable(daemon->server, false);
    close(state);
}

static void await_drain(struct upgrade *upgrade, usec now) {
    struct daemon *daemon = upgrade->daemon;
    /* If leases are not passed on, those that linger must be given up first. */
    bool lingering = upgrade->only_if_idle && core_idle(daemon->core) && core_counts(daemon->core).names;
    bool busy = lingering || server_running_queries(daemon->server) || admin_is_writing(daemon->admin);
    if (!upgrade->ticked || (busy && now < upgrade->phase_began + PHASE_TIMEOUT))
        return;
    if (upgrade->only_if_idle && !core_idle(daemon->core))
        finish(upgrade);
    else
        replace_process(upgrade);
}

static void await_redis(struct upgrade *upgrade, usec now) {
    const struct store *store = upgrade->daemon->store;
    usec timeout = upgrade->head.redis_usable ? PHASE_TIMEOUT : PHASE_TIMEOUT / 10;
    if (!(store->answered_at && store->subscribed) && now < upgrade->phase_began + timeout)
        return;
    if (files_digest(upgrade) != upgrade->files_digest || inputs_changed(&upgrade->daemon->conf->inputs))
        start_preflight(upgrade);
    else
        finish(upgrade);
}

void upgrade_turn(struct upgrade *upgrade) {
    if (upgrade->phase == PHASE_IDLE)
        return;
    if (upgrade->phase == PHASE_RECONNECTING) {
        await_redis(upgrade, clock_now());
    } else if (upgrade->daemon->stopping) {
        snprintf(upgrade->reason, sizeof upgrade->reason, "lockd is shutting down");
        finish(upgrade);
    } else if (upgrade->phase == PHASE_ASKED) {
        start_preflight(upgrade);
    } else if (upgrade->phase == PHASE_PREFLIGHT) {
        await_preflight(upgrade);
    } else {
        await_drain(upgrade, clock_now());
    }
}

static void ask(struct upgrade *upgrade) {
    if (upgrade->phase == PHASE_IDLE)
        phase_enter(upgrade, PHASE_ASKED);
}

static void on_tick(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct upgrade *upgrade = context;
    upgrade->ticked = true;
}

static void on_sighup(evutil_socket_t number, short what, void *context) {
    (void)number, (void)what;
    log_line(LOG_NOTICE, "upgrading on SIGHUP");
    ask(context);
}

static void on_request(void *context, struct query *query) {
    struct upgrade *upgrade = context;
    if (!upgrade->answering) {
        char who[PEER_PHRASE_SIZE];
        log_line(LOG_NOTICE, "upgrading, as asked by %s", peer_phrase(query->peer, who));
        query_defer(query);
        ask(upgrade);
    } else if (*upgrade->reason) {
        query->reason = REASON_OTHER;
        query_fail(query, ERROR_UNAVAILABLE, "not upgraded: %s", upgrade->reason);
    } else {
        struct line ok = query_ok(query);
        line_text(&ok, "version", LOCKD_VERSION);
        line_ms(&ok, "pause_ms", upgrade->pause);
        line_number(&ok, "connections", server_counts(upgrade->daemon->server)->connections);
        line_number(&ok, "locks", core_counts(upgrade->daemon->core).holders);
        query_finish(query, &ok);
    }
}

/* The path as it was given to exec, so that a link that now points elsewhere is followed afresh. */
static char *binary_path(void) {
    const char *given = (const char *)getauxval(AT_EXECFN); // NOLINT(performance-no-int-to-ptr)
    bool by_descriptor = !given || strncmp(given, "/dev/fd/", 8) == 0 || strncmp(given, "/proc/", 6) == 0;
    char *resolved = by_descriptor ? realpath("/proc/self/exe", NULL) : NULL;
    return resolved ? resolved : must(strdup(given ? given : "/proc/self/exe"));
}

struct upgrade *upgrade_new(char *const *argv, char error[CONF_ERROR_SIZE]) {
    struct upgrade *upgrade = memory_new(sizeof *upgrade);
    upgrade->argv = argv;
    upgrade->settings_fd = -1;
    upgrade->path = binary_path();
    if (!getenv(UPGRADE_VARIABLE))
        return upgrade;
    upgrade->state = memfile_map(UPGRADE_VARIABLE);
    if (state_load_head(&upgrade->state, &upgrade->head, error))
        return upgrade;
    upgrade_free(upgrade);
    return NULL;
}

bool upgrade_has_state(const struct upgrade *upgrade) {
    return upgrade->state.source != NULL;
}

const char *upgrade_host_id(const struct upgrade *upgrade) {
    return upgrade->head.has_leases ? upgrade->head.host_id : NULL;
}

static bool load_state(struct upgrade *upgrade, char *error) {
    struct daemon *daemon = upgrade->daemon;
    const struct state_head *head = &upgrade->head;
    const char *setting =
        head->has_leases ? settings_changed(head->settings, daemon->conf, CHANGE_IF_IDLE) : NULL;
    if (setting)
        snprintf(error, CONF_ERROR_SIZE, "%s was changed in the very moment of the upgrade", setting);
    if (setting || !state_load_body(&upgrade->state, head, daemon, true, error))
        return false;
    memfile_unmap(&upgrade->state);
    upgrade->pause = clock_now() - head->saved_at;
    log_line(LOG_NOTICE, "upgraded with %zu connections and %zu locks, after a pause of %d ms",
             server_counts(daemon->server)->connections, core_counts(daemon->core).holders,
             (int)(upgrade->pause / MSEC));
    upgrade->files_digest = files_digest(upgrade);
    phase_enter(upgrade, PHASE_RECONNECTING);
    return true;
}

bool upgrade_attach(struct upgrade *upgrade, struct daemon *daemon, char error[CONF_ERROR_SIZE]) {
    upgrade->daemon = daemon;
    upgrade->tick = must(event_new(daemon->base, -1, EV_PERSIST, on_tick, upgrade));
    upgrade->sighup = must(evsignal_new(daemon->base, SIGHUP, on_sighup, upgrade));
    event_add(upgrade->sighup, NULL);
    server_handle(daemon->server, VERB_UPGRADE, on_request, upgrade);
    return !upgrade_has_state(upgrade) || load_state(upgrade, error);
}

void upgrade_free(struct upgrade *upgrade) {
    if (!upgrade)
        return;
    preflight_free(upgrade->preflight);
    settings_close(upgrade);
    memfile_unmap(&upgrade->state);
    if (upgrade->daemon) {
        event_free(upgrade->tick);
        event_free(upgrade->sighup);
    }
    free(upgrade->path);
    free(upgrade);
}
