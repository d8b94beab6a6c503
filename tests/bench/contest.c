/* Workers on many hosts take turns on one name. */
#include "tests/bench/contest.h"

#include "daemon/base/memory.h"
#include "tests/support/dice.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/queue.h>
#include <unistd.h>

enum { EVENTS_MAX = 256 };
#define SETTLING (200 * MSEC) /* for the daemons to withdraw what the workers leave behind */

struct worker {
    STAILQ_ENTRY(worker) entry;
    bool reader;
    usec release_at;
    struct talk talk;
};

struct run {
    const struct contest *contest;
    const char *name, *options;
    int poller;
    struct dice dice;
    STAILQ_HEAD(, worker) holders; /* by `release_at`, since all holds are of one length */
    int readers, others;
    int64_t grants;
    usec counted_to, held; /* `held` is the sum over all holders */
};

static void ask(struct run *run, struct worker *worker, bool unlock_first) {
    int write_every = run->contest->write_every;
    worker->reader = write_every && !dice_one_in(&run->dice, write_every);
    if (unlock_first)
        talk_send(&worker->talk, "UNLOCK %s", run->name);
    talk_send(&worker->talk, "LOCK %s %s", run->name, worker->reader ? "mode=shared" : run->options);
}

static void count_holders(struct run *run, const struct worker *worker, int change) {
    usec now = rig_now();
    run->held += (run->readers + run->others) * (now - run->counted_to);
    run->counted_to = now;
    *(worker->reader ? &run->readers : &run->others) += change;
    if (run->others > MAX(run->contest->limit, 1) || (run->others && run->readers))
        rig_fail("%s has %d readers and %d other holders", run->name, run->readers, run->others);
}

static void read_replies(struct run *run, struct worker *worker) {
    for (const char *line; (line = talk_read(&worker->talk, 0));) {
        if (strncmp(line, "OK ", 3) != 0)
            rig_fail("a worker on %s got \"%s\"", run->name, line);
        if (!strstr(line, " token="))
            continue;
        run->grants++;
        count_holders(run, worker, 1);
        worker->release_at = rig_now() + run->contest->hold;
        STAILQ_INSERT_TAIL(&run->holders, worker, entry);
    }
    if (worker->talk.ended)
        rig_fail("a daemon has closed a worker's connection");
}

/* Returns when the next hold ends. */
static usec release_due(struct run *run) {
    for (struct worker *worker; (worker = STAILQ_FIRST(&run->holders));) {
        if (worker->release_at > rig_now())
            return worker->release_at;
        STAILQ_REMOVE_HEAD(&run->holders, entry);
        count_holders(run, worker, -1);
        ask(run, worker, true);
    }
    return NEVER;
}

static void work_for(struct run *run, usec duration) {
    for (usec end = rig_now() + duration; rig_now() < end;) {
        usec next = release_due(run), now = rig_now(), left = MAX(MIN(next, end) - now, 0);
        struct epoll_event events[EVENTS_MAX];
        int count = epoll_pwait2(run->poller, events, EVENTS_MAX,
                                 &(struct timespec){left / SEC, left % SEC * 1000}, NULL);
        if (count < 0 && errno != EINTR)
            rig_fail("cannot wait for the workers: %s", strerror(errno));
        for (int i = 0; i < count; i++)
            read_replies(run, events[i].data.ptr);
    }
}

static struct contest_result measure(struct run *run, const struct testbed *bed) {
    pid_t redis = bed->redis->child->pid;
    int64_t scripts = testbed_script_calls(bed);
    usec began = rig_now(), cpu = process_cpu(redis);
    run->grants = run->held = 0;
    run->counted_to = began;
    work_for(run, run->contest->duration);
    double elapsed = (double)(rig_now() - began);
    if (!run->grants)
        rig_fail("nobody was granted %s", run->name);
    return (struct contest_result){.grants_per_sec = (double)run->grants / elapsed * SEC,
                                   .redis_load = (double)(process_cpu(redis) - cpu) / elapsed,
                                   .scripts_per_sec =
                                       (double)(testbed_script_calls(bed) - scripts) / elapsed * SEC,
                                   .mean_holders = (double)run->held / (double)(run->counted_to - began)};
}

struct contest_result contest_run(const struct testbed *bed, const struct contest *contest) {
    static int serial;
    struct run run = {.contest = contest,
                      .name = text("contest:%d", ++serial),
                      .options = contest->limit ? text("limit=%d", contest->limit) : "",
                      .poller = epoll_create1(EPOLL_CLOEXEC),
                      .dice = dice_new(0, (uint64_t)serial)};
    STAILQ_INIT(&run.holders);
    int count = bed->size * contest->workers_a_host;
    struct worker *workers = memory_new((size_t)count * sizeof *workers);
    for (int i = 0; i < count; i++) {
        workers[i].talk.fd = unix_connect(bed->hosts[i % bed->size]->socket);
        if (epoll_ctl(run.poller, EPOLL_CTL_ADD, workers[i].talk.fd,
                      &(struct epoll_event){EPOLLIN, {.ptr = &workers[i]}}))
            rig_fail("cannot connect worker %d: %s", i, strerror(errno));
        ask(&run, &workers[i], false);
    }
    work_for(&run, contest->warm_up);
    struct contest_result result = measure(&run, bed);
    for (int i = 0; i < count; i++)
        talk_close(&workers[i].talk);
    free(workers);
    close(run.poller);
    rig_sleep(SETTLING);
    return result;
}
