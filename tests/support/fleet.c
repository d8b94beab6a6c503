/* The usual scene of a test about locks: hosts A and B on one Redis, with a client each. */
#include "tests/support/fleet.h"

/* A host's entry in a lock's record holds at least a random id. Other changes add less than that. */
enum { ENTRY_SIZE_MIN = 16 };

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

const char *lock_key(const char *name) {
    return text("lockd:{0}:lock:%s", name);
}

void fleet_enqueue(const struct fleet *fleet, struct talk *talk, const char *name, const char *options) {
    const char *key = lock_key(name);
    int64_t before = redis_number(fleet->redis, "STRLEN %s", key);
    talk_send(talk, "LOCK %s %s", name, options);
    WAIT_UNTIL(redis_number(fleet->redis, "STRLEN %s", key) >= before + ENTRY_SIZE_MIN);
}

void fleet_await_no_locks(const struct fleet *fleet) {
    WAIT_UNTIL(!*redis_do(fleet->redis, "KEYS %s", lock_key("*")));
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
