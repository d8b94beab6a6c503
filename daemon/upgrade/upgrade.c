/* The steps of an upgrade. Clients are served in every phase; they pause only for the exec itself.
 *
 *   IDLE -> ASKED -> TRIAL -> DRAINING -> exec -> ARRIVING -> IDLE
 *                      |          |
 *                      +----------+-> refused: IDLE
 *
 * DRAINING lets running queries end. ARRIVING waits for the new link to Redis, so that
 * the queries that were held back do not fail for want of it. A request that comes meanwhile shares the
 * outcome, so if the binary or the settings have changed at the end of either phase, it starts again. */
#include "daemon/upgrade/upgrade.h"

#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/core/saved.h"
#include "daemon/server/dispatch.h"
#include "daemon/server/snapshot.h"
#include "daemon/service.h"
#include "daemon/upgrade/state.h"
#include "daemon/upgrade/trial.h"
#include "daemon/upgrade/tried.h"

#include <errno.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

/* The longest that DRAINING or ARRIVING lasts. */
#define PHASE_PATIENCE (2 * SEC)
#define PHASE_TICK (5 * MSEC)

enum phase { PHASE_IDLE, PHASE_ASKED, PHASE_TRIAL, PHASE_DRAINING, PHASE_ARRIVING };

struct upgrade {
    struct daemon *daemon;
    char *const *argv;
    char *path;
    struct event *hangup, *tick;

    enum phase phase;
    usec phase_began;
    bool ticked;    /* the loop has run since signals were blocked, so none is left unread */
    bool answering; /* requests get the outcome, and start nothing */
    bool if_idle;
    char reason[CONF_ERROR_SIZE]; /* why it is refused, or will be unless the daemon is idle */
    struct trial *trial;
    int tried;      /* what the latest trial has read, or -1 */
    uint64_t files; /* as they were when the trial began */

    struct serializer inheritance;
    struct state_head head;
    usec pause;
};

/* Blocked, they stay pending through the exec, until the new process has its handlers. */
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
    if (phase != PHASE_IDLE && phase != PHASE_TRIAL)
        timer_set(upgrade->tick, PHASE_TICK);
    else
        event_del(upgrade->tick);
    if (phase == PHASE_DRAINING)
        server_defer_queries(upgrade->daemon->server);
}

static void tried_replace(struct upgrade *upgrade, int tried) {
    if (upgrade->tried >= 0)
        close(upgrade->tried);
    upgrade->tried = tried;
}

/* Answers those who asked. `reason` is NULL for success. */
static void conclude(struct upgrade *upgrade, const char *reason) {
    struct daemon *daemon = upgrade->daemon;
    if (reason != upgrade->reason)
        snprintf(upgrade->reason, sizeof upgrade->reason, "%s", reason ? reason : "");
    if (reason)
        log_line(LOG_ERR, "not upgraded: %s", reason);
    trial_free(upgrade->trial);
    upgrade->trial = NULL;
    tried_replace(upgrade, -1);
    phase_enter(upgrade, PHASE_IDLE);
    upgrade->answering = true;
    server_start_deferred_queries(daemon->server);
    upgrade->answering = false;
    if (!daemon->stopping)
        service_ready();
}

static void conclude_errno(struct upgrade *upgrade, const char *step) {
    snprintf(upgrade->reason, sizeof upgrade->reason, "cannot %s %s: %s", step, upgrade->path,
             strerror(errno));
    conclude(upgrade, upgrade->reason);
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
        int64_t marks[] = {(int64_t)file.st_ino, file.st_size, file.st_ctim.tv_sec, file.st_ctim.tv_nsec};
        digest = XXH64(marks, sizeof marks, digest);
    }
    return digest;
}

static void on_verdict(void *context, enum trial_verdict verdict, const char *reason) {
    struct upgrade *upgrade = context;
    snprintf(upgrade->reason, sizeof upgrade->reason, "%s", reason);
    trial_free(upgrade->trial);
    upgrade->trial = NULL;
    upgrade->if_idle = verdict == TRIAL_PASS_IF_IDLE;
    if (verdict == TRIAL_FAIL)
        conclude(upgrade, upgrade->reason);
    else
        phase_enter(upgrade, PHASE_DRAINING);
}

static void begin(struct upgrade *upgrade) {
    service_reloading();
    phase_enter(upgrade, PHASE_TRIAL);
    upgrade->files = files_digest(upgrade);
    tried_replace(upgrade, tried_new());
    if (upgrade->tried >= 0)
        upgrade->trial =
            trial_start(upgrade->daemon, upgrade->path, upgrade->argv, upgrade->tried, on_verdict, upgrade);
    if (!upgrade->trial)
        conclude_errno(upgrade, "start a process to try");
}

static void replace_process(struct upgrade *upgrade) {
    struct daemon *daemon = upgrade->daemon;
    server_abort_running_queries(daemon->server, "the daemon was upgraded meanwhile; ask again");
    int state = state_save(daemon, !upgrade->if_idle, clock_now());
    if (state < 0) {
        conclude_errno(upgrade, "save the state for");
        return;
    }
    server_set_inheritable(daemon->server, true);
    /* At the last moment, since there is no way back from a binary that cannot start. */
    if (files_digest(upgrade) != upgrade->files) {
        phase_enter(upgrade, PHASE_ASKED);
    } else {
        state_exec(state, UPGRADE_VARIABLE, upgrade->tried, upgrade->path, upgrade->argv);
        conclude_errno(upgrade, "run");
    }
    server_set_inheritable(daemon->server, false);
    close(state);
}

static void depart(struct upgrade *upgrade, usec now) {
    struct daemon *daemon = upgrade->daemon;
    /* If leases are not passed on, those that linger must be given up first. */
    bool lingering = upgrade->if_idle && core_idle(daemon->core) && core_counts(daemon->core).names;
    if (!upgrade->ticked || ((lingering || server_running_queries(daemon->server)) &&
                             now < upgrade->phase_began + PHASE_PATIENCE))
        return;
    if (upgrade->if_idle && !core_idle(daemon->core))
        conclude(upgrade, upgrade->reason);
    else
        replace_process(upgrade);
}

static void arrive(struct upgrade *upgrade, usec now) {
    const struct store *store = upgrade->daemon->store;
    usec patience = upgrade->head.redis_usable ? PHASE_PATIENCE : PHASE_PATIENCE / 10;
    if (!(store->answered_at && store->subscribed) && now < upgrade->phase_began + patience)
        return;
    if (files_digest(upgrade) != upgrade->files || inputs_changed(&upgrade->daemon->conf->inputs))
        begin(upgrade);
    else
        conclude(upgrade, NULL);
}

void upgrade_turn(struct upgrade *upgrade) {
    if (upgrade->phase == PHASE_IDLE)
        return;
    if (upgrade->phase == PHASE_ARRIVING)
        arrive(upgrade, clock_now());
    else if (upgrade->daemon->stopping)
        conclude(upgrade, "lockd is shutting down");
    else if (upgrade->phase == PHASE_ASKED)
        begin(upgrade);
    else if (upgrade->phase == PHASE_DRAINING)
        depart(upgrade, clock_now());
}

static void want(struct upgrade *upgrade) {
    if (upgrade->phase == PHASE_IDLE)
        phase_enter(upgrade, PHASE_ASKED);
}

static void on_tick(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct upgrade *upgrade = context;
    upgrade->ticked = true;
}

static void on_hangup(evutil_socket_t number, short what, void *context) {
    (void)number, (void)what;
    log_line(LOG_NOTICE, "upgrading on SIGHUP");
    want(context);
}

static void on_request(void *context, struct query *query) {
    struct upgrade *upgrade = context;
    if (!upgrade->answering) {
        char who[PEER_PHRASE_SIZE];
        log_line(LOG_NOTICE, "upgrading, as asked by %s", peer_phrase(query->peer, who));
        query_defer(query);
        want(upgrade);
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
    upgrade->tried = -1;
    upgrade->path = binary_path();
    if (!getenv(UPGRADE_VARIABLE))
        return upgrade;
    upgrade->inheritance = state_map(UPGRADE_VARIABLE);
    if (state_load_head(&upgrade->inheritance, &upgrade->head, error))
        return upgrade;
    upgrade_free(upgrade);
    return NULL;
}

bool upgrade_has_state(const struct upgrade *upgrade) {
    return upgrade->inheritance.source != NULL;
}

const char *upgrade_host_id(const struct upgrade *upgrade) {
    return upgrade->head.has_leases ? upgrade->head.host_id : NULL;
}

static bool inherit(struct upgrade *upgrade, char *error) {
    struct daemon *daemon = upgrade->daemon;
    const struct state_head *head = &upgrade->head;
    const char *setting =
        head->has_leases ? settings_changed(head->settings, daemon->conf, CHANGE_IF_IDLE) : NULL;
    if (setting)
        snprintf(error, CONF_ERROR_SIZE, "%s was changed in the very moment of the upgrade", setting);
    if (setting || !state_load_body(&upgrade->inheritance, head, daemon, true, error))
        return false;
    state_unmap(&upgrade->inheritance);
    upgrade->pause = clock_now() - head->saved_at;
    log_line(LOG_NOTICE, "upgraded with %zu connections and %zu locks, after a pause of %d ms",
             server_counts(daemon->server)->connections, core_counts(daemon->core).holders,
             (int)(upgrade->pause / MSEC));
    upgrade->files = files_digest(upgrade);
    phase_enter(upgrade, PHASE_ARRIVING);
    return true;
}

bool upgrade_attach(struct upgrade *upgrade, struct daemon *daemon, char error[CONF_ERROR_SIZE]) {
    upgrade->daemon = daemon;
    upgrade->tick = must(event_new(daemon->base, -1, EV_PERSIST, on_tick, upgrade));
    upgrade->hangup = must(evsignal_new(daemon->base, SIGHUP, on_hangup, upgrade));
    event_add(upgrade->hangup, NULL);
    server_handle(daemon->server, VERB_UPGRADE, on_request, upgrade);
    return !upgrade->inheritance.source || inherit(upgrade, error);
}

void upgrade_free(struct upgrade *upgrade) {
    if (!upgrade)
        return;
    trial_free(upgrade->trial);
    tried_replace(upgrade, -1);
    state_unmap(&upgrade->inheritance);
    if (upgrade->daemon) {
        event_free(upgrade->tick);
        event_free(upgrade->hangup);
    }
    free(upgrade->path);
    free(upgrade);
}
