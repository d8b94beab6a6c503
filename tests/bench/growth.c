/* How costs grow with ten times as many locks, places, keeps or readers. */
#include "tests/bench/report.h"
#include "tests/bench/scenario.h"
#include "tests/bench/testbed.h"

#include <string.h>

enum { FACTOR = 10, FURTHER_GRANTS = 100 };
#define PUBLISHING (300 * MSEC) /* until a host has told Redis who its holders are */

struct load {
    int size; /* the smaller */
    void (*take)(struct talk *talk, int count);
    const char *further; /* the options of one more request for the name, if it can be granted */
};

struct cost {
    double cpu_ms, list_ms, further_ms;
};

static void take_locks(struct talk *talk, int count) {
    take_names(talk, "item:", count);
}

static void take_places(struct talk *talk, int count) {
    take_as_owners(talk, "item limit=100000", count);
}

static void take_keeps(struct talk *talk, int count) {
    for (int i = 0; i < count; i++) {
        talk_send(talk, "LOCK item limit=100000 keep=10m\nUNLOCK item");
        expect_grant(talk);
        talk_expect(talk, "OK count=0");
    }
}

static void take_readers(struct talk *talk, int count) {
    char note[NOTE_SIZE_MAX + 1] = {0};
    take_as_owners(talk, text("item mode=shared note=%s", (char *)memset(note, 'n', NOTE_SIZE_MAX)), count);
}

static usec cpu_used(const struct testbed *bed) {
    return process_cpu(bed->redis->child->pid) + process_cpu(bed->hosts[0]->child->pid);
}

/* None is unlocked, so that each has to ask Redis. */
static double time_further_grant_ms(struct talk *talk, const char *options) {
    struct samples times = {0};
    for (int i = 0; i < FURTHER_GRANTS; i++) {
        usec began = rig_now();
        talk_send(talk, "LOCK item %s owner=further%d", options, i);
        expect_grant(talk);
        samples_add(&times, (double)(rig_now() - began) / MSEC);
    }
    return samples_take_median(&times);
}

static struct cost measure_size(const struct testbed *bed, const struct load *load, int size) {
    usec before = cpu_used(bed);
    load->take(bed->talks[0], size);
    rig_sleep(PUBLISHING);
    struct cost cost = {.cpu_ms = (double)(cpu_used(bed) - before) / MSEC};

    usec began = rig_now();
    int64_t listed = list_locks(bed->talks[1], "item").holders;
    cost.list_ms = (double)(rig_now() - began) / MSEC;
    if (listed != size)
        rig_fail("another host lists %lld of %d holders", (long long)listed, size);
    if (load->further)
        cost.further_ms = time_further_grant_ms(bed->talks[0], load->further);
    return cost;
}

static void measure_growth(const void *parameters) {
    const struct load *load = parameters;
    struct testbed *small = testbed_start(2), *large = testbed_start(2);
    struct cost few = measure_size(small, load, load->size),
                many = measure_size(large, load, FACTOR * load->size);
    scenario_ratio(text("CPU of Redis and daemon to take %d / %d", FACTOR * load->size, load->size),
                   many.cpu_ms, few.cpu_ms, " ms", FACTOR * SAME_COST);
    scenario_ratio("time to list them on another host", many.list_ms, few.list_ms, " ms", FACTOR * SAME_COST);
    if (load->further)
        scenario_ratio("time for a further grant", many.further_ms, few.further_ms, " ms", SAME_COST);
    testbed_report_longest_script(large);
    testbed_kill(small);
    testbed_kill(large);
}

void growth_run(const struct options *options) {
    static const struct load locks = {10000, take_locks, NULL}, places = {9900, take_places, "limit=100000"},
                             keeps = {1000, take_keeps, "limit=100000"}, readers = {4200, take_readers, NULL};
    static const struct scenario scenarios[] = {
        {"growth-locks", measure_growth, &locks},
        {"growth-places", measure_growth, &places},
        {"growth-keeps", measure_growth, &keeps},
        {"growth-readers", measure_growth, &readers},
        {0},
    };
    scenario_table("Ten times the size");
    scenarios_run(options, scenarios, 1);
}
