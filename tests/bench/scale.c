/* What many held locks and many connections cost, each on a daemon and a Redis of its own. */
#include "tests/bench/report.h"
#include "tests/bench/scenario.h"
#include "tests/bench/testbed.h"
#include "tests/support/shared_memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

enum { FEW = 100000, MANY = 1000000, CONNECTIONS = 10000 };
#define IDLE_WINDOW (5 * SEC)
#define HOLDING_WINDOW (10 * SEC)
#define STALL_WINDOW (3 * SEC)

/* A thread that keeps asking for something small, and the longest that it was kept waiting. */
struct bystander {
    void (*ask)(void *link);
    void *link;
    pthread_t thread;
    atomic_bool dismissed;
    usec worst;
};

/* What must grow no faster than the number of locks. */
struct cost {
    double mib, seconds;
};

struct holding {
    int count;
    struct cost *cost; /* filled in by the scenario */
};

static double resident_mib(const struct host *host) {
    return (double)process_status(host->child->pid, "VmRSS") / 1024;
}

static void ask_lockd(void *talk) {
    static int serial;
    talk_send(talk, "LOCK bystander:%d\nUNLOCK bystander:%d", serial, serial);
    serial++;
    expect_grant(talk);
    talk_expect(talk, "OK count=0");
}

static void ask_redis(void *context) {
    freeReplyObject(redisCommand(context, "PING"));
}

static void *stand_by(void *subject) {
    struct bystander *bystander = subject;
    for (; !bystander->dismissed; rig_sleep(MSEC)) {
        usec began = rig_now();
        bystander->ask(bystander->link);
        usec waited = rig_now() - began;
        bystander->worst = waited > bystander->worst ? waited : bystander->worst;
    }
    return NULL;
}

/* Watches for stalls while lockctl lists the locks, or else while they are only held. */
static void measure_stalls(const struct testbed *bed, bool listing, int count) {
    struct host *host = bed->hosts[0];
    struct bystander bystanders[] = {{.ask = ask_lockd, .link = talk_open(host->socket)},
                                     {.ask = ask_redis, .link = redis_connect(bed->redis)}};
    for (int i = 0; i < 2; i++)
        pthread_create(&bystanders[i].thread, NULL, stand_by, &bystanders[i]);
    if (listing) {
        usec began = rig_now();
        struct child *list = child_start("sh", "-c", "\"$0\" --socket \"$1\" list order: | wc -l",
                                         program_path("lockctl"), host->socket);
        while (child_running(list))
            rig_sleep(5 * MSEC);
        if (strtol(child_out(list), NULL, 10) < count)
            rig_fail("lockctl list missed some locks: %s%s", child_out(list), child_err(list));
        scenario_figure("time to list them", text("%.2f s", (double)(rig_now() - began) / SEC), "");
    } else {
        rig_sleep(STALL_WINDOW);
    }
    for (int i = 0; i < 2; i++) {
        bystanders[i].dismissed = true;
        pthread_join(bystanders[i].thread, NULL);
    }
    redisFree(bystanders[1].link);
    scenario_figure(
        text("worst new lock / Redis PING while %s", listing ? "listing" : "holding"),
        text("%.1f / %.1f ms", (double)bystanders[0].worst / MSEC, (double)bystanders[1].worst / MSEC), "");
}

static void measure_held(const void *parameters) {
    const struct holding *holding = parameters;
    struct cost *cost = holding->cost;
    struct testbed *bed = testbed_start(1);
    double idle = testbed_redis_load(bed, IDLE_WINDOW);
    usec began = rig_now();
    take_names(bed->talks[0], "order:", holding->count);
    cost->seconds = (double)(rig_now() - began) / SEC;
    scenario_figure("time to take them", text("%.2f s", cost->seconds), "");
    measure_stalls(bed, false, holding->count);
    measure_stalls(bed, true, holding->count);

    rig_sleep(SEC);
    scenario_ratio("Redis CPU: holding them / idle", 100 * testbed_redis_load(bed, HOLDING_WINDOW),
                   100 * idle, "%", SAME_COST);
    talk_expect_silence(bed->talks[0], 0);
    cost->mib = resident_mib(bed->hosts[0]);
    scenario_figure("daemon's resident memory", text("%.1f MiB", cost->mib),
                    target_at_most(cost->mib, 50.0 * holding->count / FEW, " MiB"));
    testbed_report_longest_script(bed);
    testbed_kill(bed);
}

static void print_growth(const char *what, double many, double few) {
    report_row(
        WORDS("held-1m / held-100k", what, text("%.1f×", many / few), target_at_most(many / few, 10, "×")));
}

static void measure_connections(const void *unused) {
    (void)unused;
    struct host *host = host_start(redis_start()->url);
    usec began = rig_now();
    for (int i = 0; i < CONNECTIONS; i++)
        talk_ask(talk_open(host->socket), text("LOCK order:%d", i), "OK");
    scenario_figure("time to connect and take a lock each", text("%.2f s", (double)(rig_now() - began) / SEC),
                    "");
    double mib = resident_mib(host);
    scenario_figure("daemon's resident memory", text("%.1f MiB", mib), target_at_most(mib, 40, " MiB"));
}

void scale_run(const struct options *options) {
    struct cost *few = shared_memory(sizeof *few), *many = shared_memory(sizeof *many);
    const struct scenario held[] = {{"held-100k", measure_held, &(struct holding){FEW, few}},
                                    {"held-1m", measure_held, &(struct holding){MANY, many}},
                                    {0}};
    scenario_table("Scale");
    scenarios_run(options, held, 1);
    if (few->mib && many->mib) {
        print_growth("memory", many->mib, few->mib);
        print_growth("time to take them", many->seconds, few->seconds);
    }
    scenarios_run(options, (struct scenario[]){{"connections-10k", measure_connections, NULL}, {0}}, 1);
}
