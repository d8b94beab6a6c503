/* Lock clients, while a Cluster fails over and moves slots. */
#include "tests/e2e/holder.h"
#include "tests/support/fleet.h"

#include <check.h>
#include <stdlib.h>
#include <string.h>

enum { PRIMARIES = 3 };

static struct topology *topology;
static struct host *a, *b;

/* Each is told of one node only, and not that it belongs to a Cluster. */
static void hosts_start(const char *lease) {
    a = host_launch(topology->nodes[0]->url, "--lease", lease);
    b = host_launch(topology->nodes[topology->node_count - 1]->url, "--lease", lease);
    host_await_ready(a);
    host_await_ready(b);
}

static struct holder *holder_start_on(struct redis *node) {
    for (int i = 0;; i++) {
        ck_assert_int_lt(i, 1000);
        struct holder *holder = holder_start(a, text("x%d", i));
        if (lock_is_stored(node, holder->name))
            return holder;
        talk_close(holder->talk);
    }
}

START_TEST(locks_spread_over_the_nodes) {
    enum { NAMES = 64 };
    topology = cluster_start(.failure_timeout = 5 * SEC);
    hosts_start("30s");
    struct talk *first = talk_open(a->socket);
    struct talk *second = talk_open(b->socket);
    for (int i = 0; i < NAMES; i++) {
        talk_ask(first, text("TRY {same}%d", i), "OK");
        talk_ask(second, text("TRY {same}%d", i), "BUSY");
    }
    for (int i = 0; i < PRIMARIES; i++) {
        int stored = 0;
        for (int name = 0; name < NAMES; name++)
            stored += lock_is_stored(topology->nodes[i], text("{same}%d", name));
        ck_assert_int_gt(stored, 0);
        holder_hand_over(holder_start_on(topology->nodes[i]), b);
    }
    host_await_refusal(host_launch(text("%s/1", topology->nodes[0]->url)), "database");
}
END_TEST

static long scripts_count(void) {
    long count = 0;
    for (int i = 0; i < PRIMARIES; i++) {
        const char *calls = strchr(redis_info(topology->nodes[i], "cmdstat_evalsha"), '=');
        ck_assert_ptr_nonnull(calls);
        count += strtol(calls + 1, NULL, 10);
    }
    return count;
}

START_TEST(bucket_that_is_not_in_use_gets_a_script_in_a_thirtieth_of_the_lease) {
    enum { BUCKETS = 16, SECONDS = 3 };
    topology = cluster_start(.failure_timeout = 5 * SEC);
    a = host_launch(topology->nodes[0]->url, "--lease", "90s");
    host_await_ready(a);
    rig_sleep(SEC);
    usec began = rig_now();
    long before = scripts_count();
    rig_sleep(SECONDS * SEC);
    long sent = scripts_count() - before;
    ck_assert_int_le(sent, BUCKETS * ((rig_now() - began) / (SECONDS * SEC) + 1));
}
END_TEST

static int subscribers_count(int first_node) {
    int count = 0;
    for (int i = first_node; i < topology->node_count; i++)
        count += text_count(redis_do(topology->nodes[i], "PUBSUB CHANNELS"), ":host:");
    return count;
}

/* The Cluster's bus, which would carry them otherwise, can be slow. */
START_TEST(each_primary_sends_its_hints_directly) {
    topology = cluster_start(.replicas = 1, .failure_timeout = 5 * SEC);
    hosts_start("30s");
    for (int i = 0; i < PRIMARIES; i++) {
        WAIT_UNTIL(text_count(redis_do(topology->nodes[i], "PUBSUB CHANNELS"), ":host:") == 2);
        holder_hand_over(holder_start_on(topology->nodes[i]), b);
    }
    ck_assert_int_eq(subscribers_count(PRIMARIES), 0);
}
END_TEST

START_TEST(holds_survive_a_planned_failover_and_a_crash) {
    topology = cluster_start(.replicas = 1, .failure_timeout = SEC);
    hosts_start("20s");
    struct holder *planned = holder_start_on(topology->nodes[1]);
    struct holder *crashed = holder_start_on(topology->nodes[0]);
    usec deadline = holder_deadline(planned);
    cluster_failover(topology->nodes[PRIMARIES + 1]);
    holder_expect_exclusion(planned, b);

    WAIT_UNTIL(cluster_healthy(topology));
    /* This is also the only node that A's config names. */
    redis_kill(topology->nodes[0]);
    holder_await_renewal(crashed);
    holder_expect_exclusion(crashed, b);
    WAIT_UNTIL(holder_deadline(planned) > deadline + 50 * MSEC);
    ck_assert_str_ne(lock_key(topology->nodes[PRIMARIES], crashed->name), "");
    WAIT_UNTIL(subscribers_count(1) == 2 * PRIMARIES);
}
END_TEST

/* It comes back alone, as a Cluster of its own that takes writes for every slot. A's config names it. */
START_TEST(replaced_primary_that_claims_its_slots_is_outvoted) {
    topology = cluster_start(.replicas = 1, .failure_timeout = 10 * SEC);
    hosts_start("4s");
    struct redis *old = topology->nodes[0];
    struct redis *heir = topology->nodes[PRIMARIES];
    struct holder *holder = holder_start_on(old);
    redis_do(heir, "CLUSTER FAILOVER TAKEOVER");
    redis_kill(old);
    for (int i = 1; i < PRIMARIES; i++)
        WAIT_UNTIL(!strstr(redis_do(topology->nodes[i], "CLUSTER SLOTS"), text("\n%d\n", old->port)));

    old->argv = words_join(old->argv, WORDS("--cluster-config-file", "alone.conf"));
    redis_restart_empty(old);
    cluster_add_slots(old, 0, CLUSTER_SLOTS);
    WAIT_UNTIL(strstr(redis_do(old, "CLUSTER INFO"), "cluster_state:ok"));
    holder_await_renewal(holder);
    holder_hand_over(holder, b);
    ck_assert_ptr_nonnull(strstr(redis_do(old, "CLIENT LIST"), "addr=127.0.0.1"));
    ck_assert_str_eq(redis_info(old, "cmdstat_evalsha"), "");
}
END_TEST

static void expect_plain_words(struct holder *holder) {
    struct talk *talk = talk_open(b->socket);
    talk_send(talk, "TRY %s", holder->name);
    const char *reply = talk_read(talk, PATIENCE);
    ck_assert_ptr_nonnull(reply);
    ck_assert_msg(!line_matches(reply, "OK") && !strstr(reply, "MOVED") && !strstr(reply, "ASK") &&
                      !strstr(reply, "TRYAGAIN"),
                  "%s", reply);
    talk_close(talk);
}

START_TEST(hold_survives_each_step_of_its_slots_move) {
    topology = cluster_start(.failure_timeout = 5 * SEC);
    hosts_start("4s");
    struct redis *from = topology->nodes[0];
    struct redis *to = topology->nodes[1];
    struct holder *holder = holder_start_on(from);
    int slot = cluster_slot(topology, lock_key(from, holder->name));

    cluster_move_begin(slot, from, to);
    expect_plain_words(holder);
    holder_await_renewal(holder);
    ck_assert_int_eq(cluster_move_keys(slot, from, to, 1), 1);
    expect_plain_words(holder);
    WAIT_UNTIL(cluster_move_keys(slot, from, to, 100) == 0);
    expect_plain_words(holder);
    holder_await_renewal(holder);
    cluster_move_end(topology, slot, from, to);
    expect_plain_words(holder);
    holder_await_renewal(holder);
    holder_hand_over(holder, b);
}
END_TEST

START_TEST(new_locks_in_a_moving_slot_cost_no_holder_its_own) {
    enum { NAMES = 100 };
    topology = cluster_start(.failure_timeout = 5 * SEC);
    hosts_start("3s");
    struct redis *from = topology->nodes[0];
    struct redis *to = topology->nodes[1];
    struct holder *holder = holder_start_on(from);
    int slot = cluster_slot(topology, lock_key(from, holder->name));

    cluster_move_begin(slot, from, to);
    struct talk *talk = talk_open(a->socket);
    for (int i = 0; i < NAMES; i++)
        talk_send(talk, "@%d LOCK new%d", i, i);
    for (int i = 0; i < 3; i++)
        holder_await_renewal(holder);
    WAIT_UNTIL(cluster_move_keys(slot, from, to, NAMES) == 0);
    cluster_move_end(topology, slot, from, to);
    for (int i = 0; i < NAMES; i++)
        talk_expect(talk, "@* OK");
    holder_await_renewal(holder);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("redis_cluster");
    TCase *tests = tcase_create("redis_cluster");
    tcase_add_test(tests, locks_spread_over_the_nodes);
    tcase_add_test(tests, bucket_that_is_not_in_use_gets_a_script_in_a_thirtieth_of_the_lease);
    tcase_add_test(tests, each_primary_sends_its_hints_directly);
    tcase_add_test(tests, holds_survive_a_planned_failover_and_a_crash);
    tcase_add_test(tests, replaced_primary_that_claims_its_slots_is_outvoted);
    tcase_add_test(tests, hold_survives_each_step_of_its_slots_move);
    tcase_add_test(tests, new_locks_in_a_moving_slot_cost_no_holder_its_own);
    suite_add_tcase(suite, tests);
    return suite;
}
