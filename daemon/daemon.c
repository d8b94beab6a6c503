/* Joins the core, the server and the store in one event loop. */
#include "daemon/daemon.h"

#include "daemon/admin/admin.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/busy_poll.h"
#include "daemon/server/query.h"
#include "daemon/service.h"
#include "daemon/standalone.h"
#include "daemon/upgrade/upgrade.h"

#include <errno.h>
#include <event2/event.h>
#include <malloc.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/timerfd.h>
#include <sysexits.h>
#include <unistd.h>

/* How long a daemon that is stopping waits for Redis, once it waits for no holder. */
#define DRAIN (2 * SEC)
enum { CROWD = 8192 };

static void stop_requested(evutil_socket_t number, short what, void *context) {
    (void)what;
    struct daemon *daemon = context;
    usec now = clock_now();
    if (daemon->stopping) {
        daemon->stop_at = now;
        return;
    }
    log_line(LOG_NOTICE, "stopping on SIG%s, with %zu locks held", number == SIGINT ? "INT" : "TERM",
             core_counts(daemon->core).holders);
    daemon->stopping = true;
    service_stopping();
    core_shutdown(daemon->core, now);
}

/* It is edge-triggered, and setting it clears it, so it need not be read. */
static void alarm_rang(evutil_socket_t fd, short what, void *context) {
    (void)fd;
    (void)what;
    ((struct daemon *)context)->alarm_at = NEVER;
}

/* An alarm that rings early costs less than moving it at every request. */
static void alarm_set(struct daemon *daemon, usec at) {
    if (at >= daemon->alarm_at)
        return;
    daemon->alarm_at = at;
    struct itimerspec when = {.it_value = {at / SEC, at % SEC * 1000}};
    timerfd_settime(event_get_fd(daemon->alarm), TFD_TIMER_ABSTIME, &when, NULL);
}

static bool fail(char *error, const char *what) {
    snprintf(error, CONF_ERROR_SIZE, "cannot %s: %s", what, strerror(errno));
    return false;
}

static bool open_events(struct daemon *daemon, char *error) {
    int alarm = timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC);
    if (alarm < 0)
        return fail(error, "make a timer");
    daemon->alarm = must(event_new(daemon->base, alarm, EV_READ | EV_PERSIST | EV_ET, alarm_rang, daemon));
    event_add(daemon->alarm, NULL);
    static const int numbers[DAEMON_SIGNALS] = {SIGTERM, SIGINT};
    for (size_t i = 0; i < DAEMON_SIGNALS; i++) {
        daemon->signals[i] = must(evsignal_new(daemon->base, numbers[i], stop_requested, daemon));
        event_add(daemon->signals[i], NULL);
    }
    return true;
}

static bool open_core(struct daemon *daemon, char *error) {
    const struct conf *conf = daemon->conf;
    struct core_config config = {
        .timing = timing_for(conf->lease),
        .member = daemon->keys.member,
        .first_use = conf->standalone,
        .limits = {conf->max_locks, conf->max_user_locks, conf->max_waiters, conf->max_user_waiters},
        .redisson_names = conf->redisson_names.items,
        .key_prefix = daemon->keys.prefix,
    };
    if (getrandom(&config.seed, sizeof config.seed, 0) < 0)
        return fail(error, "get random bytes");
    daemon->core = core_new(&config, server_sink(daemon->server));
    server_attach(daemon->server, daemon->core);
    return true;
}

bool daemon_init(struct daemon *daemon, struct conf *conf, const char *host_id, char error[CONF_ERROR_SIZE]) {
    *daemon = (struct daemon){.conf = conf, .alarm_at = NEVER, .stop_at = NEVER};
    keys_init(&daemon->keys, conf->namespace, host_id, conf->host_name);
    daemon->base = event_base_new();
    if (!daemon->base)
        return fail(error, "start the event loop");
    daemon->server = server_new(daemon->base, conf);
    return daemon->server ? open_core(daemon, error) : fail(error, "start the server");
}

static bool open_socket(struct daemon *daemon, char *error) {
    int socket = service_take_socket();
    if (socket == SERVICE_BAD_SOCKET) {
        snprintf(error, CONF_ERROR_SIZE, "cannot use the socket that systemd passed");
        return false;
    }
    return server_listen(daemon->server, socket, error);
}

/* Goes on as the host whose state the journal has, or else as a new one. */
static bool resume(struct daemon *daemon, char *error) {
    const struct conf *conf = daemon->conf;
    if (!journal_host_id(daemon->journal) ||
        journal_load(daemon->journal, daemon->core, server_alive_files(daemon->server))) {
        daemon->keys.bucket_count = core_bucket_count(daemon->core);
        return true;
    }
    core_free(daemon->core);
    daemon->core = NULL;
    keys_destroy(&daemon->keys);
    keys_init(&daemon->keys, conf->namespace, NULL, conf->host_name);
    return open_core(daemon, error);
}

bool daemon_open(struct daemon *daemon, struct conf *conf, struct upgrade *upgrade,
                 char error[CONF_ERROR_SIZE]) {
    bool inherits = upgrade_is_arriving(upgrade);
    struct journal *journal = journal_open(conf, !inherits);
    bool made =
        daemon_init(daemon, conf, inherits ? upgrade_inherited_id(upgrade) : journal_host_id(journal), error);
    daemon->upgrade = upgrade;
    daemon->journal = journal;
    if (!made || !open_events(daemon, error) || (!inherits && !open_socket(daemon, error)))
        return false;
    server_watch_clients(daemon->server);
    if (!inherits && !resume(daemon, error))
        return false;
    if (conf->standalone &&
        !(daemon->standalone = standalone_start(daemon->base, conf, error, CONF_ERROR_SIZE)))
        return false;
    daemon->store = store_new(daemon->base, conf, &daemon->keys, daemon->core, error, CONF_ERROR_SIZE);
    if (!daemon->store)
        return false;
    daemon->admin = admin_new(daemon->base, conf, daemon->server, daemon->store, journal);
    if (!admin_listen(daemon->admin, error)) {
        if (!inherits)
            return false;
        log_line(LOG_ERR, "%s", error); /* not worth the locks that were passed on */
    }
    daemon->service = service_new(daemon->base);
    if (!upgrade_attach(upgrade, daemon, error))
        return false;
    journal_start(journal, daemon->core, daemon->keys.host_id, server_alive_files(daemon->server));
    malloc_trim(0); /* what the loading took */
    return true;
}

/* Logs whether locks can be granted when that changes, but not each tick of a countdown. */
static void report(struct daemon *daemon, usec now) {
    const char *trouble = core_trouble(daemon->core, now);
    if (!trouble && strcmp(daemon->reported, "ready") == 0)
        return;
    char state[TROUBLE_SIZE] = "";
    size_t size = 0;
    for (const char *next = trouble ? trouble : "ready"; *next && size + 1 < sizeof state; next++)
        if (*next < '0' || *next > '9')
            state[size++] = *next;
    if (strcmp(state, daemon->reported) == 0 || daemon->stopping)
        return;
    memcpy(daemon->reported, state, sizeof state);
    service_status("%s", trouble ? trouble : "granting locks");
    if (!trouble)
        log_line(LOG_INFO, "ready to grant locks");
    else if (core_reason(daemon->core, now) != REASON_STARTING)
        log_line(LOG_WARNING, "cannot grant locks: %s", trouble);
}

/* The allocator keeps what a crowd of locks has left behind unless it is asked for it. */
static void return_memory(struct daemon *daemon) {
    size_t names = core_counts(daemon->core).names;
    daemon->most_names = MAX(daemon->most_names, names);
    if (daemon->most_names < CROWD || names > daemon->most_names / 8)
        return;
    daemon->most_names = names;
    malloc_trim(0);
}

/* Does what the events of one pass have led to. Returns when the loop must wake again. */
static usec turn(struct daemon *daemon) {
    upgrade_turn(daemon->upgrade);
    /* Losses are told before anything else is said, and Redis works while the replies are written. */
    core_expire(daemon->core, clock_now());
    store_flush(daemon->store);
    bool busy = server_turn(daemon->server);
    store_flush(daemon->store);
    usec now = clock_now();
    report(daemon, now);
    return_memory(daemon);
    usec journal_at = journal_turn(daemon->journal, now);
    if (daemon->stopping && !core_awaits_holders(daemon->core))
        daemon->stop_at = MIN(daemon->stop_at, now + DRAIN);
    if (busy)
        return 0;
    return MIN(MIN(core_next_expiry(daemon->core), core_next_batch_at(daemon->core)),
               MIN(journal_at, daemon->stop_at));
}

int daemon_run(struct daemon *daemon) {
    log_line(LOG_INFO, "lockd %s listening on %s", LOCKD_VERSION, daemon->conf->socket);
    service_ready();
    bool was_in_grace = false; /* when it was told to stop */
    for (struct busy_poll busy_poll = {0};;) {
        usec wake_at = turn(daemon), now = clock_now();
        if (daemon->store->refusal) {
            log_line(LOG_ERR, "%s", daemon->store->refusal);
            return EX_CONFIG;
        }
        if (!daemon->stopping)
            was_in_grace = daemon->store->in_grace;
        else if (daemon->stop_at <= now || core_drained(daemon->core))
            break;
        uint64_t work = server_counts(daemon->server)->requests + (uint64_t)daemon->store->answered_at;
        bool sleeps = wake_at > now && !busy_poll_continue(&busy_poll, work, now);
        if (sleeps)
            alarm_set(daemon, wake_at);
        event_base_loop(daemon->base, sleeps ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
    }
    /* A private Redis ends with the daemon. If nobody can still be at work, the next one needs no grace. */
    bool forget = daemon->standalone && core_drained(daemon->core) && !core_counts(daemon->core).holders &&
                  !was_in_grace;
    if (forget)
        journal_discard(daemon->journal);
    store_save(daemon->store, forget);
    return EXIT_SUCCESS;
}

void daemon_close(struct daemon *daemon) {
    journal_close(daemon->journal);
    upgrade_free(daemon->upgrade);
    store_free(daemon->store);
    if (daemon->server)
        server_free(daemon->server);
    admin_free(daemon->admin);
    core_free(daemon->core);
    standalone_stop(daemon->standalone);
    if (daemon->service)
        service_free(daemon->service);
    for (size_t i = 0; i < DAEMON_SIGNALS; i++)
        if (daemon->signals[i])
            event_free(daemon->signals[i]);
    if (daemon->alarm) {
        int alarm = event_get_fd(daemon->alarm);
        event_free(daemon->alarm);
        close(alarm);
    }
    if (daemon->base)
        event_base_free(daemon->base);
    keys_destroy(&daemon->keys);
}
