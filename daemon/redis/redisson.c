/* Mirrors the leases of names shared with Redisson into the keys that Redisson's clients use.
 *
 * That key is the bare name, so on a Cluster it has a slot of its own, and it takes a call of its own. */
#include "daemon/redis/redisson.h"

#include "daemon/base/memory.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

#define CHANNEL_PREFIX "redisson_lock__channel:"
/* How often to look at a key whose release will be announced. */
#define FALLBACK_POLL SEC

const char redisson_script[] = {
#include "lua/redisson.inc"
    0};

char **redisson_patterns(char *const *prefixes) {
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
bool redisson_hint(struct core *core, const char *channel, usec now) {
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

bool redisson_prepare(struct redisson_call *call, const struct keys *keys, const struct batch *batch,
                      const struct op *op) {
    const union wire_result *result = &op->result;
    if (!op->redisson || batch->status.standing <= STANDING_OUTDATED || result->verdict == VERDICT_REPEAT)
        return false;
    bool holds = result->granted || (op->hold.count && !result->taken);
    bool may_make = result->granted || batch->status.standing < STANDING_UNVOUCHED;
    *call = (struct redisson_call){
        .words = {op->name, keys->host_id, call->number, call->ttl, may_make ? "1" : "0", call->channel}};
    snprintf(call->number, sizeof call->number, "%" PRId64, batch->header.number);
    snprintf(call->ttl, sizeof call->ttl, "%" PRId64, holds ? op->hold.ttl / MSEC : 0);
    snprintf(call->channel, sizeof call->channel,
             strchr(op->name, '{') ? CHANNEL_PREFIX "%s" : CHANNEL_PREFIX "{%s}", op->name);
    return true;
}

/* If a Redisson client has the key, a grant becomes a wait at the head of the queue, and a hold is lost. */
void redisson_apply(struct op *op, long long answer, bool poll) {
    union wire_result *result = &op->result;
    usec longest = answer < 0 || poll ? POLL : FALLBACK_POLL;
    if (answer && result->granted)
        *result = (union wire_result){{
            .verdict = VERDICT_BLOCKED,
            .queued = true,
            .recheck = answer < -longest / MSEC || answer > longest / MSEC ? longest : llabs(answer) * MSEC,
        }};
    else if (answer)
        result->taken = true;
}

struct batch_follow_up {
    struct batch *batch;
    bool cluster;
    size_t pending;
    void (*done)(void *context);
    void *context;
};

struct op_follow_up {
    struct batch_follow_up *parent;
    struct op *op;
};

static void follow_up_release(struct batch_follow_up *follow_up) {
    if (--follow_up->pending)
        return;
    follow_up->done(follow_up->context);
    free(follow_up);
}

static void redisson_answered(void *context, const struct outcome *outcome) {
    struct op_follow_up *call = context;
    struct batch *batch = call->parent->batch;
    if (outcome->reply && outcome->reply->type == REDIS_REPLY_INTEGER) {
        batch->trusted_at = MIN(batch->trusted_at, outcome->trusted_at);
        redisson_apply(call->op, outcome->reply->integer, call->parent->cluster);
    } else {
        call->op->result.verdict = VERDICT_FAILED;
        snprintf(batch->cause, sizeof batch->cause, "%s", outcome_cause(outcome));
    }
    follow_up_release(call->parent);
    free(call);
}

static void redisson_op(struct upstream *upstream, const struct keys *keys, struct batch_follow_up *follow_up,
                        struct op *op) {
    struct redisson_call words;
    if (!redisson_prepare(&words, keys, follow_up->batch, op))
        return;
    struct op_follow_up *call = memory_new(sizeof *call);
    *call = (struct op_follow_up){follow_up, op};
    follow_up->pending++;
    upstream_script(upstream, upstream_slot(op->name, op->name_size), redisson_script, 1,
                    &(struct command){COUNT_OF(words.words), words.words, NULL}, redisson_answered, call);
}

void redisson_batch(struct upstream *upstream, const struct keys *keys, struct batch *batch,
                    void (*done)(void *context), void *context) {
    struct batch_follow_up *follow_up = must(malloc(sizeof *follow_up));
    *follow_up =
        (struct batch_follow_up){batch, upstream_topology(upstream) == TOPOLOGY_CLUSTER, 1, done, context};
    for (struct op *op = batch->ops; op < batch->ops + batch->count; op++)
        redisson_op(upstream, keys, follow_up, op);
    follow_up_release(follow_up);
}
