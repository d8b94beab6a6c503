/* Counts the work that Redis does. */
#include "tests/e2e/work.h"

#include <stdlib.h>
#include <string.h>

struct redis *work_redis_start(void) {
    return redis_start("--appendonly", "yes", "--appendfsync", "no", "--auto-aof-rewrite-percentage", "0");
}

/* 0 if it is absent, as a command is until its first call. */
static int64_t number_after(const char *info, const char *label) {
    const char *found = strstr(info, text("\n%s", label));
    return found ? strtoll(found + 1 + strlen(label), NULL, 10) : 0;
}

static int64_t calls_in(const char *info, const char *command) {
    return number_after(info, text("cmdstat_%s:calls=", command));
}

struct work work_total(struct redis *redis) {
    const char *info = redis_do(redis, "INFO all");
    if (!number_after(info, "aof_enabled:"))
        rig_fail("the Redis on port %d was not started by work_redis_start()", redis->port);
    return (struct work){
        .scripts = calls_in(info, "evalsha") + calls_in(info, "eval"),
        .commands = number_after(info, "total_commands_processed:"),
        .bytes = number_after(info, "total_net_input_bytes:") + number_after(info, "aof_current_size:"),
    };
}

struct work work_since(struct redis *redis, struct work before) {
    struct work now = work_total(redis);
    return (struct work){now.scripts - before.scripts, now.commands - before.commands,
                         now.bytes - before.bytes};
}

int64_t work_calls(struct redis *redis, const char *command) {
    return calls_in(redis_do(redis, "INFO commandstats"), command);
}

static const char *work_text(struct work work) {
    return text("%lld scripts, %lld commands and %lld bytes", (long long)work.scripts,
                (long long)work.commands, (long long)work.bytes);
}

void work_expect_within(struct work work, double factor, struct work base) {
    if ((double)work.commands > factor * (double)base.commands ||
        (double)work.bytes > factor * (double)base.bytes)
        rig_fail("%s is over %g times %s", work_text(work), factor, work_text(base));
}
