/* The Python package beside redis-py's Lock. Each run is a process of python.py. */
#include "daemon/base/memory.h"
#include "tests/bench/bench.h"
#include "tests/bench/report.h"

#include <stdlib.h>

static const struct row {
    int site;
    int threads;
    const char *pattern;
    double target; /* the least ratio to redis-py */
} rows[] = {
    {NETWORK, 1, "own", 20}, {NETWORK, 1, "fresh", 1.7}, {NETWORK, 16, "fresh", 2},
    {NETWORK, 16, "hot", 5}, {LOOPBACK, 1, "own", 2},    {LOOPBACK, 1, "fresh", 1.1},
};

static double run(const struct options *options, const struct row *row, const char *side,
                  const char *address) {
    const char *python = getenv("PYTHON");
    const char *const *argv =
        WORDS(python ? python : "python3", "-B", "tests/bench/python.py", side, row->pattern,
              text("%d", row->threads), text("%f", (double)options->duration / SEC), address);
    struct child *child =
        child_spawn(argv, &(struct child_options){.env = WORDS("PYTHONPATH=client/python")});
    rig_sleep(options->duration);
    struct outcome outcome = child_finish(child);
    if (outcome.status)
        rig_fail("the run of %s failed:\n%s", side, outcome.err);
    return strtod(outcome.out, NULL);
}

void python_run(const struct options *options, const struct site sites[SITES]) {
    static const struct column columns[] = {
        {"Cycles a second", -28}, {"lockd", 8}, {"redis-py", 8}, {"Ratio", 7}, {"Target", -14}, {0}};
    report_table("Python against redis-py", columns);
    for (const struct row *row = rows; row < rows + COUNT_OF(rows); row++) {
        const struct site *site = &sites[row->site];
        const char *name = text("%s/python-%s-%d", site->name, row->pattern, row->threads);
        if (!options_select(options, name))
            continue;
        struct samples ours = {0}, theirs = {0};
        for (int turn = 1; turn <= options->runs; turn++) {
            progress("%s: run %d of %d", name, turn, options->runs);
            samples_add(&ours, run(options, row, "lockd", site->hosts[0]->socket));
            samples_add(&theirs, run(options, row, "redis-py", text("%d", site->port)));
        }
        double rate = samples_take_median(&ours), base = samples_take_median(&theirs);
        report_row(WORDS(name, text("%.0f", rate), text("%.0f", base), text("%.2f×", rate / base),
                         target_at_least(rate / base, row->target, "×")));
    }
}
