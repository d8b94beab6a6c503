/* INIT: ends the wait of a first use, and answers once that has taken effect. */
#include "daemon/admin/init.h"

#include "daemon/admin/state.h"
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"

/* For a daemon that has just started to reach Redis. */
#define TIMEOUT (3 * SEC)
#define TICK_GAP (5 * MSEC)

struct init_query {
    struct query *query;
    struct core *core;
    struct event *timer;
    usec deadline;
    bool declared;
};

static void init_query_free(struct init_query *job) {
    event_free(job->timer);
    free(job);
}

static void on_tick(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct init_query *job = context;
    struct query *query = job->query;
    struct core *core = job->core;
    usec now = clock_now();
    bool joined = core_has_joined(core);
    if (joined && core_in_first_use(core) && !job->declared) {
        char who[PEER_PHRASE_SIZE];
        log_line(LOG_NOTICE, "this is a first use, says %s", peer_phrase(query->peer, who));
        core_declare_first_use(core, now);
        job->declared = true;
    }
    const char *trouble = core_trouble(core, now);
    bool passing = core_reason(core, now) == REASON_STARTING || core_in_first_use(core);
    if (passing && now < job->deadline) {
        timer_set(job->timer, TICK_GAP);
        return;
    }
    if (!joined || core_in_first_use(core)) {
        query_fail(query, ERROR_UNAVAILABLE, "%s", trouble ? trouble : "Redis does not answer");
    } else {
        struct line ok = query_ok(query);
        line_number(&ok, "ended", job->declared);
        query_finish(query, &ok);
    }
    init_query_free(job);
}

static void on_gone(struct query *query) {
    init_query_free(query->job);
}

void init_start(void *context, struct query *query) {
    struct admin *admin = context;
    struct init_query *job = memory_new(sizeof *job);
    *job = (struct init_query){
        .query = query,
        .core = admin->store->core,
        .timer = must(evtimer_new(admin->base, on_tick, job)),
        .deadline = clock_now() + TIMEOUT,
    };
    query->job = job;
    query->gone = on_gone;
    timer_set(job->timer, 0);
}
