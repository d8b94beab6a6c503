/* One timed run: threads take and release locks through a driver, while exclusion is checked. */
#include "tests/bench/race.h"

#include "daemon/base/memory.h"
#include "tests/bench/report.h"
#include "tests/support/dice.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/param.h>
#include <sys/prctl.h>

enum { ZIPF_NAMES = 1000 };
enum phase { PHASE_WARM_UP, PHASE_TIMED, PHASE_OVER };

/* What the holders of one name have seen. A cache line each, so that the check itself is not contended. */
struct witness {
    _Alignas(64) atomic_int inside;
    int64_t last_token;
};

struct race {
    const struct driver *driver;
    const struct workload *workload;
    int number; /* keeps its names apart from those of other runs */
    _Atomic enum phase phase;
    double zipf_sums[ZIPF_NAMES];
    struct witness witnesses[ZIPF_NAMES];
};

struct racer {
    struct race *race;
    pthread_t thread;
    int index, link_count;
    void *links[HOSTS];
    struct dice dice;
    struct samples waits;
};

static int zipf_rank(struct racer *racer) {
    const double *sums = racer->race->zipf_sums;
    double point = dice_fraction(&racer->dice) * sums[ZIPF_NAMES - 1];
    int rank = 0;
    while (sums[rank] < point)
        rank++;
    return rank;
}

static struct want want_new(enum kind kind) {
    return (struct want){.kind = kind,
                         .count = kind == KIND_PIPELINED ? PIPELINE_DEPTH
                                  : kind == KIND_SEVERAL ? SEVERAL
                                                         : 1};
}

static void want_name(struct want *want, const struct race *race, int family, long serial) {
    for (int i = 0; i < want->count; i++)
        snprintf(want->names[i], BENCH_NAME_SIZE, "order:%d:%d:%ld", race->number, family,
                 serial * want->count + i);
}

/* Returns the index of the names' witness. */
static int choose_names(struct racer *racer, long cycle, struct want *want) {
    enum pattern pattern = racer->race->workload->pattern;
    int family = pattern == PATTERN_ZIPF                             ? zipf_rank(racer)
                 : pattern == PATTERN_HOT || pattern == PATTERN_BUSY ? 0
                                                                     : racer->index;
    long serial = pattern == PATTERN_FRESH    ? cycle
                  : pattern == PATTERN_PASSED ? cycle / racer->link_count
                                              : 0;
    want_name(want, racer->race, family, serial);
    return family;
}

static void hold_and_verify(const struct workload *workload, struct witness *witness, int64_t token) {
    int room = workload->kind == KIND_SHARED      ? workload->threads
               : workload->kind == KIND_SEMAPHORE ? PLACES
                                                  : 1;
    if (++witness->inside > room || workload->pattern == PATTERN_BUSY)
        rig_fail("a lock has more holders than it may");
    bool same_name = workload->pattern != PATTERN_FRESH && workload->pattern != PATTERN_PASSED;
    if (room == 1 && token && same_name && workload->kind != KIND_SHARED) {
        if (token <= witness->last_token)
            rig_fail("token %lld came after %lld", (long long)token, (long long)witness->last_token);
        witness->last_token = token;
    }
    if (workload->hold)
        rig_sleep(workload->hold);
    witness->inside--;
}

static void *run_racer(void *subject) {
    struct racer *racer = subject;
    struct race *race = racer->race;
    struct want want = want_new(race->workload->kind);
    want.only_try = race->workload->pattern == PATTERN_BUSY;
    usec period = race->workload->period, began = rig_now();
    if (period)
        prctl(PR_SET_TIMERSLACK, 1);
    for (long cycle = 0; race->phase != PHASE_OVER; cycle++) {
        if (period)
            rig_sleep_until(began + cycle * period);
        struct witness *witness = &race->witnesses[choose_names(racer, cycle, &want)];
        void *link = racer->links[cycle % racer->link_count];
        int64_t token = 0;
        usec asked = rig_now();
        bool granted = race->driver->take(link, &want, &token);
        usec waited = rig_now() - asked;
        if (granted) {
            hold_and_verify(race->workload, witness, token);
            race->driver->release(link, &want);
        }
        if (race->phase == PHASE_TIMED)
            samples_add(&racer->waits, (double)waited);
    }
    return NULL;
}

static void open_racer(struct racer *racer, struct race *race, const struct site *site, int index) {
    const struct workload *workload = race->workload;
    int hosts = workload->hosts ? workload->hosts : 1;
    bool roams = workload->pattern == PATTERN_MOVING || workload->pattern == PATTERN_PASSED;
    *racer = (struct racer){
        .race = race, .index = index, .link_count = roams ? hosts : 1, .dice = dice_new(0, (uint64_t)index)};
    for (int i = 0; i < racer->link_count; i++)
        racer->links[i] = race->driver->open(site, (index + i) % hosts);
}

/* Takes the name on a host that the racers don't use. */
static void *open_blocker(const struct race *race, const struct site *site) {
    struct want want = want_new(KIND_EXCLUSIVE);
    want_name(&want, race, 0, 0);
    void *link = race->driver->open(site, HOSTS - 1);
    race->driver->take(link, &want, &(int64_t){0});
    return link;
}

static void finish_racer(struct racer *racer, struct samples *waits) {
    pthread_join(racer->thread, NULL);
    for (size_t i = 0; i < racer->waits.count; i++)
        samples_add(waits, racer->waits.values[i]);
    samples_free(&racer->waits);
    for (int i = 0; i < racer->link_count; i++)
        racer->race->driver->close(racer->links[i]);
}

static usec daemons_cpu(const struct site *site, const struct workload *workload) {
    usec cpu = 0;
    for (int i = 0; i < MAX(workload->hosts, 1); i++)
        cpu += process_cpu(site->hosts[i]->child->pid);
    return cpu;
}

void race_run(const struct site *site, const struct driver *driver, const struct workload *workload,
              usec duration, double result[MEASURES]) {
    static int races;
    struct race race = {.driver = driver, .workload = workload, .number = ++races};
    for (int rank = 0; rank < ZIPF_NAMES; rank++)
        race.zipf_sums[rank] = (rank ? race.zipf_sums[rank - 1] : 0) + 1.0 / (rank + 1);
    void *blocker = workload->pattern == PATTERN_BUSY ? open_blocker(&race, site) : NULL;
    struct racer *racers = memory_new((size_t)workload->threads * sizeof *racers);
    for (int i = 0; i < workload->threads; i++)
        open_racer(&racers[i], &race, site, i);
    for (int i = 0; i < workload->threads; i++)
        pthread_create(&racers[i].thread, NULL, run_racer, &racers[i]);

    rig_sleep(duration / 3);
    usec began = rig_now(), cpu = process_cpu(site->redis->child->pid),
         daemon_cpu = daemons_cpu(site, workload);
    race.phase = PHASE_TIMED;
    rig_sleep(duration);
    race.phase = PHASE_OVER;
    usec elapsed = rig_now() - began;
    cpu = process_cpu(site->redis->child->pid) - cpu;
    daemon_cpu = daemons_cpu(site, workload) - daemon_cpu;

    struct samples waits = {0};
    for (int i = 0; i < workload->threads; i++)
        finish_racer(&racers[i], &waits);
    if (blocker)
        driver->close(blocker);
    double cycles = (double)waits.count * (workload->kind == KIND_PIPELINED ? PIPELINE_DEPTH : 1);
    result[WAIT_P50] = samples_quantile(&waits, 0.5);
    result[WAIT_P99] = samples_quantile(&waits, 0.99);
    result[WAIT_MAX] = samples_quantile(&waits, 1);
    result[CYCLES_PER_SEC] = cycles * SEC / (double)elapsed;
    result[REDIS_CPU_PER_CYCLE] = (double)cpu / cycles;
    result[DAEMON_CPU_PER_CYCLE] = (double)daemon_cpu / cycles;
    samples_free(&waits);
    free(racers);
}
