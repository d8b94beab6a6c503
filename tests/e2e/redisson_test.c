/* Names shared with Redisson, against a stand-in that keeps its RLock's layout. */
#include "tests/e2e/job.h"

#include <check.h>

#define SHARING "--redisson-names", "java:,odd[*"

static const struct {
    const char *name, *channel;
} names[] = {
    {"java:x", "redisson_lock__channel:{java:x}"},
    {"java:{x}:y", "redisson_lock__channel:java:{x}:y"},
    {"odd[*x", "redisson_lock__channel:{odd[*x}"},
};

static bool rlock_try(struct redis *redis, const char *name, int ttl_ms) {
    static const char script[] = "if redis.call('EXISTS', KEYS[1]) == 1 then return 0 end "
                                 "redis.call('HINCRBY', KEYS[1], 'uuid:1', 1) "
                                 "return redis.call('PEXPIRE', KEYS[1], ARGV[1])";
    return redis_number(redis, "EVAL %s 1 %s %d", script, name, ttl_ms) == 1;
}

static void channel_expect_zero(redisContext *listener) {
    redisReply *message;
    redisSetTimeout(listener, (struct timeval){PATIENCE / SEC, 0});
    ck_assert_int_eq(redisGetReply(listener, (void **)&message), REDIS_OK);
    ck_assert_str_eq(message->element[2]->str, "0");
    freeReplyObject(message);
    redisFree(listener);
}

static redisContext *channel_listen(struct redis *redis, const char *command, const char *channel) {
    redisContext *listener = redis_connect(redis);
    freeReplyObject(redisCommand(listener, "%s %s", command, channel));
    return listener;
}

START_TEST(lockd_keeps_redisson_out_and_announces_its_release) {
    const char *name = names[_i].name;
    struct fleet fleet = fleet_start(SHARING);
    talk_ask(fleet.a, text("LOCK %s", name), "OK");
    ck_assert(!rlock_try(fleet.redis, name, 60000));
    ck_assert_str_eq(redis_do(fleet.redis, "HGET %s mode", name), "write");
    ck_assert_int_gt(redis_number(fleet.redis, "PTTL %s", name), 0);

    redisContext *listener = channel_listen(fleet.redis, "SUBSCRIBE", names[_i].channel);
    talk_ask(fleet.a, text("UNLOCK %s", name), "OK");
    ck_assert(rlock_try(fleet.redis, name, 60000));
    channel_expect_zero(listener);
    talk_ask(fleet.a, text("TRY %s", name), "BUSY");
    redis_do(fleet.redis, "DEL %s", name);
}
END_TEST

START_TEST(redisson_keeps_lockd_out_and_its_announcement_wakes_the_waiter) {
    const char *name = names[_i].name;
    struct fleet fleet = fleet_start(SHARING);
    ck_assert(rlock_try(fleet.redis, name, 60000));
    talk_ask(fleet.b, text("TRY %s", name), "BUSY");
    talk_ask(fleet.b, text("LOCK %s wait=50ms", name), "BUSY");
    talk_send(fleet.a, "LOCK %s", name);
    talk_expect_silence(fleet.a, 100 * MSEC);
    ck_assert_str_eq(redis_do(fleet.redis, "HGETALL %s", name), "uuid:1\n1");

    /* Unprompted, the waiter looks once a second: too seldom for this many looks before the test gives up. */
    relay_watch(fleet.relay, names[_i].channel);
    WAIT_UNTIL((redis_do(fleet.redis, "PUBLISH %s 0", names[_i].channel), relay_matches(fleet.relay) > 40));
    talk_expect_silence(fleet.a, MSEC);
    redis_do(fleet.redis, "DEL %s", name);
    redis_do(fleet.redis, "PUBLISH %s 0", names[_i].channel);
    talk_expect(fleet.a, "OK");
    talk_ask(fleet.a, text("UNLOCK %s", name), "OK");
}
END_TEST

START_TEST(plain_key_counts_as_held_and_silent_ends_are_noticed) {
    struct fleet fleet = fleet_start(SHARING);
    redis_do(fleet.redis, "SET java:plain uuid NX PX 60000");
    talk_ask(fleet.a, "TRY java:plain", "BUSY");
    talk_send(fleet.a, "LOCK java:plain");
    talk_expect_silence(fleet.a, 150 * MSEC);
    ck_assert_str_eq(redis_do(fleet.redis, "GET java:plain"), "uuid");
    redis_do(fleet.redis, "DEL java:plain");
    talk_expect(fleet.a, "OK");
    ck_assert_str_eq(redis_do(fleet.redis, "SET java:plain uuid NX PX 60000"), "");

    usec start = rig_now();
    ck_assert(rlock_try(fleet.redis, "java:dead", 300));
    talk_ask(fleet.a, "LOCK java:dead", "OK");
    ck_assert_int_ge(rig_now() - start, 299 * MSEC);
}
END_TEST

START_TEST(key_is_renewed_and_ends_with_its_holder_or_host) {
    struct fleet fleet = fleet_start(SHARING, "--lease", "2s");
    talk_ask(fleet.b, "LOCK java:client", "OK");
    struct grant grant = grant_ask(fleet.a, "LOCK java:host");
    for (usec end = rig_now() + 2200 * MSEC; rig_now() < end; rig_sleep(20 * MSEC))
        ck_assert(!rlock_try(fleet.redis, "java:host", 1));
    grant_expect_kept(fleet.a, "java:host", grant);

    talk_close(fleet.b);
    WAIT_UNTIL(rlock_try(fleet.redis, "java:client", 1));
    grant = grant_ask(fleet.a, "CHECK java:host");
    host_signal(fleet.host_a, SIGKILL);
    WAIT_UNTIL(rlock_try(fleet.redis, "java:host", 1));
    ck_assert_int_ge(rig_now(), grant.deadline);
}
END_TEST

START_TEST(forced_unlock_is_a_loss_and_the_new_owner_keeps_the_key) {
    struct fleet fleet = fleet_start(SHARING, "--lease", "2s");
    talk_ask(fleet.a, "LOCK java:forced", "OK");
    redis_do(fleet.redis, "DEL java:forced");
    ck_assert(rlock_try(fleet.redis, "java:forced", 60000));
    talk_expect(fleet.a, "* LOST java:forced reason=taken");
    talk_ask(fleet.a, "UNLOCK java:forced", "ERR lost");
    talk_ask(fleet.a, "TRY java:forced", "BUSY");
    ck_assert_str_eq(redis_do(fleet.redis, "HGETALL java:forced"), "uuid:1\n1");
}
END_TEST

START_TEST(holder_writes_the_key_back_after_redis_loses_it) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS(SHARING, "--lease", "5s"));
    struct grant grant = grant_ask(fleet.a, "LOCK java:x");
    redis_restart_empty(fleet.redis);
    WAIT_UNTIL(redis_number(fleet.redis, "EXISTS java:x"));
    grant_expect_kept(fleet.a, "java:x", grant);
}
END_TEST

START_TEST(kinds_that_redisson_cannot_see_are_refused) {
    struct fleet fleet = fleet_start(SHARING);
    const char *const *requests = WORDS("LOCK java:k mode=shared", "LOCK java:k limit=2",
                                        "LOCK java:k keep=1s", "LOCK other and=java:k mode=shared");
    for (; *requests; requests++)
        talk_ask(fleet.a, *requests, "ERR bad-request *redisson_names*");
    talk_ask(fleet.a, "LOCK java:k and=other lease=10s", "OK");
    talk_ask(fleet.a, "DOWNGRADE java:k", "ERR *redisson_names*");
    ck_assert(!rlock_try(fleet.redis, "java:k", 1));
    ck_assert(rlock_try(fleet.redis, "other", 1));

    ck_assert(rlock_try(fleet.redis, "java:n", 60000));
    talk_ask(fleet.a, "TRY java:m and=java:n", "BUSY");
    WAIT_UNTIL(rlock_try(fleet.redis, "java:m", 1));
}
END_TEST

START_TEST(names_are_shared_on_a_cluster) {
    struct topology *cluster = cluster_start();
    struct talk *talk = talk_open(host_start_with(words_join(cluster->flags, WORDS(SHARING)))->socket);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *name = names[i].name;
        struct redis *node = cluster_owner(cluster, cluster_slot(cluster, name));
        ck_assert(rlock_try(node, name, 60000));
        talk_ask(talk, text("LOCK %s.free", name), "OK");
        talk_ask(talk, text("TRY %s", name), "BUSY");
        talk_send(talk, "LOCK %s", name);
        talk_expect_silence(talk, 50 * MSEC);
        redis_do(node, "DEL %s", name);
        talk_expect(talk, "OK");
        ck_assert(!rlock_try(node, name, 60000));

        bool sharded = redis_info(node, "redis_version")[0] != '6';
        redisContext *listener = channel_listen(node, sharded ? "SSUBSCRIBE" : "SUBSCRIBE", names[i].channel);
        talk_ask(talk, text("UNLOCK %s", name), "OK");
        ck_assert(rlock_try(node, name, 60000));
        channel_expect_zero(listener);
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("redisson");
    TCase *tests = tcase_create("redisson");
    int count = sizeof names / sizeof *names;
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_loop_test(tests, lockd_keeps_redisson_out_and_announces_its_release, 0, count);
    tcase_add_loop_test(tests, redisson_keeps_lockd_out_and_its_announcement_wakes_the_waiter, 0, count);
    tcase_add_test(tests, plain_key_counts_as_held_and_silent_ends_are_noticed);
    tcase_add_test(tests, key_is_renewed_and_ends_with_its_holder_or_host);
    tcase_add_test(tests, forced_unlock_is_a_loss_and_the_new_owner_keeps_the_key);
    tcase_add_test(tests, holder_writes_the_key_back_after_redis_loses_it);
    tcase_add_test(tests, kinds_that_redisson_cannot_see_are_refused);
    tcase_add_test(tests, names_are_shared_on_a_cluster);
    suite_add_tcase(suite, tests);
    return suite;
}
