/* status and doctor say what is wrong, even while Redis or the daemon cannot be used. */
#include "tests/e2e/reports.h"

#include <string.h>
#include <sysexits.h>

static void expect_finding(json_t *findings, const char *check, const char *level, const char *remedy) {
    json_t *finding = element_with(findings, "check", check);
    ck_assert_msg(finding, "no finding on %s", check);
    ck_assert_msg(strcmp(member_text(finding, "level"), level) == 0, "%s is not %s: %s", check, level,
                  member_text(finding, "finding"));
    assert_contains(member_text(finding, "remedy"), remedy);
}

static json_t *doctor(struct host *host, int status) {
    return json_of(ctl_run(host, "doctor", "--json"), status);
}

START_TEST(status_lists_the_fleet_and_leaves_no_key) {
    struct fleet fleet = fleet_start();
    struct host *strangers[] = {host_launch(fleet.redis->url, "--namespace", "other"),
                                host_launch(text("%s/1", fleet.redis->url))};
    host_await_ready(strangers[0]);
    host_await_ready(strangers[1]);
    int64_t keys = redis_number(fleet.redis, "DBSIZE");
    talk_ask(fleet.b, "LOCK x", "OK");
    WAIT_UNTIL(!*line_field(host_status(fleet.host_a), "fleet_trouble"));
    json_t *status = json_of(ctl_run(fleet.host_a, "status", "--json"), 0);
    json_t *daemons = json_object_get(status, "fleet"),
           *other = element_with(daemons, "host", fleet.host_b->name);
    ck_assert(json_is_true(json_object_get(status, "ready")));
    ck_assert_str_eq(member_text(status, "topology"), "single");
    ck_assert_uint_eq(json_array_size(daemons), 2);
    ck_assert(json_is_false(json_object_get(other, "self")));
    ck_assert_int_eq(member_number(other, "pid"), fleet.host_b->child->pid);
    ck_assert_int_eq(member_number(other, "holders"), 1);
    ck_assert_int_eq(redis_number(fleet.redis, "DBSIZE"), keys);

    host_signal(fleet.host_b, SIGSTOP);
    assert_contains(output_of(ctl_run(fleet.host_a, "status"), 0), "1 did not answer");
    host_signal(fleet.host_b, SIGKILL);
    WAIT_UNTIL(!*line_field(host_status(fleet.host_a), "fleet_trouble"));
    reply_expect(fleet.host_a, "STATUS", "ROW item=node trouble=", "ROW item=daemon self=1", "OK ready=1");
}
END_TEST

START_TEST(status_waits_for_a_daemon_that_has_just_started) {
    struct host *host = host_start(fleet_redis()->url);
    host_stop(host);
    host_boot(host);
    usec start = rig_now();
    struct outcome outcome = ctl_run(host, "status", "--json");
    /* On a loaded machine the daemon may outlast its patience. */
    ck_assert(outcome.status == 0 || rig_now() - start >= 1500 * MSEC);
    ck_assert_uint_eq(json_array_size(json_object_get(json_of(outcome, outcome.status), "fleet")), 1);
}
END_TEST

START_TEST(status_fails_in_grace_and_says_why) {
    struct redis *redis = redis_start("--requirepass", "hunter2");
    const char *url = text("redis://:hunter2@127.0.0.1:%d", redis->port);
    struct host *host = host_start(url);
    host_signal(host_start(url), SIGKILL); /* a host to wait for */
    redis_do(redis, "FLUSHALL");
    WAIT_UNTIL(!host_ready(host));
    const char *report = output_of(ctl_run(host, "status"), EX_UNAVAILABLE);
    assert_contains(report, "Redis has lost its data");
    assert_contains(report, "\nGrace ");
    struct outcome as_json = ctl_run(host, "status", "--json");
    ck_assert_int_gt(member_number(json_of(as_json, EX_UNAVAILABLE), "grace_ms"), 0);
    expect_finding(doctor(host, 1), "daemon", "problem", "wait");
    ck_assert_ptr_null(strstr(text("%s%s%s", report, as_json.out, reply_fetch(host, "DOCTOR")), "hunter2"));
    reply_expect(host, "SHOW x", "OK trouble=*grace*");
    assert_contains(ctl_run(host, "metrics").out, "\nlockd_graces_total 1\n");
}
END_TEST

START_TEST(status_and_doctor_answer_while_redis_hangs) {
    struct fleet fleet = fleet_start();
    relay_hold(fleet.relay, RELAY_BOTH);
    ck_assert_str_ne(line_field(host_status(fleet.host_a), "fleet_trouble"), "");
    output_of(ctl_run(fleet.host_a, "status"), EX_UNAVAILABLE);
    assert_contains(output_of(ctl_run(fleet.host_a, "doctor"), 1), "could not check");

    /* Nor do they mind being left, or cut short by the daemon's end. */
    talk_ask(fleet.a, "@1 STATUS\n@2 DOCTOR\n@3 SHOW x\nPING", "OK");
    talk_close(fleet.a);
    talk_ask(talk_open(fleet.host_a->socket), "@1 STATUS\n@2 DOCTOR\n@3 LIST\n@4 BREAK x\nPING", "OK");
    host_stop(fleet.host_a);
}
END_TEST

START_TEST(doctor_explains_a_redis_that_cannot_be_used) {
    struct redis *redis = redis_start("--requirepass", "right");
    struct host *host = host_launch(text("redis://:wrong@127.0.0.1:%d", _i ? redis->port : port_reserve()));
    WAIT_UNTIL(!strstr(host_status(host), "starting"));
    output_of(ctl_run(host, "status"), EX_UNAVAILABLE);
    json_t *findings = doctor(host, 1);
    expect_finding(findings, "daemon", "problem", _i ? "redis_password_file" : "check that Redis runs");
    expect_finding(findings, "redis", "unknown", "");
}
END_TEST

START_TEST(doctor_explains_a_daemon_that_cannot_be_reached) {
    struct host *host = host_prepare(WORDS("--redis", text("redis://127.0.0.1:%d", port_reserve())));
    expect_finding(doctor(host, EX_UNAVAILABLE), "daemon", "problem", "systemctl start");
    host_signal(host_boot(host), SIGKILL);
    expect_finding(doctor(host, EX_UNAVAILABLE), "daemon", "problem", "has ended");
}
END_TEST

START_TEST(doctor_finds_eviction_and_a_fleet_that_differs) {
    struct redis *redis = redis_start();
    struct host *host = host_start(redis->url);
    const char *keys = redis_do(redis, "KEYS *");
    json_t *findings = doctor(host, 0);
    const char *const checks[] = {"daemon", "redis", "acl", "eviction", "clock", "failover", "state_dir"};
    for (int i = 0; i < 7; i++)
        expect_finding(findings, checks[i], "ok", "");
    ck_assert_str_eq(redis_do(redis, "KEYS *"), keys);
    for (size_t i = 0; i < json_array_size(findings); i++)
        assert_contains(file_read("docs/lockctl.md"),
                        text("| `%s` |", member_text(json_array_get(findings, i), "check")));

    redis_do(redis, "CONFIG SET maxmemory-policy volatile-lru");
    redis_do(redis, "CONFIG SET maxmemory 1gb");
    expect_finding(doctor(host, 0), "eviction", "ok", "");
    redis_do(redis, "CONFIG SET maxmemory-policy allkeys-random");
    expect_finding(doctor(host, 0), "eviction", "warning", "noeviction");
    findings = doctor(host_start(redis->url, "--lease", "10s", "--redisson-names", "java:"), 1);
    expect_finding(findings, "eviction", "problem", "noeviction");
    expect_finding(findings, "fleet", "problem", "redisson_names");
    ck_assert_ptr_nonnull(
        element_with(findings, "remedy", "use the same lease on every host: grace lasts for the longest"));
}
END_TEST

START_TEST(doctors_remedy_mends_the_acl) {
    struct redis *redis = redis_start();
    redis_do(redis, "ACL SETUSER small on >secret resetchannels ~lockd:* +@all -config -scan -publish");
    struct host *host = host_start(text("redis://small:secret@127.0.0.1:%d", redis->port));
    redis_do(redis, "ACL SETUSER small -hscan");
    reply_expect(host, "LIST", "ERR unavailable ACL");
    json_t *findings = doctor(host, 1);
    expect_finding(findings, "acl", "problem", "SETUSER small ~lockd:* &lockd:* +subscribe +hscan +publish");
    expect_finding(findings, "eviction", "ok", "");
    redis_do(redis, member_text(element_with(findings, "check", "acl"), "remedy"));
    WAIT_UNTIL(ctl_run(host, "doctor").status == 0);
    reply_expect(host, "LIST", "OK");
}
END_TEST

START_TEST(doctor_tries_every_command_that_the_manual_lists) {
    char *rest = text("%s", strstr(file_read("docs/deployment.md"), "ACL SETUSER lockd "));
    char *rules = strsep(&rest, "\n");
    struct redis *redis = redis_start();
    redis_do(redis, rules);
    struct host *host = host_start(text("redis://lockd:PASSWORD@127.0.0.1:%d", redis->port));
    WAIT_UNTIL(ctl_run(host, "doctor").status == 0);
    for (const char *rule; (rule = strsep(&rules, " "));) {
        /* The daemon itself needs these to get through to Redis at all. */
        if (*rule != '+' || strstr("+eval +evalsha +subscribe +ping", rule))
            continue;
        redis_do(redis, "ACL SETUSER lockd %s", text("-%s", rule + 1));
        assert_contains(output_of(ctl_run(host, "doctor"), 1), rule + 1);
        redis_do(redis, "ACL SETUSER lockd %s", rule);
        WAIT_UNTIL(ctl_run(host, "doctor").status == 0);
    }
}
END_TEST

START_TEST(log_names_the_first_lost_locks_of_each_reason) {
    struct fleet fleet = fleet_start();
    for (int i = 0; i < 30; i++)
        talk_send(fleet.a, "@%d LOCK brief%d lease=1s", i, i);
    for (int i = 0; i < 30; i++)
        talk_skip_to(fleet.a, "* LOST");
    talk_ask(fleet.a, "LOCK x", "OK");
    reply_expect(fleet.host_b, "BREAK x", "ROW", "OK");
    WAIT_UNTIL(strstr(host_log(fleet.host_a), "(broken) of lock x\n"));
    ck_assert_int_eq(text_count(host_log(fleet.host_a), "(expired) of lock brief"), 20);
    ck_assert_int_eq(text_count(host_log(fleet.host_a), "more locks are lost (expired)"), 1);
}
END_TEST

START_TEST(doctor_finds_few_descriptors_and_a_bad_state_dir) {
    file_write(scratch_path("file"), "");
    struct host *host =
        host_prepare(WORDS("--redis", redis_start()->url, "--state-dir", scratch_path("file/x")));
    host->argv = words_join(WORDS("sh", "-c", "ulimit -n 256 && exec \"$@\"", "sh"), host->argv);
    json_t *findings = doctor(host_await_ready(host_boot(host)), 1);
    expect_finding(findings, "descriptors", "warning", "LimitNOFILE");
    expect_finding(findings, "state_dir", "problem", "writable");
}
END_TEST

START_TEST(doctor_finds_sentinels_too_slow_for_the_lease) {
    struct topology *sentinels = sentinel_start(.failure_timeout = 30 * SEC);
    struct host *host = host_start_with(sentinels->flags);
    expect_finding(doctor(host, 0), "failover", "warning", "or lower down-after-milliseconds");
    assert_contains(output_of(ctl_run(host, "status"), 0), text(":%d  connected", sentinels->nodes[0]->port));
    for (int i = 0; i < SENTINELS; i++)
        redis_do(sentinels->sentinels[i], "SENTINEL SET main down-after-milliseconds 5000");
    WAIT_UNTIL(strstr(reply_fetch(host, "DOCTOR"), "check=failover level=ok"));
}
END_TEST

/* By an ACL, or as on a server that does not have the command. */
static struct host *host_launch_without(const char *command, bool unknown) {
    struct redis *redis = unknown ? redis_start("--rename-command", command, "") : redis_start();
    if (!unknown)
        redis_do(redis, "ACL SETUSER default -%s", command);
    return host_launch(redis->url);
}

START_TEST(redis_that_refuses_time_works) {
    struct host *host = host_await_ready(host_launch_without("time", _i));
    struct talk *talk = talk_open(host->socket);
    talk_ask(talk, "LOCK x keep=1m lease=1m", "OK");
    WAIT_UNTIL(strstr(reply_fetch(host, "LIST"), "name=x"));
    reply_expect(host, "BREAK x", "ROW name=x", "OK");
    talk_expect(talk, "* LOST x reason=broken");
    output_of(ctl_run(host, "status"), 0);
    expect_finding(doctor(host, 0), "daemon", "ok", "");
}
END_TEST

START_TEST(redis_that_refuses_info_is_refused_with_the_true_cause) {
    struct host *host = host_launch_without("info", _i);
    WAIT_UNTIL(!strstr(host_status(host), "starting"));
    json_t *finding = element_with(doctor(host, 1), "check", "daemon");
    const char *const reports[] = {
        talk_ask(talk_open(host->socket), "TRY x", "ERR unavailable"),
        output_of(ctl_run(host, "status"), EX_UNAVAILABLE),
        member_text(finding, "finding"),
    };
    for (size_t i = 0; i < sizeof reports / sizeof *reports; i++)
        ck_assert_msg(strcasestr(reports[i], "info") && !strstr(reports[i], "user_script"), "%s", reports[i]);
    assert_contains(member_text(finding, "remedy"), _i ? "INFO" : "ACL");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("health");
    TCase *tests = tcase_create("health");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, status_lists_the_fleet_and_leaves_no_key);
    tcase_add_test(tests, status_waits_for_a_daemon_that_has_just_started);
    tcase_add_test(tests, status_fails_in_grace_and_says_why);
    tcase_add_test(tests, status_and_doctor_answer_while_redis_hangs);
    tcase_add_loop_test(tests, doctor_explains_a_redis_that_cannot_be_used, 0, 2);
    tcase_add_test(tests, doctor_explains_a_daemon_that_cannot_be_reached);
    tcase_add_test(tests, doctor_finds_eviction_and_a_fleet_that_differs);
    tcase_add_test(tests, doctors_remedy_mends_the_acl);
    tcase_add_test(tests, doctor_tries_every_command_that_the_manual_lists);
    tcase_add_test(tests, log_names_the_first_lost_locks_of_each_reason);
    tcase_add_test(tests, doctor_finds_few_descriptors_and_a_bad_state_dir);
    tcase_add_test(tests, doctor_finds_sentinels_too_slow_for_the_lease);
    tcase_add_loop_test(tests, redis_that_refuses_time_works, 0, 2);
    tcase_add_loop_test(tests, redis_that_refuses_info_is_refused_with_the_true_cause, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
