/* The event loop: what each turn does, when the next is due, and how it stops. */
#include "daemon/loop.h"

#include "daemon/admin/admin.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/server/query.h"
#include "daemon/service.h"
#include "daemon/upgrade/upgrade.h"
#include "util/spin.h"

#include <errno.h>
#include <event2/event.h>
#include <malloc.h>
#include <sched.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/timerfd.h>
#include <sysexits.h>

/* How long a daemon that is stopping waits for Redis, once it waits for no holder. */
#define DRAIN_TIMEOUT (2 * SEC)
/* With fewer names than this at the peak, too little memory is freed to be worth returning. */
enum { TRIM_NAMES_MIN = 8192 };
/* In microseconds: time for a client that is in a loop to send its next request, and for a Redis on this
 * machine to answer. */
enum { CLIENT_SPIN_TIME = 40, REDIS_SPIN_TIME = 160 };

/* The first signal begins a clean stop, and a second ends the loop at once. */
static void on_stop_signal(evutil_socket_t number, short what, void *context) {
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

/* The timerfd is edge-triggered, and setting it clears it, so it need not be read. */
static void on_alarm(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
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

bool loop_add_events(struct daemon *daemon, char error[CONF_ERROR_SIZE]) {
    int alarm = timerfd_create(CLOCK_BOOTTIME, TFD_NONBLOCK | TFD_CLOEXEC);
    if (alarm < 0) {
        snprintf(error, CONF_ERROR_SIZE, "cannot make a timer: %s", strerror(errno));
        return false;
    }
    daemon->alarm = must(event_new(daemon->base, alarm, EV_READ | EV_PERSIST | EV_ET, on_alarm, daemon));
    event_add(daemon->alarm, NULL);
    static const int numbers[DAEMON_SIGNALS] = {SIGTERM, SIGINT};
    for (size_t i = 0; i < DAEMON_SIGNALS; i++) {
        daemon->signals[i] = must(evsignal_new(daemon->base, numbers[i], on_stop_signal, daemon));
        event_add(daemon->signals[i], NULL);
    }
    return true;
}

/* Whether the sentence differs from the last in more than its numbers, which may be a countdown. The core's
 * `enum reason` would not do: one reason covers all of Redis's failures, and one all causes of grace. */
static bool trouble_is_new(struct daemon *daemon, const char *trouble) {
    char text[TROUBLE_SIZE] = "";
    for (size_t length = 0; *trouble && length + 1 < sizeof text; trouble++)
        if (*trouble < '0' || *trouble > '9')
            text[length++] = *trouble;
    if (!daemon->reported_ready && strcmp(text, daemon->reported) == 0)
        return false;
    memcpy(daemon->reported, text, sizeof text);
    return true;
}

/* Tells the log and systemd when granting starts or stops, or is stopped by something else. */
static void report(struct daemon *daemon, usec now) {
    if (daemon->stopping)
        return;
    const char *trouble = core_trouble(daemon->core, now);
    if (!trouble && !daemon->reported_ready) {
        service_status("granting locks");
        log_line(LOG_INFO, "ready to grant locks");
    } else if (trouble && trouble_is_new(daemon, trouble)) {
        service_status(trouble);
        if (core_reason(daemon->core, now) != REASON_STARTING)
            log_line(LOG_WARNING, "cannot grant locks: %s", trouble);
    }
    daemon->reported_ready = !trouble;
}

/* After a peak in the number of locks, malloc keeps the freed memory unless it is told to return it. */
static void return_memory(struct daemon *daemon) {
    size_t names = core_counts(daemon->core).names;
    daemon->most_names = MAX(daemon->most_names, names);
    if (daemon->most_names < TRIM_NAMES_MIN || names > daemon->most_names / 8)
        return;
    daemon->most_names = names;
    malloc_trim(0);
}

/* Does what the events of one pass have led to. Returns when the loop must wake again. */
static usec turn(struct daemon *daemon) {
    upgrade_turn(daemon->upgrade);
    /* Expiry comes first, so that LOST precedes any reply. Batches go out before the replies, so that Redis
     * works meanwhile, and again after the requests that server_turn() has served. */
    core_expire(daemon->core, clock_now());
    store_flush(daemon->store);
    bool busy = server_turn(daemon->server);
    store_flush(daemon->store);
    usec now = clock_now();
    report(daemon, now);
    return_memory(daemon);
    usec journal_at = journal_turn(daemon->journal, now);
    if (daemon->stopping && !core_awaits_holders(daemon->core))
        daemon->stop_at = MIN(daemon->stop_at, now + DRAIN_TIMEOUT);
    if (busy)
        return 0;
    return MIN(MIN(core_next_expiry(daemon->core), core_next_batch_at(daemon->core)),
               MIN(journal_at, daemon->stop_at));
}

/* The loop's spinning, for which waits for Redis and waits for clients are judged apart. */
struct busy_poll {
    struct spin for_clients, for_redis;
    struct spin *current; /* NULL unless it is spinning */
    uint64_t work;        /* changes with each request, and with each answer or message from Redis */
    usec until, looked_at;
};

/* Call it when the loop would sleep. True if it should look for events once more instead. */
static bool busy_poll_continue(struct busy_poll *poll, const struct daemon *daemon, usec now) {
    uint64_t work = server_counts(daemon->server)->requests + daemon->store->counts.received;
    bool worked = work != poll->work, for_redis = daemon->store->awaited;
    poll->work = work;
    if (poll->current && (worked || now >= poll->until)) {
        spin_end(poll->current, worked && poll->looked_at < poll->until);
        poll->current = NULL;
    }
    struct spin *next = for_redis ? &poll->for_redis : &poll->for_clients;
    if (worked && spin_begin(next)) {
        poll->current = next;
        poll->until = now + (for_redis ? REDIS_SPIN_TIME : CLIENT_SPIN_TIME);
    }
    if (!poll->current)
        return false;
    sched_yield(); /* the client may be waiting for this very core */
    poll->looked_at = clock_now();
    return true;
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
        else if (daemon->stop_at <= now || (core_drained(daemon->core) && !admin_is_writing(daemon->admin)))
            break;
        bool sleeps = wake_at > now && !busy_poll_continue(&busy_poll, daemon, now);
        if (sleeps)
            alarm_set(daemon, wake_at);
        event_base_loop(daemon->base, sleeps ? EVLOOP_ONCE : EVLOOP_ONCE | EVLOOP_NONBLOCK);
    }
    /* A private Redis ends with the daemon. If no client can still hold a lock, the next needs no grace. */
    bool start_afresh = daemon->standalone && core_drained(daemon->core) &&
                        !core_counts(daemon->core).holders && !was_in_grace;
    if (start_afresh)
        journal_discard(daemon->journal);
    store_save(daemon->store, start_afresh);
    return EXIT_SUCCESS;
}
