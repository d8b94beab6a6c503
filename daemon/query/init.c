/* INIT: ends the wait of a first use, and answers once that has taken effect. */
#include "daemon/base/clock.h"
#include "daemon/base/log.h"
#include "daemon/base/memory.h"
#include "daemon/base/timer.h"
#include "daemon/query/desk.h"

/* For a daemon that has just started to reach Redis. */
#define PATIENCE (3 * SEC)
#define TICK_GAP (5 * MSEC)

struct initiation {
    struct query *query;
    struct core *core;
    struct event *timer;
    usec deadline;
    bool declared;
};

static void initiation_free(struct initiation *initiation) {
    event_free(initiation->timer);
    free(initiation);
}

static void on_tick(evutil_socket_t fd, short what, void *context) {
    (void)fd, (void)what;
    struct initiation *initiation = context;
    struct query *query = initiation->query;
    struct core *core = initiation->core;
    usec now = clock_now();
    bool joined = core_has_joined(core);
    if (joined && core_in_first_use(core) && !initiation->declared) {
        log_line(LOG_NOTICE, "this is a first use, says user %s (pid %d)", query->peer->user,
                 query->peer->pid);
        core_declare_first_use(core, now);
        initiation->declared = true;
    }
    const char *trouble = core_trouble(core, now);
    bool passing = core_reason(core, now) == REASON_STARTING || core_in_first_use(core);
    if (passing && now < initiation->deadline) {
        timer_set(initiation->timer, TICK_GAP);
        return;
    }
    if (!joined || core_in_first_use(core)) {
        query_fail(query, ERROR_UNAVAILABLE, "%s", trouble ? trouble : "Redis does not answer");
    } else {
        struct line ok = query_ok(query);
        line_number(&ok, "ended", initiation->declared);
        query_finish(query, &ok);
    }
    initiation_free(initiation);
}

static void on_gone(struct query *query) {
    initiation_free(query->job);
}

void init_start(void *context, struct query *query) {
    struct desk *desk = context;
    struct initiation *initiation = memory_new(sizeof *initiation);
    *initiation = (struct initiation){
        .query = query,
        .core = desk->store->core,
        .timer = must(evtimer_new(desk->base, on_tick, initiation)),
        .deadline = clock_now() + PATIENCE,
    };
    query->job = initiation;
    query->gone = on_gone;
    timer_set(initiation->timer, 0);
}
