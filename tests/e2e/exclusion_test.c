/* Never two holders: with clocks that jump, endpoints that move, and losses that Redis does not show. */
#include "tests/e2e/data_loss.h"
#include "tests/e2e/reports.h"

#include <stdlib.h>
#include <string.h>

#define LEASE "--lease", "3s"
#define HOUR (3600 * SEC)

/* Servers that say less about themselves */

/* What INFO lacks on Kvrocks and Azure Cache; on Dragonfly; and on a server that gives no evidence at all. */
static const char *const missing_fields[][4] = {
    {"master_replid", "master_replid2"},
    {"run_id", "master_replid2"},
    {"run_id", "master_replid", "master_replid2"},
};

/* A copy of the server's program in which these fields of INFO are spelt otherwise. */
static const char *server_without(const char *const *fields) {
    const char *copy = scratch_path("redis-server"), *edits = "";
    for (; *fields; fields++)
        edits = text("%ss/%s:/X%s:/g;", edits, *fields, *fields + 1);
    output_of(child_run("sh", "-c", "LC_ALL=C sed \"$1\" \"$(command -v \"$2\")\" >\"$0\" && chmod +x \"$0\"",
                        copy, edits, redis_prepare(NULL)->argv[0]),
              0);
    return copy;
}

static bool ready_or_refusing(struct host *host) {
    const char *status = host_status(host);
    if (strstr(status, "lockctl%20init"))
        ctl_run(host, "init");
    return line_matches(status, "OK ready=1") || line_matches(status, "OK trouble=*INFO*");
}

START_TEST(grant_that_missed_the_replica_counts_on_a_server_with_a_poor_info) {
    const char *const *missing = missing_fields[_i];
    setenv("REDIS_SERVER", server_without(missing), 1);
    struct redis *primary = redis_start(), *replica = replica_start(primary);
    for (const char *const *field = missing; *field; field++)
        ck_assert_str_eq(redis_info(primary, *field), "");
    struct relay *endpoint = relay_start(primary->port);
    struct host *b = host_launch(endpoint->url, LEASE);
    WAIT_UNTIL(ready_or_refusing(b));
    struct talk *rival = talk_open(b->socket);
    if (!host_ready(b)) {
        ck_assert_msg(missing[2], "refused a server that has other evidence: %s", host_status(b));
        talk_ask(rival, "TRY x", "ERR unavailable *INFO*");
        return;
    }
    struct talk *holder = talk_open(host_start(primary->url, LEASE)->socket);
    replica_await(replica, primary);
    redis_do(replica, "REPLICAOF NO ONE");
    relay_refuse(endpoint);
    talk_ask(holder, "LOCK x", "OK");
    redis_kill(primary);
    relay_retarget(endpoint, replica->port);
    relay_heal(endpoint);
    rival_await_takeover(rival, holder, "x");
}
END_TEST

/* Losses that the rival cannot see */

START_TEST(daemon_with_no_state_waits_for_a_holder_that_it_has_never_heard_of) {
    struct redis *redis = redis_start();
    struct relay *relay = relay_start(redis->port);
    struct talk *holder = talk_open(host_start(relay->url, LEASE)->socket);
    talk_ask(holder, "LOCK x", "OK");
    if (_i)
        relay_hold(relay, RELAY_BOTH);
    else
        relay_refuse(relay);
    redis_restart_empty(redis);
    rival_await_takeover(talk_open(host_launch(redis->url, LEASE)->socket), holder, "x");
}
END_TEST

START_TEST(eviction_counts_though_its_counter_is_reset) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS(LEASE));
    talk_ask(fleet.a, "LOCK x", "OK");
    relay_refuse(fleet.relay);
    host_signal(fleet.host_b, SIGSTOP);
    data_lose(fleet.redis, BY_EVICTION);
    redis_do(fleet.redis, "CONFIG RESETSTAT");
    host_signal(fleet.host_b, SIGCONT);
    rival_await_takeover(fleet.b, fleet.a, "x");
}
END_TEST

static struct redis *redis_start_with_debug(void) {
    struct redis *redis = redis_start();
    if (!*redis_do(redis, "CONFIG GET enable-debug-command")) /* before Redis 7 it is always on */
        return redis;
    redis_kill(redis);
    return redis_start("--enable-debug-command", "local");
}

START_TEST(restarted_daemon_does_not_trust_old_data_in_the_same_server) {
    struct fleet fleet = fleet_start_on(redis_start_with_debug(), WORDS(LEASE));
    redis_save(fleet.redis);
    talk_ask(fleet.a, "LOCK x", "OK");
    if (_i)
        host_signal(fleet.host_b, SIGKILL);
    else
        host_stop(fleet.host_b);
    relay_refuse(fleet.relay);
    redis_do(fleet.redis, "DEBUG RELOAD NOSAVE");
    rival_await_takeover(talk_open(host_boot(fleet.host_b)->socket), fleet.a, "x");
}
END_TEST

static void endpoint_move(struct relay *endpoint, const struct redis *to) {
    relay_retarget(endpoint, to->port);
    relay_cut(endpoint);
}

START_TEST(endpoint_that_returns_to_the_first_server_is_a_loss_too) {
    struct redis *first = redis_start(), *second = replica_start(first);
    struct relay *of_a = relay_start(first->port), *of_b = relay_start(first->port);
    struct talk *holder = talk_open(host_start(of_a->url, LEASE)->socket);
    struct talk *rival = talk_open(host_start(of_b->url, LEASE)->socket);
    struct talk *bystander = talk_open(host_start(first->url, LEASE)->socket);
    replica_await(second, first);
    redis_do(second, "REPLICAOF NO ONE");
    endpoint_move(of_a, second);
    endpoint_move(of_b, second);
    talk_ask(holder, "LOCK x", "OK");
    rig_sleep(600 * MSEC); /* for the rival's daemon to hear from the second server */
    relay_refuse(of_a);
    relay_refuse(of_b);
    talk_ask(bystander, "LOCK other", "OK"); /* the first server has not stood still */
    relay_retarget(of_b, first->port);
    relay_delay(of_b, 20 * MSEC); /* so that the bystander answers the roll call first */
    relay_heal(of_b);
    rival_await_takeover(rival, holder, "x");
}
END_TEST

/* Sentinel and Cluster */

START_TEST(host_that_loses_the_sentinels_is_not_granted_by_the_old_primary) {
    struct topology *topology = sentinel_start(.failure_timeout = 5 * SEC);
    struct relay *relays[SENTINELS];
    const char *addresses = "";
    for (int i = 0; i < SENTINELS; i++) {
        relays[i] = relay_start(topology->sentinels[i]->port);
        addresses = text("%s%s127.0.0.1:%d", addresses, i ? "," : "", relays[i]->port);
    }
    struct host *b = host_start_with(WORDS("--sentinels", addresses, "--sentinel-name", "main"));
    struct host *a = host_start_with(words_join(topology->flags, WORDS("--lease", "1s")));
    struct talk *holder = talk_open(a->socket), *rival = talk_open(b->socket);
    talk_ask(holder, "LOCK x", "OK");
    talk_send(rival, "LOCK x");
    /* So that the cut comes before the news of the failover. */
    for (int i = 0; i < SENTINELS; i++)
        relay_delay(relays[i], 100 * MSEC);
    struct redis *leader = topology->sentinels[0];
    WAIT_UNTIL(!strcmp(redis_try(leader, "SENTINEL FAILOVER main"), "OK"));
    WAIT_UNTIL(strstr(redis_do(leader, "SENTINEL GET-MASTER-ADDR-BY-NAME main"),
                      text("\n%d", topology->nodes[1]->port)));
    for (int i = 0; i < SENTINELS; i++)
        relay_refuse(relays[i]);
    if (rival_watch(rival, holder, "x", 4 * SEC))
        return;
    for (int i = 0; i < SENTINELS; i++)
        relay_heal(relays[i]);
    talk_close(holder);
    talk_expect(rival, "OK");
}
END_TEST

START_TEST(slot_move_that_is_given_up_frees_no_lock) {
    struct topology *cluster = cluster_start(.failure_timeout = 15 * SEC);
    struct talk *holder = talk_open(host_start_with(cluster->flags)->socket);
    struct talk *rival = talk_open(host_start_with(cluster->flags)->socket);
    struct grant grant = grant_ask(holder, "LOCK x");
    int node = 0;
    while (!lock_is_stored(cluster->nodes[node], "x"))
        ck_assert_int_lt(++node, cluster->node_count);
    struct redis *from = cluster->nodes[node], *to = cluster->nodes[(node + 1) % cluster->node_count];
    const char *key = lock_key(from, "x");
    int slot = cluster_slot(cluster, key);

    cluster_move_begin(slot, from, to);
    if (_i)
        cluster_move_keys(slot, from, to, 100);
    else
        redis_do(from, "MIGRATE 127.0.0.1 %d %s 0 10000", to->port, key);
    redis_do(from, "CLUSTER SETSLOT %d STABLE", slot);
    redis_do(to, "CLUSTER SETSLOT %d STABLE", slot);
    talk_ask(rival, "LOCK x wait=2s", "[BE]*");
    WAIT_UNTIL(line_matches(talk_ask(rival, "TRY x", "[BE]*"), "BUSY"));
    grant_expect_kept(holder, "x", grant);
    talk_ask(holder, "UNLOCK x", "OK");
    ck_assert_int_gt(grant_ask(rival, "TRY x").token, grant.token);
}
END_TEST

/* Redis's clock */

static struct fleet fleet_start_with_clock(void) {
    return fleet_start_on(redis_boot(redis_with_clock(redis_prepare(NULL))), WORDS(LEASE));
}

START_TEST(wrong_clock_neither_frees_nor_strands_the_lock_of_a_host_that_is_cut_off) {
    struct fleet fleet = fleet_start_with_clock();
    talk_ask(fleet.a, "LOCK x", "OK");
    relay_refuse(fleet.relay);
    if (_i == 0)
        redis_clock_gain(fleet.redis, 50);
    else
        redis_clock_step(fleet.redis, _i == 1 ? 35 * SEC : -HOUR);
    rival_await_takeover(fleet.b, fleet.a, "x");
}
END_TEST

START_TEST(clock_steps_end_no_hold_and_no_keep) {
    struct fleet fleet = fleet_start_with_clock();
    struct grant watched = grant_ask(fleet.a, "LOCK x"), fixed = grant_ask(fleet.a, "LOCK f lease=1m");
    talk_ask(fleet.a, "LOCK k keep=1m", "OK");
    talk_ask(fleet.a, "UNLOCK k", "OK");
    for (usec step = HOUR; step >= -HOUR; step -= 2 * HOUR) {
        redis_clock_step(fleet.redis, step);
        for (const char *const *name = WORDS("x", "f", "k"); *name; name++)
            talk_ask(fleet.b, text("LOCK %s wait=100ms", *name), "BUSY");
        talk_ask(fleet.b, "TRY free", "OK");
        talk_ask(fleet.b, "UNLOCK free", "OK");
    }
    grant_expect_kept(fleet.a, "x", watched);
    grant_expect_kept(fleet.a, "f", fixed);
}
END_TEST

START_TEST(token_rises_after_a_fast_clock_and_a_restart_of_everything) {
    struct redis *redis = redis_boot(redis_with_clock(redis_prepare(NULL)));
    struct host *host = host_start(redis->url, "--lease", "2s");
    struct talk *talk = talk_open(host->socket);
    redis_clock_step(redis, HOUR);
    struct grant before = grant_ask(talk, "LOCK x");
    redis_clock_step(redis, -HOUR);
    talk_ask(talk, "UNLOCK x", "OK");
    if (_i)
        host_signal(host, SIGKILL);
    else
        host_stop(host);
    redis_restart_empty(redis);
    ck_assert_int_gt(grant_ask(talk_open(host_boot(host)->socket), "LOCK x").token, before.token);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("exclusion");
    TCase *tests = tcase_create("exclusion");
    tcase_add_loop_test(tests, grant_that_missed_the_replica_counts_on_a_server_with_a_poor_info, 0, 3);
    tcase_add_loop_test(tests, daemon_with_no_state_waits_for_a_holder_that_it_has_never_heard_of, 0, 2);
    tcase_add_test(tests, eviction_counts_though_its_counter_is_reset);
    tcase_add_loop_test(tests, restarted_daemon_does_not_trust_old_data_in_the_same_server, 0, 2);
    tcase_add_test(tests, endpoint_that_returns_to_the_first_server_is_a_loss_too);
    tcase_add_test(tests, host_that_loses_the_sentinels_is_not_granted_by_the_old_primary);
    tcase_add_loop_test(tests, slot_move_that_is_given_up_frees_no_lock, 0, 2);
    tcase_add_loop_test(tests, wrong_clock_neither_frees_nor_strands_the_lock_of_a_host_that_is_cut_off, 0,
                        3);
    tcase_add_test(tests, clock_steps_end_no_hold_and_no_keep);
    tcase_add_loop_test(tests, token_rises_after_a_fast_clock_and_a_restart_of_everything, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
