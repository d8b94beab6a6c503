/* Grace ends as soon as every host has reported, and says whom it waits for until then.
 * Unless a test sets it, the lease is the default, which is longer than any wait here. */
#include "tests/e2e/data_loss.h"
#include "tests/e2e/job.h"
#include "tests/e2e/reports.h"

#include <string.h>
#include <sysexits.h>

static void expect_recovery(struct talk *holder, struct grant grant, struct talk *rival) {
    ck_assert_int_gt(grant_ask(rival, "LOCK free wait=15s").token, grant.token);
    talk_ask(rival, "LOCK x wait=100ms", "[BE]*");
    grant_expect_kept(holder, "x", grant);
}

START_TEST(grace_ends_once_every_host_has_reported) {
    struct fleet fleet = fleet_start_on(redis_start(), NULL);
    host_start(fleet.redis->url);
    redis_save(fleet.redis);
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    data_lose(fleet.redis, _i);
    expect_recovery(fleet.a, grant, fleet.b);
    talk_ask(fleet.b, "TRY x", "BUSY");
}
END_TEST

START_TEST(grace_after_a_failover_ends_early_too) {
    struct topology *topology = _i ? cluster_start(.replicas = 1, .failure_timeout = 5 * SEC)
                                   : sentinel_start(.failure_timeout = 5 * SEC);
    struct host *a = host_start_with(topology->flags), *b = host_start_with(topology->flags);
    struct talk *holder = talk_open(a->socket), *rival = talk_open(b->socket);
    struct grant grant = grant_ask(holder, "LOCK x");
    if (_i)
        cluster_failover(topology->nodes[topology->node_count - 1]);
    else
        sentinel_failover(topology);
    const char *address = text("address=127.0.0.1:%d ", topology->nodes[topology->node_count - 1]->port);
    WAIT_UNTIL(strstr(reply_fetch(b, "STATUS"), address));
    for (int i = 0; i < 100; i++) /* enough to meet every bucket */
        talk_ask(rival, text("LOCK y%d wait=15s", i), "OK");
    expect_recovery(holder, grant, rival);
}
END_TEST

START_TEST(missing_host_is_named_and_waited_for_until_it_reports) {
    struct fleet fleet = fleet_start_on(redis_start(), NULL);
    const char *missing = fleet.host_a->name, *present = host_start(fleet.redis->url)->name;
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    relay_refuse(fleet.relay);
    redis_restart_empty(fleet.redis);
    WAIT_UNTIL(line_matches(host_status(fleet.host_b), text("OK ready=0 trouble=*%s*", missing)) &&
               !line_matches(host_status(fleet.host_b), text("OK trouble=*%s*", present)));
    assert_contains(talk_ask(fleet.b, "TRY free", "ERR unavailable *grace*"), missing);
    assert_contains(output_of(ctl_run(fleet.host_b, "status"), EX_UNAVAILABLE), missing);
    json_t *findings = json_of(ctl_run(fleet.host_b, "doctor", "--json"), 1);
    assert_contains(member_text(element_with(findings, "check", "daemon"), "finding"), missing);

    /* This is no first use, whatever an administrator says. */
    talk_ask(fleet.b, "INIT", "OK ended=0");
    ck_assert_ptr_null(strstr(talk_ask(fleet.b, "LOCK free wait=1s", "ERR unavailable *grace*"), "init"));
    relay_heal(fleet.relay);
    expect_recovery(fleet.a, grant, fleet.b);
}
END_TEST

START_TEST(host_that_has_stopped_cleanly_is_not_waited_for) {
    struct fleet fleet = fleet_start_on(redis_start(), NULL);
    host_stop(host_start(fleet.redis->url));
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    talk_ask(fleet.b, "TRY x", "BUSY");
    rig_sleep(SEC); /* two heartbeats, which bring each host the roster */
    redis_restart_empty(fleet.redis);
    expect_recovery(fleet.a, grant, fleet.b);
}
END_TEST

START_TEST(host_that_joined_just_before_a_loss_is_waited_for) {
    struct redis *redis = redis_start();
    struct host *veteran = host_start(redis->url);
    struct relay *relay = relay_start(redis->port);
    struct host *newcomer = host_start(relay->url);
    talk_ask(talk_open(newcomer->socket), "LOCK x", "OK");
    relay_refuse(relay);
    redis_do(redis, "FLUSHALL");
    assert_contains(talk_ask(talk_open(veteran->socket), "LOCK x wait=1s", "ERR unavailable *grace*"),
                    newcomer->name);
}
END_TEST

START_TEST(newcomer_waits_a_lease_if_no_live_host_can_vouch_for_it) {
    struct redis *redis = redis_start();
    struct host *first = host_start(redis->url, "--lease", "3s");
    struct grant grant = grant_ask(talk_open(first->socket), "LOCK x");
    host_signal(first, SIGKILL);
    talk_ask(talk_open(host_launch(redis->url, "--lease", "3s")->socket), "LOCK free", "OK");
    ck_assert_int_ge(rig_now(), grant.deadline);
}
END_TEST

START_TEST(only_daemon_does_not_wait_for_its_own_predecessor) {
    struct host *host = host_start(redis_start()->url);
    talk_ask(talk_open(host->socket), "LOCK x", "OK");
    host_signal(host, SIGKILL);
    struct talk *talk = talk_open(host_boot(host)->socket);
    talk_ask(talk, "LOCK free wait=15s", "OK");
    talk_ask(talk, "TRY x", "BUSY");
}
END_TEST

/* First use */

static struct host *host_in_first_use(const struct redis *redis) {
    struct host *host = host_launch(redis->url);
    WAIT_UNTIL(line_matches(host_status(host), "OK ready=0 trouble=*grace* trouble=*lockctl%20init*"));
    return host;
}

START_TEST(first_use_waits_a_lease) {
    struct redis *redis = redis_start();
    usec start = rig_now();
    talk_ask(talk_open(host_launch(redis->url, "--lease", "2s")->socket), "LOCK x", "OK");
    ck_assert_int_ge(rig_now() - start, 2 * SEC);
}
END_TEST

START_TEST(first_use_names_lockctl_init_which_ends_it_on_all_hosts) {
    struct redis *redis = redis_start();
    struct host *a = host_in_first_use(redis), *b = host_in_first_use(redis);
    struct talk *talk = talk_open(a->socket);
    assert_contains(talk_ask(talk, "TRY x", "ERR unavailable *grace*"), "lockctl init");
    assert_contains(output_of(ctl_run(a, "status"), EX_UNAVAILABLE), "lockctl init");
    assert_contains(output_of(ctl_run(a, "doctor"), 1), "lockctl init");
    assert_contains(host_log(a), "lockctl init");
    struct child *jobs[] = {ctl_start(b, "run", "--verbose", "y", "true"),
                            ctl_start(b, "run", "--verbose", "-n", "z", "true")};
    for (int i = 0; i < 2; i++)
        WAIT_UNTIL(strstr(child_err(jobs[i]), "lockctl init"));

    output_of(ctl_run(a, "init", "now"), EX_USAGE);
    assert_contains(output_of(ctl_run(a, "init"), 0), "Ended");
    talk_ask(talk, "TRY x", "OK");
    for (int i = 0; i < 2; i++)
        outcome_expect(child_finish(jobs[i]), 0, "with token");
    assert_contains(output_of(ctl_run(b, "init"), 0), "Nothing to do");
    talk_ask(talk_open(b->socket), "TRY x", "BUSY");
}
END_TEST

START_TEST(init_works_the_moment_that_the_daemon_has_started) {
    struct relay *relay = relay_start(redis_start()->port);
    relay_delay(relay, 50 * MSEC);
    struct host *host = host_launch(relay->url);
    assert_contains(output_of(ctl_run(host, "init"), 0), "Ended");
    talk_ask(talk_open(host->socket), "LOCK x wait=15s", "OK");
}
END_TEST

START_TEST(run_says_why_it_waits_the_moment_that_the_daemon_has_started) {
    struct relay *relay = relay_start(redis_start()->port);
    relay_delay(relay, 50 * MSEC);
    struct child *job = ctl_start(host_launch(relay->url), "run", "--verbose", "x", "true");
    WAIT_UNTIL(strstr(child_err(job), "lockctl init"));
}
END_TEST

START_TEST(init_ends_the_first_use_of_a_whole_cluster) {
    struct host *host = host_boot(host_prepare(cluster_start(.failure_timeout = 15 * SEC)->flags));
    assert_contains(output_of(ctl_run(host, "init"), 0), "Ended");
    struct talk *talk = talk_open(host->socket);
    for (int i = 0; i < 100; i++)
        talk_ask(talk, text("LOCK x%d wait=15s", i), "OK");
}
END_TEST

START_TEST(init_fails_without_redis) {
    struct host *host = host_launch(text("redis://127.0.0.1:%d", port_reserve()));
    ck_assert_str_eq(output_of(ctl_run(host, "init"), EX_UNAVAILABLE), "");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("roll call");
    TCase *tests = tcase_create("roll call");
    tcase_add_loop_test(tests, grace_ends_once_every_host_has_reported, 0, DATA_LOSSES);
    tcase_add_loop_test(tests, grace_after_a_failover_ends_early_too, 0, 2);
    tcase_add_test(tests, missing_host_is_named_and_waited_for_until_it_reports);
    tcase_add_test(tests, host_that_has_stopped_cleanly_is_not_waited_for);
    tcase_add_test(tests, host_that_joined_just_before_a_loss_is_waited_for);
    tcase_add_test(tests, newcomer_waits_a_lease_if_no_live_host_can_vouch_for_it);
    tcase_add_test(tests, only_daemon_does_not_wait_for_its_own_predecessor);
    tcase_add_test(tests, first_use_waits_a_lease);
    tcase_add_test(tests, first_use_names_lockctl_init_which_ends_it_on_all_hosts);
    tcase_add_test(tests, init_works_the_moment_that_the_daemon_has_started);
    tcase_add_test(tests, run_says_why_it_waits_the_moment_that_the_daemon_has_started);
    tcase_add_test(tests, init_ends_the_first_use_of_a_whole_cluster);
    tcase_add_test(tests, init_fails_without_redis);
    suite_add_tcase(suite, tests);
    return suite;
}
