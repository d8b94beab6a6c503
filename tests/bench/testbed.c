/* A Redis and any number of daemons, and what the scenarios ask of them all. */
#include "tests/bench/testbed.h"

#include "daemon/base/memory.h"
#include "tests/bench/report.h"
#include "tests/bench/scenario.h"

#include <sched.h>

enum { WINDOW = 1000, SLOWLOG_FLOOR_MS = 1, SCRIPT_MAX_MS = 5 };

struct testbed *testbed_start(int size) {
    struct redis *redis = redis_start("--slowlog-log-slower-than", text("%d", SLOWLOG_FLOOR_MS * 1000),
                                      "--slowlog-max-len", "100000");
    struct testbed *bed = testbed_start_with(WORDS("--redis", redis->url), size);
    bed->redis = redis;
    return bed;
}

/* Not host_await_ready() for each, since every STATUS asks the whole fleet. */
struct testbed *testbed_start_with(const char *const *flags, int size) {
    struct testbed *bed = rig_alloc(sizeof *bed);
    *bed = (struct testbed){.size = size,
                            .hosts = rig_alloc((size_t)size * sizeof *bed->hosts),
                            .talks = rig_alloc((size_t)size * sizeof *bed->talks)};
    for (int i = 0; i < size; i++) {
        bed->hosts[i] = i ? host_boot(host_prepare(flags)) : host_start_with(flags);
        bed->talks[i] = talk_open(bed->hosts[i]->socket);
        talk_send(bed->talks[i], "LOCK ready:%d\nUNLOCK ready:%d", i, i);
    }
    for (int i = 0; i < size; i++) {
        expect_grant(bed->talks[i]);
        talk_expect(bed->talks[i], "OK count=0");
    }
    return bed;
}

void testbed_kill(struct testbed *bed) {
    /* Else the survivors would have work to do for each death. */
    if (bed->redis)
        redis_kill(bed->redis);
    for (int i = 0; i < bed->size; i++)
        host_signal(bed->hosts[i], SIGKILL);
}

void testbed_reserve_core(const struct testbed *bed) {
    cpu_set_t others, reserved;
    if (sched_getaffinity(0, sizeof others, &others) || CPU_COUNT(&others) < 2)
        return;
    int core = 0;
    while (!CPU_ISSET(core, &others))
        core++;
    CPU_ZERO(&reserved);
    CPU_SET(core, &reserved);
    CPU_CLR(core, &others);
    sched_setaffinity(bed->redis->child->pid, sizeof reserved, &reserved);
    for (int i = 0; i < bed->size; i++)
        sched_setaffinity(bed->hosts[i]->child->pid, sizeof others, &others);
}

int64_t testbed_script_calls(const struct testbed *bed) {
    const char *calls = strstr(redis_info(bed->redis, "cmdstat_evalsha"), "calls=");
    return calls ? strtoll(calls + strlen("calls="), NULL, 10) : 0;
}

double testbed_redis_load(const struct testbed *bed, usec duration) {
    usec began = rig_now(), before = process_cpu(bed->redis->child->pid);
    rig_sleep(duration);
    return (double)(process_cpu(bed->redis->child->pid) - before) / (double)(rig_now() - began);
}

void testbed_report_longest_script(const struct testbed *bed) {
    enum { DURATION_FIELD = 2 };
    redisContext *link = redis_connect(bed->redis);
    redisReply *log = link ? redisCommand(link, "SLOWLOG GET 100000") : NULL;
    if (!log || log->type != REDIS_REPLY_ARRAY)
        rig_fail("cannot read the SLOWLOG");
    double longest_ms = 0;
    int over = 0;
    for (size_t i = 0; i < log->elements; i++) {
        double ms = (double)log->element[i]->element[DURATION_FIELD]->integer / MSEC;
        longest_ms = ms > longest_ms ? ms : longest_ms;
        over += ms > SCRIPT_MAX_MS;
    }
    const char *value = longest_ms ? text("%.1f ms", longest_ms) : text("under %d ms", SLOWLOG_FLOOR_MS);
    scenario_figure("longest script", over ? text("%s; %d over", value, over) : value,
                    target_at_most(longest_ms, SCRIPT_MAX_MS, " ms"));
    freeReplyObject(log);
    redisFree(link);
}

int testbed_count_losses(const struct testbed *bed) {
    int losses = 0;
    for (int i = 0; i < bed->size; i++) {
        for (const char *line; (line = talk_read(bed->talks[i], 0));)
            losses += line_matches(line, "* LOST");
        if (bed->talks[i]->ended)
            rig_fail("%s has closed its client's connection", bed->hosts[i]->name);
    }
    return losses;
}

struct listing list_locks(struct talk *talk, const char *prefix) {
    struct listing listing = {0};
    const char *line;
    talk_send(talk, "LIST %s", prefix);
    while ((line = talk_read(talk, PATIENCE)) && !strncmp(line, "ROW ", 4)) {
        listing.holders += strstr(line, " count=") ? line_integer(line, "count") : 1;
        listing.waiters += line_integer(line, "waiters");
    }
    if (!line || !line_matches(line, "OK"))
        rig_fail("LIST ended with \"%s\"", line ? line : "nothing");
    return listing;
}

void expect_grant(struct talk *talk) {
    const char *line = talk_read(talk, PATIENCE);
    if (!line || !strstr(line, "OK token="))
        rig_fail("expected a grant, got \"%s\"", line ? line : "nothing");
}

/* Each request is `stem` and a number. Up to two windows of them are on their way. */
static void take_many(struct talk *talk, const char *stem, int count) {
    char *lines = memory_new(WINDOW * (strlen(stem) + 32));
    for (int sent = 0, granted = 0; granted < count;) {
        char *end = lines;
        int awaited = sent;
        for (; sent < count && sent < awaited + WINDOW; sent++)
            end += sprintf(end, "@%d LOCK %s%d\n", sent, stem, sent);
        talk_write(talk, lines, (size_t)(end - lines));
        for (; granted < awaited; granted++)
            expect_grant(talk);
    }
    free(lines);
}

void take_names(struct talk *talk, const char *prefix, int count) {
    take_many(talk, prefix, count);
}

void take_as_owners(struct talk *talk, const char *terms, int count) {
    take_many(talk, text("%s owner=", terms), count);
}
