/* Runs scenarios in processes of their own, and prints their rows. */
#include "tests/bench/scenario.h"

#include "daemon/base/memory.h"
#include "tests/bench/report.h"

enum { AT_ONCE_MAX = 16 };

static const char *running;

void scenario_table(const char *heading) {
    static const struct column columns[] = {
        {"Load", -25}, {"Measure", -50}, {"Result", 28}, {"Target", -16}, {0}};
    report_table(heading, columns);
}

void scenario_figure(const char *what, const char *value, const char *target) {
    report_row(WORDS(running, what, value, target));
}

static const char *three_digits(double value) {
    return value < 100 ? text("%.3g", value) : text("%.0f", value);
}

void scenario_ratio(const char *what, double value, double base, const char *unit, double most) {
    if (base <= 0)
        rig_fail("%s: nothing was measured for \"%s\"", running, what);
    scenario_figure(what,
                    text("%s / %s%s = %.2f×", three_digits(value), three_digits(base), unit, value / base),
                    most ? target_at_most(value / base, most, "×") : "");
}

void scenario_mishaps(const char *what, int count) {
    scenario_figure(what, text("%d", count), target_at_most(count, 0, ""));
}

static struct child *start(const struct scenario *scenario) {
    const char *path = scratch_path(scenario->name);
    struct child *child = child_fork();
    if (child) {
        child->out_path = path;
        return child;
    }
    running = scenario->name;
    report_divert(path);
    scenario->run(scenario->parameters);
    exit(EXIT_SUCCESS);
}

static void finish(const struct scenario *scenario, const struct child *child) {
    progress("%s", scenario->name);
    while (child_running(child))
        rig_sleep(50 * MSEC);
    report_collect(child->out_path);
    if (child_wait(child))
        report_row(WORDS(scenario->name, "did not finish", "", target_failed()));
}

void scenarios_run(const struct options *options, const struct scenario *scenarios, int at_once) {
    while (scenarios->name) {
        const struct scenario *started[AT_ONCE_MAX];
        struct child *children[AT_ONCE_MAX];
        int count = 0;
        for (; scenarios->name && count < at_once && count < AT_ONCE_MAX; scenarios++) {
            if (!options_select(options, scenarios->name))
                continue;
            started[count] = scenarios;
            children[count++] = start(scenarios);
        }
        for (int i = 0; i < count; i++)
            finish(started[i], children[i]);
    }
}
