/* Mirrors the leases of names shared with Redisson into the keys that Redisson's clients use.
 *
 * That key is the bare name, so on a Cluster it has a slot of its own, and it takes a call of its own. */
#include "daemon/redis/mirror.h"

#include "daemon/base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define CHANNEL_PREFIX "redisson_lock__channel:"
/* How often to look at a key whose release may not be announced, and at one whose release will be. */
#define POLL (100 * MSEC)
#define BACKUP SEC

static const char mirror_script[] = {
#include "lua/mirror.inc"
    0};

char **mirror_patterns(char *const *prefixes) {
    size_t count = 0;
    while (prefixes && prefixes[count])
        count++;
    char **patterns = memory_new((2 * count + 1) * sizeof *patterns);
    for (size_t i = 0; i < count; i++) {
        patterns[2 * i] = keys_pattern(CHANNEL_PREFIX "{", prefixes[i]);
        patterns[2 * i + 1] = keys_pattern(CHANNEL_PREFIX, prefixes[i]);
    }
    return patterns;
}

/* Redisson wraps the name in braces unless it has one, so a channel can stand for two names. */
bool mirror_hint(struct core *core, const char *channel, usec now) {
    if (strncmp(channel, CHANNEL_PREFIX, strlen(CHANNEL_PREFIX)) != 0)
        return false;
    const char *name = channel + strlen(CHANNEL_PREFIX);
    size_t size = strlen(name);
    core_wake_waiters(core, name, now);
    if (size > 2 && name[0] == '{' && name[size - 1] == '}') {
        char *bare = must(strndup(name + 1, size - 2));
        core_wake_waiters(core, bare, now);
        free(bare);
    }
    return true;
}

struct job {
    struct batch *batch;
    bool cluster;
    size_t pending;
    void (*done)(void *context);
    void *context;
};

struct call {
    struct job *job;
    struct op *op;
};

static void job_step(struct job *job) {
    if (--job->pending)
        return;
    job->done(job->context);
    free(job);
}

static void mirror_answered(void *context, const struct outcome *outcome) {
    struct call *call = context;
    struct batch_result *batch = &call->job->batch->result;
    struct op_result *result = &call->op->result;
    if (!outcome->reply || outcome->reply->type != REDIS_REPLY_INTEGER) {
        result->verdict = VERDICT_FAILED;
        snprintf(batch->cause, sizeof batch->cause, "%s", outcome_cause(outcome));
    } else if (outcome->reply->integer == 0) {
        batch->trusted_at = MIN(batch->trusted_at, outcome->trusted_at);
    } else if (result->granted) {
        long long left_ms = outcome->reply->integer;
        usec longest = left_ms < 0 || call->job->cluster ? POLL : BACKUP;
        result->verdict = VERDICT_BLOCKED;
        result->recheck =
            left_ms < -longest / MSEC || left_ms > longest / MSEC ? longest : llabs(left_ms) * MSEC;
    } else {
        result->fate = HOLD_TAKEN;
    }
    job_step(call->job);
    free(call);
}

static void mirror_op(struct upstream *upstream, const struct keys *keys, struct job *job, struct op *op) {
    const struct op_result *result = &op->result;
    usec ttl = result->granted ? op->want.ttl : result->fate == HOLD_KEPT ? op->hold.ttl : 0;
    bool may_make = result->granted || job->batch->result.grace;
    char number[24], ttl_ms[24];
    snprintf(number, sizeof number, "%" PRIu64, job->batch->number);
    snprintf(ttl_ms, sizeof ttl_ms, "%" PRId64, ttl / MSEC);
    char *channel = strchr(op->name, '{') ? memory_format(CHANNEL_PREFIX "%s", op->name)
                                          : memory_format(CHANNEL_PREFIX "{%s}", op->name);
    const char *words[] = {op->name, keys->host_id, number, ttl_ms, may_make ? "1" : "0", channel};
    size_t sizes[COUNT_OF(words)];
    for (size_t i = 0; i < COUNT_OF(words); i++)
        sizes[i] = strlen(words[i]);
    struct call *call = memory_new(sizeof *call);
    *call = (struct call){job, op};
    job->pending++;
    upstream_script(upstream, upstream_slot(op->name, op->name_size), mirror_script, 1,
                    &(struct command){COUNT_OF(words), words, sizes}, mirror_answered, call);
    free(channel);
}

void mirror_batch(struct upstream *upstream, const struct keys *keys, struct batch *batch,
                  void (*done)(void *context), void *context) {
    struct job *job = must(malloc(sizeof *job));
    *job = (struct job){batch, upstream_topology(upstream) == TOPOLOGY_CLUSTER, 1, done, context};
    for (struct op *op = batch->ops; op < batch->ops + batch->count; op++)
        if (op->redisson && op->result.verdict != VERDICT_REPEAT)
            mirror_op(upstream, keys, job, op);
    job_step(job);
}
