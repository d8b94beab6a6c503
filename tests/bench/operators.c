/* `lockctl history` and `lockctl deadlocks` on a large fleet: how long they take, and what others notice. */
#include "daemon/base/memory.h"
#include "tests/bench/report.h"
#include "tests/bench/scenario.h"
#include "tests/bench/testbed.h"

#include <sys/param.h>

enum { FLEET = 200, LOCKS_A_HOST = 500, WAITERS_A_HOST = 50, PAST_HOLDS_A_HOST = 300 };
#define FEW_SECONDS 3

/* Sends a request for each number, and reads an answer to each if `answered`. */
static void send_numbered(struct talk *talk, const char *verb, const char *prefix, int count, bool answered) {
    char *lines = memory_new((size_t)count * 96), *end = lines;
    for (int i = 0; i < count; i++)
        end += sprintf(end, "@%d %s %s%d owner=task%d\n", i, verb, prefix, i, i);
    talk_write(talk, lines, (size_t)(end - lines));
    free(lines);
    for (int i = 0; answered && i < count; i++)
        if (!strstr(talk_read(talk, PATIENCE), " OK "))
            rig_fail("%s %s was refused", verb, prefix);
}

/* The longest that a new lock takes on the host, until the child has ended or the time has come. */
static double worst_lock_ms(struct host *host, const struct child *child, usec until) {
    static int serial;
    struct talk *talk = talk_open(host->socket);
    usec worst = 0;
    for (; child ? child_running(child) : rig_now() < until; rig_sleep(MSEC)) {
        usec asked = rig_now();
        talk_send(talk, "LOCK probe:%d", ++serial);
        expect_grant(talk);
        worst = MAX(worst, rig_now() - asked);
        talk_send(talk, "UNLOCK probe:%d", serial);
        talk_read(talk, PATIENCE);
    }
    talk_close(talk);
    return (double)worst / MSEC;
}

static void command_time(struct host *host, const char *what, const char *const *words, const char *part,
                         int least) {
    usec began = rig_now();
    struct child *child = ctl_spawn(host, words);
    double worst = worst_lock_ms(host, child, 0), seconds = (double)(rig_now() - began) / SEC;
    int count = text_count(child_out(child), part);
    if (count < least)
        rig_fail("%s printed \"%s\" only %d times: %s", words[0], part, count, child_err(child));
    scenario_figure(what, text("%.2f s", seconds), target_at_most(seconds, FEW_SECONDS, " s"));
    scenario_figure("  worst new lock on that host meanwhile", text("%.1f ms", worst), "");
}

/* Each task that waits also holds a lock that another wants, which is the most that can be asked of the
 * search. */
static void measure(const void *unused) {
    (void)unused;
    struct testbed *bed = testbed_start(FLEET);
    struct host *host = bed->hosts[0];
    for (int i = 0; i < FLEET; i++) {
        send_numbered(bed->talks[i], "LOCK", text("held:%d:", i), LOCKS_A_HOST, true);
        send_numbered(bed->talks[i], "LOCK", text("past:%d:", i), PAST_HOLDS_A_HOST, true);
    }
    for (int i = 1; i < FLEET; i++)
        send_numbered(bed->talks[i], "LOCK", text("held:%d:", i - 1), WAITERS_A_HOST, false);
    rig_sleep(3 * SEC);
    scenario_figure("worst new lock at rest", text("%.1f ms", worst_lock_ms(host, NULL, rig_now() + SEC)),
                    "");
    command_time(host, "deadlocks: 10,000 waiters, and none", WORDS("deadlocks"), "No deadlock", 1);

    struct child *releaser = child_fork();
    if (!releaser) {
        for (int i = 0; i < FLEET; i++)
            send_numbered(bed->talks[i], "UNLOCK", text("past:%d:", i), PAST_HOLDS_A_HOST, true);
        rig_sleep(5 * SEC);
        _Exit(EXIT_SUCCESS);
    }
    scenario_figure("worst new lock while 60,000 long holds end",
                    text("%.1f ms", worst_lock_ms(host, releaser, 0)), "");
    command_time(host, "history: all of a full one", WORDS("history", "--json"), "released", 49000);
    command_time(host, "history: one name", WORDS("history", "past:199:299"), "released", 1);
    scenario_figure(
        "Redis's memory for the history",
        text("%.1f MiB",
             (double)redis_number(bed->redis, "MEMORY USAGE lockd:{0}:history SAMPLES 1000") / (1 << 20)),
        "");

    send_numbered(bed->talks[0], "LOCK", text("held:%d:", FLEET - 1), WAITERS_A_HOST, false);
    rig_sleep(SEC / 2);
    command_time(host, "deadlocks: all of them, in 50 cycles", WORDS("deadlocks"), "To end it",
                 WAITERS_A_HOST);
    scenario_mishaps("locks lost", testbed_count_losses(bed));
    testbed_kill(bed);
}

void operators_run(const struct options *options) {
    static const struct scenario scenarios[] = {{"operators-200", measure, NULL}, {0}};
    scenario_table("History and deadlocks");
    scenarios_run(options, scenarios, 1);
}
