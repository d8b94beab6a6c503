/* The baseline: a client that calls Redis itself, once to take and once to release.
 * It has no watchdog, token or queue, and asks again each millisecond while a lock is busy. */
#include "tests/bench/driver.h"

#include "daemon/base/memory.h"

#include <stdatomic.h>
#include <stdio.h>

enum { SHA_SIZE = 41 };
#define TTL_MS "30000"

struct direct {
    redisContext *redis;
    char id[33];
    char take[KINDS][SHA_SIZE], release[KINDS][SHA_SIZE];
};

#define DELETE_IF_OWN "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0"

/* ARGV is the holder's id and the number of places. With no script to take it, a lock uses SET NX PX. */
static const struct {
    const char *take, *release;
} scripts[KINDS] = {
    [KIND_EXCLUSIVE] = {NULL, DELETE_IF_OWN},
    [KIND_PIPELINED] = {NULL, DELETE_IF_OWN},
    [KIND_SHARED] = {"if redis.call('HEXISTS', KEYS[1], 'writer') == 1 then return 0 end "
                     "redis.call('HSET', KEYS[1], ARGV[1], '1') "
                     "return redis.call('PEXPIRE', KEYS[1], '" TTL_MS "')",
                     "return redis.call('HDEL', KEYS[1], ARGV[1])"},
    [KIND_SEMAPHORE] = {"local now = redis.call('TIME')[1] "
                        "redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - 30) "
                        "if redis.call('ZCARD', KEYS[1]) >= tonumber(ARGV[2]) then return 0 end "
                        "redis.call('ZADD', KEYS[1], now, ARGV[1]) "
                        "return redis.call('PEXPIRE', KEYS[1], '" TTL_MS "')",
                        "return redis.call('ZREM', KEYS[1], ARGV[1])"},
    [KIND_SEVERAL] = {"if redis.call('EXISTS', unpack(KEYS)) > 0 then return 0 end "
                      "for i = 1, #KEYS do redis.call('SET', KEYS[i], ARGV[1], 'PX', '" TTL_MS "') end "
                      "return 1",
                      "for i = 1, #KEYS do if redis.call('GET', KEYS[i]) ~= ARGV[1] then return 0 end end "
                      "return redis.call('DEL', unpack(KEYS))"},
};

static void load_script(const struct site *site, const char *script, char sha[SHA_SIZE]) {
    if (script)
        snprintf(sha, SHA_SIZE, "%s", redis_do(site->redis, "SCRIPT LOAD %s", script));
}

static void *direct_open(const struct site *site, int host) {
    static atomic_int opened;
    (void)host;
    struct direct *direct = memory_new(sizeof *direct);
    direct->redis = redisConnect("127.0.0.1", site->port);
    if (!direct->redis || direct->redis->err)
        rig_fail("cannot connect to Redis on port %d", site->port);
    snprintf(direct->id, sizeof direct->id, "%032d", ++opened);
    for (int kind = 0; kind < KINDS; kind++) {
        load_script(site, scripts[kind].take, direct->take[kind]);
        load_script(site, scripts[kind].release, direct->release[kind]);
    }
    return direct;
}

static void append_script(struct direct *direct, const char *sha, const struct want *want, int first) {
    _Static_assert(SEVERAL == 3 && PLACES == 4, "the arguments below spell them out");
    const char *argv[8] = {"EVALSHA", sha, want->kind == KIND_SEVERAL ? "3" : "1"};
    int count = 3;
    for (int i = 0; i < (want->kind == KIND_SEVERAL ? SEVERAL : 1); i++)
        argv[count++] = want->names[first + i];
    argv[count++] = direct->id;
    if (want->kind == KIND_SEMAPHORE)
        argv[count++] = "4";
    redisAppendCommandArgv(direct->redis, count, argv, NULL);
}

/* Returns whether every call succeeded. */
static bool call(struct direct *direct, const char *sha, const struct want *want) {
    int calls = want->kind == KIND_PIPELINED ? want->count : 1;
    for (int i = 0; i < calls; i++) {
        if (sha[0])
            append_script(direct, sha, want, i);
        else
            redisAppendCommandArgv(direct->redis, 6,
                                   (const char *[]){"SET", want->names[i], direct->id, "NX", "PX", TTL_MS},
                                   NULL);
    }
    bool succeeded = true;
    for (int i = 0; i < calls; i++) {
        redisReply *reply = NULL;
        if (redisGetReply(direct->redis, (void **)&reply) != REDIS_OK || reply->type == REDIS_REPLY_ERROR)
            rig_fail("Redis failed: %s", reply ? reply->str : direct->redis->errstr);
        succeeded &= reply->type == REDIS_REPLY_STATUS || reply->integer > 0;
        freeReplyObject(reply);
    }
    return succeeded;
}

static bool direct_take(void *link, const struct want *want, int64_t *token) {
    struct direct *direct = link;
    *token = 0;
    while (!call(direct, direct->take[want->kind], want)) {
        if (want->only_try)
            return false;
        rig_sleep(MSEC);
    }
    return true;
}

static void direct_release(void *link, const struct want *want) {
    struct direct *direct = link;
    if (!call(direct, direct->release[want->kind], want))
        rig_fail("the direct client lost %s", want->names[0]);
}

static void direct_close(void *link) {
    struct direct *direct = link;
    redisFree(direct->redis);
    free(direct);
}

const struct driver direct_driver = {"direct", direct_open, direct_take, direct_release, direct_close};
