/* The usual scene of a test about locks: hosts A and B on one Redis, with a client each. */
#include "tests/support/fleet.h"

#include <string.h>

static struct redis *shared_redis;

void fleet_share_redis(void) {
    shared_redis = redis_start();
}

struct redis *fleet_redis(void) {
    static bool emptied;
    if (!emptied)
        redis_do(shared_redis, "FLUSHALL");
    emptied = true;
    return shared_redis;
}

struct fleet fleet_start_on(struct redis *redis, const char *const *flags) {
    struct fleet fleet = {.redis = redis ? redis : fleet_redis()};
    fleet.relay = relay_start(fleet.redis->port);
    fleet.host_a = host_boot(host_prepare(words_join(WORDS("--redis", fleet.relay->url), flags)));
    fleet.host_b = host_boot(host_prepare(words_join(WORDS("--redis", fleet.redis->url), flags)));
    fleet.a = talk_open(host_await_ready(fleet.host_a)->socket);
    fleet.b = talk_open(host_await_ready(fleet.host_b)->socket);
    return fleet;
}

const char *lock_field(const char *name) {
    return text("n:%s", name);
}

const char *lock_operation(const char *name) {
    return text("\r\n%s\r\n", lock_field(name));
}

bool lock_is_stored(struct redis *redis, const char *name) {
    return *lock_key(redis, name);
}

const char *lock_key(struct redis *redis, const char *name) {
    char *keys = text("%s", redis_do(redis, "KEYS lockd:*:state")), *rest;
    for (const char *key = strtok_r(keys, "\n", &rest); key; key = strtok_r(NULL, "\n", &rest))
        if (!strcmp(redis_try(redis, "HEXISTS %s %s", key, lock_field(name)), "1"))
            return key;
    return "";
}

int state_count(struct redis *redis, const char *pattern) {
    return (int)redis_number(
        redis, "EVAL %s 1 " STATE_KEY " %s",
        "return #redis.call('HSCAN', KEYS[1], 0, 'MATCH', ARGV[1], 'COUNT', 1000000)[2] / 2", pattern);
}

void fleet_enqueue(const struct fleet *fleet, struct talk *talk, const char *name, const char *options) {
    const char *entries = text("e:*:%s", name);
    int before = state_count(fleet->redis, entries);
    talk_send(talk, "LOCK %s %s", name, options);
    WAIT_UNTIL(state_count(fleet->redis, entries) > before);
    rig_sleep(20 * MSEC); /* order between hosts is promised only to within a few milliseconds */
}

void fleet_await_no_locks(const struct fleet *fleet) {
    WAIT_UNTIL(state_count(fleet->redis, "[ne]:*") == 0);
}

struct grant grant_parse(const char *reply, usec sent) {
    return (struct grant){line_integer(reply, "token"),
                          sent + (line_integer(reply, "waited_ms") + line_integer(reply, "valid_ms")) * MSEC};
}

struct grant grant_ask(struct talk *talk, const char *request) {
    usec sent = rig_now();
    return grant_parse(talk_ask(talk, request, "OK token=*"), sent);
}

void grant_expect_kept(struct talk *talk, const char *name, struct grant grant) {
    talk_ask(talk, text("CHECK %s", name), text("OK token=%lld", (long long)grant.token));
}
