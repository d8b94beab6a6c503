/* Finding a single primary: through swapped roles, replicas and names that move. */
#include "tests/e2e/holder.h"
#include "tests/support/resolver.h"

#include <check.h>
#include <stdio.h>

START_TEST(holds_survive_a_swap_of_roles) {
    struct redis *first = redis_start();
    struct redis *second = replica_start(first);
    struct host *a = host_launch(first->url, "--lease", "4s");
    struct host *b = host_launch(second->url, "--lease", "4s");
    struct holder *holder = holder_start(host_await_ready(a), "x");
    talk_ask(talk_open(host_await_ready(b)->socket), "TRY x", "BUSY");

    redis_do(second, "REPLICAOF NO ONE");
    redis_do(first, "REPLICAOF 127.0.0.1 %d", second->port);
    holder_await_renewal(holder);
    holder_expect_exclusion(holder, b);
    holder_hand_over(holder, b);
}
END_TEST

START_TEST(replica_without_a_primary_is_unavailable_until_promoted) {
    struct redis *redis = redis_start();
    struct host *a = host_start(redis->url, "--lease", "1s");
    int nowhere = port_reserve();
    redis_do(redis, "REPLICAOF 127.0.0.1 %d", nowhere);
    host_await_refusal(a, text("127.0.0.1:%d", nowhere));
    redis_do(redis, "REPLICAOF NO ONE");
    host_await_grants(a);
}
END_TEST

static struct host *host_launch_named(int port, const char *lease) {
    return host_launch(text("redis://redis.test:%d", port), "--lease", lease);
}

static void await_query(void) {
    int queries = resolver_queries();
    WAIT_UNTIL(resolver_queries() > queries);
}

START_TEST(moved_name_is_resolved_afresh_while_timers_run) {
    resolver_start();
    struct redis *first = redis_start();
    struct redis *second = redis_start_twin(first);
    struct host *a = host_launch_named(first->port, "9s");
    struct holder *holder = holder_start(host_await_ready(a), "x");
    struct talk *brief = talk_open(a->socket);
    talk_ask(brief, "LOCK y lease=700ms", "OK");

    resolver_answer("");
    redis_kill(first);
    await_query();
    talk_expect(brief, "* LOST y");
    talk_ask(brief, "TRY z", "ERR unavailable");

    resolver_answer("127.0.0.2");
    holder_await_renewal(holder);
    ck_assert_int_gt(redis_number(second, "DBSIZE"), 0);
}
END_TEST

START_TEST(demoted_primary_is_left_for_where_its_name_now_points) {
    resolver_start();
    resolver_set_hosts("127.0.0.1 redis.test\n");
    struct redis *first = redis_start();
    struct redis *second = redis_start_twin(first);
    struct holder *holder = holder_start(host_await_ready(host_launch_named(first->port, "6s")), "x");
    ck_assert_int_eq(resolver_queries(), 0);
    resolver_set_hosts("127.0.0.3 redis.test\n127.0.0.2 redis.test\n");
    redis_do(first, "REPLICAOF 127.0.0.1 %d", port_reserve());
    holder_await_renewal(holder);
    WAIT_UNTIL(*redis_do(second, "PUBSUB CHANNELS") && !*redis_do(first, "PUBSUB CHANNELS"));
}
END_TEST

START_TEST(dead_name_server_costs_no_lock_and_no_upgrade) {
    resolver_start();
    struct redis *redis = redis_start();
    struct host *a = host_await_ready(host_launch_named(redis->port, "12s"));
    struct holder *holder = holder_start(a, "x");
    resolver_add_dead_server();
    redis_do(redis, "CLIENT KILL TYPE normal");
    ck_assert_int_eq(ctl_run(a, "upgrade").status, 0);
    holder_await_renewal(holder);
}
END_TEST

START_TEST(daemon_stops_cleanly_in_the_middle_of_a_lookup) {
    resolver_start();
    struct host *a = host_launch_named(port_reserve(), "1s");
    host_await_refusal(a, "Connection refused");
    resolver_answer("");
    host_await_refusal(a, "resolver is slow");
    host_stop(a);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("redis_primary");
    TCase *tests = tcase_create("redis_primary");
    tcase_add_test(tests, holds_survive_a_swap_of_roles);
    tcase_add_test(tests, replica_without_a_primary_is_unavailable_until_promoted);
    if (resolver_is_possible()) {
        tcase_add_test(tests, dead_name_server_costs_no_lock_and_no_upgrade);
        tcase_add_test(tests, moved_name_is_resolved_afresh_while_timers_run);
        tcase_add_test(tests, demoted_primary_is_left_for_where_its_name_now_points);
        tcase_add_test(tests, daemon_stops_cleanly_in_the_middle_of_a_lookup);
    } else {
        puts("skipped: the DNS tests, which need user namespaces");
    }
    suite_add_tcase(suite, tests);
    return suite;
}
