/* Ways in which Redis loses data, and checks that no lock has two holders meanwhile. */
#include "tests/e2e/data_loss.h"

#include <stdlib.h>

static void evict_all(struct redis *redis) {
    int64_t before = strtoll(redis_info(redis, "evicted_keys"), NULL, 10);
    redis_do(redis, "CONFIG SET maxmemory-policy allkeys-random");
    redis_do(redis, "CONFIG SET maxmemory 1");
    WAIT_UNTIL(strtoll(redis_info(redis, "evicted_keys"), NULL, 10) > before &&
               redis_number(redis, "DBSIZE") == 0);
    redis_do(redis, "CONFIG SET maxmemory 0");
}

void data_lose(struct redis *redis, enum data_loss loss) {
    if (loss == BY_RESTART)
        redis_restart_empty(redis);
    else if (loss == BY_EVICTION)
        evict_all(redis);
    else if (loss == BY_FLUSH)
        redis_do(redis, "FLUSHALL");
    else if (loss == BY_DELETION)
        redis_do(redis, "DEL " STATE_KEY);
    else
        redis_restart_from_snapshot(redis);
}

/* Moves the deadline on for as long as the lock is held. */
static void promise_refresh(struct talk *holder, const char *name, struct grant *promise) {
    usec sent = rig_now();
    talk_send(holder, "CHECK %s", name);
    const char *reply = talk_skip_to(holder, "[OE]*");
    if (line_matches(reply, "OK"))
        *promise =
            (struct grant){line_integer(reply, "token"), sent + line_integer(reply, "valid_ms") * MSEC};
    else if (!line_matches(reply, "ERR lost"))
        rig_fail("the holder of %s was told: %s", name, reply);
}

bool rival_watch(struct talk *rival, struct talk *holder, const char *name, usec duration) {
    struct grant promise = {0};
    for (usec end = rig_now() + duration; rig_now() < end;) {
        promise_refresh(holder, name, &promise);
        const char *reply = talk_read(rival, 20 * MSEC);
        if (!reply)
            continue;
        if (!line_matches(reply, "OK token=*") || line_integer(reply, "token") <= promise.token)
            rig_fail("the holder of %s has the token %lld, and its rival was told: %s", name,
                     (long long)promise.token, reply);
        if (rig_now() < promise.deadline)
            rig_fail("%s has two holders, for %lld ms", name,
                     (long long)((promise.deadline - rig_now()) / MSEC));
        return true;
    }
    return false;
}

void rival_await_takeover(struct talk *rival, struct talk *holder, const char *name) {
    talk_send(rival, "LOCK %s", name);
    if (!rival_watch(rival, holder, name, PATIENCE))
        rig_fail("%s is not granted, though its holder is cut off", name);
}
