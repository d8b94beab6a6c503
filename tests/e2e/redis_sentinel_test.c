/* Lock clients, while sentinels replace the primary. */
#include "tests/e2e/holder.h"
#include "tests/support/fleet.h"

#include <check.h>
#include <string.h>

static struct host *launch(const struct topology *topology, const char *lease) {
    return host_boot(host_prepare(words_join(topology->flags, WORDS("--lease", lease))));
}

static void await_both_hosts(struct redis *redis) {
    WAIT_UNTIL(text_count(redis_do(redis, "PUBSUB CHANNELS"), ":host:") == 2);
}

START_TEST(holds_survive_the_primarys_death) {
    struct topology *topology = sentinel_start();
    struct host *a = launch(topology, "30s");
    struct host *b = launch(topology, "30s");
    host_await_ready(a);
    host_await_ready(b);
    /* The replica never hears of this lock. */
    struct redis *old = topology->nodes[0];
    struct redis *heir = topology->nodes[1];
    redis_do(old, "ACL SETUSER default -psync -sync");
    redis_do(old, "CLIENT KILL TYPE replica");
    struct holder *holder = holder_start(a, "x");
    ck_assert(!lock_is_stored(heir, "x"));

    redis_kill(old);
    holder_await_renewal(holder);
    holder_expect_exclusion(holder, b);
    WAIT_UNTIL(lock_is_stored(heir, "x"));
    await_both_hosts(heir);
}
END_TEST

START_TEST(planned_failover_moves_the_lock_while_both_are_writable) {
    struct topology *topology = sentinel_start(.failure_timeout = 5 * SEC);
    struct host *a = launch(topology, "4s");
    struct host *b = launch(topology, "4s");
    struct holder *holder = holder_start(host_await_ready(a), "x");
    host_await_ready(b);
    struct redis *heir = sentinel_failover(topology);
    await_both_hosts(heir);
    holder_await_renewal(holder);
    holder_hand_over(holder, b);
    ck_assert_str_ne(redis_info(heir, "cmdstat_evalsha"), "");
}
END_TEST

/* A reaches the old primary all along, but the sentinels only through relays, which go silent. */
START_TEST(deposed_primary_that_still_answers_extends_nothing) {
    struct topology *topology = sentinel_start(.relayed = true);
    struct redis *old = topology->nodes[0];
    struct relay *relays[SENTINELS];
    const char *addresses = "";
    for (int i = 0; i < SENTINELS; i++) {
        relays[i] = relay_start(topology->sentinels[i]->port);
        addresses = text("%s%s127.0.0.1:%d", addresses, i ? "," : "", relays[i]->port);
    }
    struct host *a =
        host_boot(host_prepare(WORDS("--sentinels", addresses, "--sentinel-name", "main", "--lease", "2s")));
    struct host *b = launch(topology, "2s");
    struct holder *holder = holder_start(host_await_ready(a), "x");
    struct talk *waiter = talk_open(host_await_ready(b)->socket);
    talk_send(waiter, "LOCK x");

    for (int i = 0; i < SENTINELS; i++)
        relay_hold(relays[i], RELAY_BOTH);
    relay_hold(old->relay, RELAY_BOTH | RELAY_PEERS_ONLY);
    ck_assert_int_gt(line_integer(talk_expect(waiter, "OK"), "token"), holder->token);
    const char *told = talk_read(holder->talk, 0);
    ck_assert_msg(told && line_matches(told, "* LOST x reason=unreachable"), "A was not told first");
    ck_assert(redis_is_primary(old));
    host_await_refusal(a, "no majority");

    for (int i = 0; i < SENTINELS; i++)
        relay_heal(relays[i]);
    host_await_grants(a);
}
END_TEST

START_TEST(one_sentinel_in_the_config_is_enough_to_find_the_others) {
    struct topology *topology = sentinel_start();
    struct host *a = host_start_with(WORDS("--sentinels", text("127.0.0.1:%d", topology->sentinels[0]->port),
                                           "--sentinel-name", "main", "--lease", "3s"));
    struct holder *holder = holder_start(a, "x");
    redis_kill(topology->sentinels[0]);
    holder_await_renewal(holder);
    holder_await_renewal(holder);
}
END_TEST

START_TEST(sentinel_mistakes_are_named) {
    struct topology *topology = sentinel_start();
    const char *address = text("127.0.0.1:%d", topology->sentinels[0]->port);
    host_await_refusal(host_boot(host_prepare(WORDS("--sentinels", address, "--sentinel-name", "other"))),
                       "sentinel_name");
    host_await_refusal(host_launch(topology->sentinels[0]->url), "it is a sentinel");
    host_await_refusal(
        host_boot(host_prepare(
            WORDS("--sentinels", text("127.0.0.1:%d", topology->nodes[0]->port), "--sentinel-name", "main"))),
        "it is no sentinel");

    for (int i = 0; i < SENTINELS; i++)
        redis_do(topology->sentinels[i], "ACL SETUSER default >sesame");
    host_await_refusal(launch(topology, "3s"), "requires a password");
    file_write(scratch_path("password"), "sesame\n");
    host_start_with(words_join(topology->flags, WORDS("--sentinel-password-file", scratch_path("password"))));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("redis_sentinel");
    TCase *tests = tcase_create("redis_sentinel");
    tcase_add_test(tests, holds_survive_the_primarys_death);
    tcase_add_test(tests, planned_failover_moves_the_lock_while_both_are_writable);
    tcase_add_test(tests, deposed_primary_that_still_answers_extends_nothing);
    tcase_add_test(tests, one_sentinel_in_the_config_is_enough_to_find_the_others);
    tcase_add_test(tests, sentinel_mistakes_are_named);
    suite_add_tcase(suite, tests);
    return suite;
}
