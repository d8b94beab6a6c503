/* Lock and unlock cycles a second: the rows, their targets, and their tables. */
#include "daemon/base/memory.h"
#include "tests/bench/chart.h"
#include "tests/bench/race.h"
#include "tests/bench/report.h"

struct row {
    int site;
    const char *name;
    struct workload workload;
    double target;           /* the least ratio of cycles a second to the baseline's, or 0 */
    double p99_max, cpu_max; /* the greatest such ratios of the p99 wait and of Redis's CPU time, or 0 */
};

#define ROW(site_, name_, target_, ...)                                                                      \
    .site = site_, .name = name_, .target = target_, .workload = {__VA_ARGS__}
#define OWN(count) .pattern = PATTERN_OWN, .threads = count
#define FRESH(count) .pattern = PATTERN_FRESH, .threads = count
#define HOT(count) .pattern = PATTERN_HOT, .threads = count
#define ZIPF(count) .pattern = PATTERN_ZIPF, .threads = count

/* About a direct client's round trips, less what the extra hop costs. */
#define NO_CLIFF 0.8

static const struct row exclusive_rows[] = {
    {ROW(NETWORK, "own-1", 35, OWN(1))},
    {ROW(NETWORK, "own-64", 4, OWN(64))},
    {ROW(NETWORK, "hot-16", 30, HOT(16))},
    {ROW(NETWORK, "hot-16-3hosts", 25, HOT(16), .hosts = 3), .p99_max = 0.25},
    {ROW(NETWORK, "fresh-1", 1.75, FRESH(1))},
    {ROW(NETWORK, "fresh-64", 2, FRESH(64)), .cpu_max = 0.5},
    {ROW(LOOPBACK, "own-1", 2, OWN(1))},
    {ROW(LOOPBACK, "hot-16", 2.5, HOT(16))},
    {ROW(LOOPBACK, "fresh-1", 1.1, FRESH(1))},
    {ROW(LOOPBACK, "fresh-64", 1.1, FRESH(64))},
    {0},
};

static const struct row awkward_rows[] = {
    {ROW(NETWORK, "moving-1", 1.6, .pattern = PATTERN_MOVING, .threads = 1, .hosts = 3)},
    {ROW(NETWORK, "passed-on-1", NO_CLIFF, .pattern = PATTERN_PASSED, .threads = 1, .hosts = 2)},
    {ROW(NETWORK, "one-a-host-3", NO_CLIFF, HOT(3), .hosts = 3)},
    {ROW(NETWORK, "busy-try-1", 0.9, .pattern = PATTERN_BUSY, .threads = 1)},
    {ROW(NETWORK, "busy-try-16", 0.9, .pattern = PATTERN_BUSY, .threads = 16, .hosts = 2)},
    {0},
};

static const struct row mixed_rows[] = {
    {ROW(NETWORK, "zipf-16-3hosts", 2, ZIPF(16), .hosts = 3)},
    {ROW(NETWORK, "zipf-48-3hosts-1ms", 0, ZIPF(48), .hosts = 3, .hold = MSEC)},
    {ROW(NETWORK, "hot-16-3hosts-1ms", 0, HOT(16), .hosts = 3, .hold = MSEC)},
    {ROW(NETWORK, "pipelined-own", 0, OWN(1), .kind = KIND_PIPELINED)},
    {ROW(NETWORK, "pipelined-fresh", 0, FRESH(1), .kind = KIND_PIPELINED)},
    {ROW(LOOPBACK, "paced-own", 0, OWN(1), .period = 200)},
    {ROW(LOOPBACK, "pipelined-own", 0, OWN(1), .kind = KIND_PIPELINED)},
    {ROW(LOOPBACK, "pipelined-fresh", 0, FRESH(1), .kind = KIND_PIPELINED)},
    {0},
};

static const struct row kind_rows[] = {
    {ROW(NETWORK, "shared-own-1", 2, OWN(1), .kind = KIND_SHARED)},
    {ROW(NETWORK, "shared-fresh-1", 1, FRESH(1), .kind = KIND_SHARED)},
    {ROW(NETWORK, "shared-hot-16-3hosts", 2, HOT(16), .hosts = 3, .kind = KIND_SHARED)},
    {ROW(NETWORK, "limit-own-1", 2, OWN(1), .kind = KIND_SEMAPHORE)},
    {ROW(NETWORK, "limit-fresh-1", 1, FRESH(1), .kind = KIND_SEMAPHORE)},
    {ROW(NETWORK, "limit-hot-16-3hosts", 2, HOT(16), .hosts = 3, .kind = KIND_SEMAPHORE)},
    {ROW(NETWORK, "and-own-1", 2, OWN(1), .kind = KIND_SEVERAL)},
    {ROW(NETWORK, "and-fresh-1", 1, FRESH(1), .kind = KIND_SEVERAL)},
    {0},
};

static const struct row library_rows[] = {
    {ROW(LOOPBACK, "library-own-1", 0.95, OWN(1))},
    {ROW(LOOPBACK, "library-hot-16", 0.95, HOT(16))},
    {ROW(NETWORK, "library-fresh-64", 0.95, FRESH(64))},
    {0},
};

static const struct section {
    const char *heading;
    const struct row *rows;
    const struct driver *sides[2]; /* the subject and the baseline */
} sections[] = {
    {"Exclusive locks", exclusive_rows, {&socket_driver, &direct_driver}},
    {"Where lingering does not help", awkward_rows, {&socket_driver, &direct_driver}},
    {"Skewed names, hold times and pipelines", mixed_rows, {&socket_driver, &direct_driver}},
    {"Other kinds of lock", kind_rows, {&socket_driver, &direct_driver}},
    {"liblockd against the raw socket", library_rows, {&library_driver, &socket_driver}},
};

static void measure(const struct options *options, const struct site *site, const struct section *section,
                    const struct row *row, double medians[2][MEASURES]) {
    struct samples samples[2][MEASURES] = {0};
    for (int turn = 0; turn < 2 * options->runs; turn++) {
        int side = turn % 2;
        double result[MEASURES];
        progress("%s/%s: %s, run %d of %d", site->name, row->name, section->sides[side]->name, turn / 2 + 1,
                 options->runs);
        race_run(site, section->sides[side], &row->workload, options->duration, result);
        for (int i = 0; i < MEASURES; i++)
            samples_add(&samples[side][i], result[i]);
    }
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < MEASURES; i++)
            medians[side][i] = samples_take_median(&samples[side][i]);
}

static const char *format_waits(const double *side) {
    return text("%.0f / %.0f / %.0f", side[WAIT_P50], side[WAIT_P99], side[WAIT_MAX]);
}

static void print_row(const char *name, const struct row *row, const double *ours, const double *base) {
    double ratio = ours[CYCLES_PER_SEC] / base[CYCLES_PER_SEC];
    report_row(WORDS(name, text("%.0f", ours[CYCLES_PER_SEC]), text("%.0f", base[CYCLES_PER_SEC]),
                     text("%.2f×", ratio), row->target ? target_at_least(ratio, row->target, "×") : "",
                     format_waits(ours), format_waits(base),
                     text("%.1f / %.1f", ours[REDIS_CPU_PER_CYCLE], base[REDIS_CPU_PER_CYCLE]),
                     text("%.1f", ours[DAEMON_CPU_PER_CYCLE])));
    double ceiling = row->p99_max ? row->p99_max : row->cpu_max;
    enum measure bounded = row->p99_max ? WAIT_P99 : REDIS_CPU_PER_CYCLE;
    if (ceiling)
        report_row(WORDS(row->p99_max ? "  its p99 wait" : "  its Redis CPU", "", "",
                         text("%.2f×", ours[bounded] / base[bounded]),
                         target_at_most(ours[bounded] / base[bounded], ceiling, "×"), "", "", "", ""));
}

void cycles_run(const struct options *options, const struct site sites[SITES], const char *chart_path) {
    struct chart chart = {0};
    for (const struct section *section = sections; section < sections + COUNT_OF(sections); section++) {
        bool against_direct = section->sides[1] == &direct_driver;
        const char *ours = against_direct ? "lockd" : "liblockd", *base = section->sides[1]->name;
        const struct column columns[] = {{"Cycles a second", -28},
                                         {ours, 8},
                                         {base, 7},
                                         {"Ratio", 7},
                                         {"Target", -14},
                                         {"Wait µs p50/p99/max", 21},
                                         {text("The same, %s", base), 22},
                                         {"Redis µs a cycle", 16},
                                         {"lockd µs a cycle", 16},
                                         {0}};
        report_table(section->heading, columns);
        for (const struct row *row = section->rows; row->name; row++) {
            const char *name = text("%s/%s", sites[row->site].name, row->name);
            if (!options_select(options, name))
                continue;
            double medians[2][MEASURES];
            measure(options, &sites[row->site], section, row, medians);
            print_row(name, row, medians[0], medians[1]);
            if (against_direct)
                chart_add(&chart, name, medians[0][CYCLES_PER_SEC] / medians[1][CYCLES_PER_SEC]);
        }
    }
    if (chart_path)
        chart_write(&chart, chart_path);
}
