/* What many held locks and many connections cost, each on a daemon and a Redis of its own. */
#include "tests/bench/bench.h"
#include "tests/bench/report.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WINDOW = 1000, FEW = 100000, MANY = 1000000, CONNECTIONS = 10000, PEXPIRE_ROUNDS = 3 };
#define RENEWAL_PERIOD (10 * SEC) /* a third of the default lease: each lock is renewed once in it */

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
    double mib, seconds, renewal_ms;
};

static double resident_mib(const struct host *host) {
    return (double)process_status(host->child->pid, "VmRSS") / 1024;
}

static void expect_grant(struct talk *talk) {
    const char *line = talk_read(talk, PATIENCE);
    if (!line || !strstr(line, "OK token="))
        rig_fail("expected a grant, got \"%s\"", line ? line : "nothing");
}

/* Keeps up to two windows of requests on their way. */
static void take_locks(struct talk *talk, int count) {
    static char lines[WINDOW * 48];
    for (int first = 0; first <= count; first += WINDOW) {
        char *end = lines;
        for (int i = first; i < first + WINDOW && i < count; i++)
            end += sprintf(end, "@%d LOCK order:%d\n", i, i);
        talk_write(talk, lines, (size_t)(end - lines));
        for (int i = 0; first && i < WINDOW; i++)
            expect_grant(talk);
    }
}

/* Returns Redis's CPU time for one command to each of `count` keys. */
static usec pipeline(struct redis *redis, const char *format, int count) {
    redisContext *context = redisConnect("127.0.0.1", redis->port);
    usec before = process_cpu(redis->child->pid);
    for (int first = 0; first < count; first += WINDOW) {
        for (int i = first; i < first + WINDOW; i++)
            redisAppendCommand(context, format, i);
        for (int i = 0; i < WINDOW; i++) {
            void *reply;
            if (redisGetReply(context, &reply) != REDIS_OK)
                rig_fail("Redis failed: %s", context->errstr);
            freeReplyObject(reply);
        }
    }
    redisFree(context);
    return process_cpu(redis->child->pid) - before;
}

static double bare_renewal_ms(int count) {
    struct redis *redis = redis_start();
    struct samples times = {0};
    pipeline(redis, "SET lockd:{0}:lock:order:%d holder PX 600000", count);
    for (int round = 0; round < PEXPIRE_ROUNDS; round++)
        samples_add(&times, (double)pipeline(redis, "PEXPIRE lockd:{0}:lock:order:%d 600000", count) / MSEC);
    redis_kill(redis);
    return samples_take_median(&times);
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

static void print_figure(const char *name, const char *what, const char *value, const char *target) {
    report_row(WORDS(name, what, value, target));
}

/* Watches for stalls while lockctl lists the locks, or else for a round of renewals. */
static void measure_stalls(const char *name, struct host *host, struct redis *redis, bool listing,
                           int count) {
    const char *activity = listing ? "listing" : "renewing";
    progress("%s: timing other clients while %s", name, activity);
    struct bystander bystanders[] = {{.ask = ask_lockd, .link = talk_open(host->socket)},
                                     {.ask = ask_redis, .link = redis_connect(redis)}};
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
        print_figure(name, "time to list them", text("%.2f s", (double)(rig_now() - began) / SEC), "");
    } else {
        rig_sleep(RENEWAL_PERIOD);
    }
    for (int i = 0; i < 2; i++) {
        bystanders[i].dismissed = true;
        pthread_join(bystanders[i].thread, NULL);
    }
    redisFree(bystanders[1].link);
    print_figure(
        name, text("worst new lock / Redis PING while %s", activity),
        text("%.1f / %.1f ms", (double)bystanders[0].worst / MSEC, (double)bystanders[1].worst / MSEC), "");
}

static struct cost measure_held(const char *name, int count) {
    progress("%s: timing bare PEXPIRE", name);
    double bare_ms = bare_renewal_ms(count);
    struct redis *redis = redis_start();
    struct host *host = host_start(redis->url);
    struct talk *talk = talk_open(host->socket);
    progress("%s: taking the locks", name);
    usec began = rig_now();
    take_locks(talk, count);
    struct cost cost = {.seconds = (double)(rig_now() - began) / SEC};
    print_figure(name, "time to take them", text("%.2f s", cost.seconds), "");
    measure_stalls(name, host, redis, false, count);
    measure_stalls(name, host, redis, true, count);

    progress("%s: timing one round of renewals", name);
    usec cpu = process_cpu(redis->child->pid);
    talk_expect_silence(talk, RENEWAL_PERIOD);
    cost.renewal_ms = (double)(process_cpu(redis->child->pid) - cpu) / MSEC;
    cost.mib = resident_mib(host);
    print_figure(name, "daemon's resident memory", text("%.1f MiB", cost.mib),
                 target_at_most(cost.mib, 50.0 * count / FEW, " MiB"));
    print_figure(name, "Redis CPU a round: renewals / bare PEXPIRE",
                 text("%.0f / %.0f ms = %.2f×", cost.renewal_ms, bare_ms, cost.renewal_ms / bare_ms),
                 target_at_most(cost.renewal_ms / bare_ms, 2, "×"));
    host_signal(host, SIGKILL);
    redis_kill(redis);
    return cost;
}

static void print_growth(const char *what, double many, double few) {
    print_figure("held-1m / held-100k", what, text("%.1f×", many / few), target_at_most(many / few, 10, "×"));
}

static void measure_connections(const char *name) {
    progress("%s", name);
    struct host *host = host_start(redis_start()->url);
    usec began = rig_now();
    for (int i = 0; i < CONNECTIONS; i++)
        talk_ask(talk_open(host->socket), text("LOCK order:%d", i), "OK");
    print_figure(name, "time to connect and take a lock each",
                 text("%.2f s", (double)(rig_now() - began) / SEC), "");
    double mib = resident_mib(host);
    print_figure(name, "daemon's resident memory", text("%.1f MiB", mib), target_at_most(mib, 40, " MiB"));
}

void scale_run(const struct options *options) {
    static const struct column columns[] = {
        {"Load", -19}, {"Measure", -44}, {"Result", 24}, {"Target", -16}, {0}};
    report_table("Scale", columns);
    struct cost few = {0}, many = {0};
    if (options_select(options, "held-100k"))
        few = measure_held("held-100k", FEW);
    if (options_select(options, "held-1m"))
        many = measure_held("held-1m", MANY);
    if (few.mib && many.mib) {
        print_growth("memory", many.mib, few.mib);
        print_growth("time to take them", many.seconds, few.seconds);
        print_growth("Redis CPU of renewals", many.renewal_ms, few.renewal_ms);
    }
    if (options_select(options, "connections-10k"))
        measure_connections("connections-10k");
}
