/* The Java library, beside Redisson if $REDISSON_CLASSPATH says where that is. Each row is a process of Race.
 */
#include "daemon/base/memory.h"
#include "tests/bench/bench.h"
#include "tests/bench/report.h"

#include <stdlib.h>

static const struct row {
    int site;
    int threads;
    const char *pattern;
    double target; /* the least ratio to Redisson */
} rows[] = {
    {NETWORK, 1, "own", 30},    {NETWORK, 1, "fresh", 1.75}, {NETWORK, 16, "fresh", 2},
    {NETWORK, 16, "hot", 20},   {LOOPBACK, 1, "own", 3},     {LOOPBACK, 1, "fresh", 1.4},
    {LOOPBACK, 16, "fresh", 2}, {LOOPBACK, 16, "hot", 4},
};

/* Returns a line for each run: the library's rate, and Redisson's if it is there. */
static const char *run(const struct options *options, const struct row *row, const struct site *site,
                       const char *redisson) {
    const char *ours = "build/lockd.jar:build/java/programs.jar";
    const char *const *argv = WORDS("java", "-cp", redisson ? text("%s:%s", ours, redisson) : ours, "Race",
                                    row->pattern, text("%d", row->threads), text("%d", options->runs),
                                    text("%f", (double)options->duration / SEC), site->hosts[0]->socket,
                                    redisson ? text("%d", site->port) : NULL);
    struct child *child = child_spawn(argv, &(struct child_options){0});
    while (child_running(child)) /* it outlasts the patience of child_finish */
        rig_sleep(100 * MSEC);
    struct outcome outcome = child_finish(child);
    if (outcome.status)
        rig_fail("the run of Java failed:\n%s", outcome.err);
    return outcome.out;
}

void java_run(const struct options *options, const struct site sites[SITES]) {
    static const struct column columns[] = {
        {"Cycles a second", -28}, {"lockd", 8}, {"Redisson", 8}, {"Ratio", 7}, {"Target", -14}, {0}};
    const char *redisson = getenv("REDISSON_CLASSPATH");
    if (redisson && !*redisson)
        redisson = NULL;
    report_table(redisson ? "Java against Redisson" : "Java; set REDISSON_CLASSPATH to compare", columns);
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        const char *name = text("%s/java-%s-%d", sites[row->site].name, row->pattern, row->threads);
        if (!options_select(options, name))
            continue;
        progress("%s", name);
        struct samples samples[2] = {0};
        const char *rates = run(options, row, &sites[row->site], redisson);
        int sides = redisson ? 2 : 1;
        for (int i = 0; i < sides * options->runs; i++) {
            char *rest;
            samples_add(&samples[i % sides], strtod(rates, &rest));
            rates = rest;
        }
        double rate = samples_take_median(&samples[0]);
        if (!redisson) {
            report_row(WORDS(name, text("%.0f", rate), "", "", ""));
            continue;
        }
        double base = samples_take_median(&samples[1]);
        report_row(WORDS(name, text("%.0f", rate), text("%.0f", base), text("%.2f×", rate / base),
                         target_at_least(rate / base, row->target, "×")));
    }
}
