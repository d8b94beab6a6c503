/* A keep lasts as long as was asked and no longer, through losses of data and restarts of its daemon. */
#include "tests/e2e/data_loss.h"
#include "tests/e2e/reports.h"

static int job_status(struct host *host) {
    return ctl_run(host, "run", "-n", "--min-hold", "1h", "job", "true").status;
}

static void expect_kept(struct fleet *fleet) {
    talk_ask(fleet->b, "LOCK free", "OK");
    ck_assert_int_eq(job_status(fleet->host_b), 1);
    ck_assert_int_eq(job_status(fleet->host_a), 1);
}

START_TEST(min_hold_survives_a_loss_of_data) {
    struct fleet fleet = fleet_start_on(redis_start(), NULL);
    redis_save(fleet.redis);
    ck_assert_int_eq(job_status(fleet.host_a), 0);
    data_lose(fleet.redis, _i);
    expect_kept(&fleet);
}
END_TEST

static void end_daemon(struct host *host, bool killed) {
    if (killed)
        host_signal(host, SIGKILL);
    else
        host_stop(host);
}

START_TEST(restarted_daemon_writes_its_keeps_back_after_a_later_loss) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS("--lease", "3s"));
    ck_assert_int_eq(job_status(fleet.host_a), 0);
    end_daemon(fleet.host_a, _i);
    host_await_ready(host_boot(fleet.host_a));
    redis_restart_empty(fleet.redis);
    expect_kept(&fleet);
}
END_TEST

START_TEST(daemon_writes_its_keeps_back_after_a_loss_while_it_was_down) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS("--lease", "3s"));
    ck_assert_int_eq(job_status(fleet.host_a), 0);
    end_daemon(fleet.host_a, _i);
    redis_restart_empty(fleet.redis);
    host_boot(fleet.host_a);
    WAIT_UNTIL(host_ready(fleet.host_a));
    expect_kept(&fleet);
}
END_TEST

START_TEST(keep_that_has_ended_is_not_written_back) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS("--lease", "3s"));
    talk_ask(fleet.a, "LOCK waived keep=1h", "OK");
    talk_ask(fleet.a, "UNLOCK waived keep=0", "OK");
    talk_ask(fleet.a, "LOCK over keep=100ms", "OK");
    talk_ask(fleet.a, "LOCK broken and=kept keep=1h", "OK");
    talk_ask(fleet.a, "UNLOCK over and=broken and=kept", "OK");
    output_of(ctl_run(fleet.host_b, "break", "broken"), 0);
    talk_ask(fleet.b, "LOCK broken and=over", "OK");
    talk_ask(fleet.b, "UNLOCK broken and=over", "OK");
    if (_i)
        host_stop(fleet.host_a);
    redis_restart_empty(fleet.redis);
    if (_i)
        host_boot(fleet.host_a);
    WAIT_UNTIL(host_ready(fleet.host_a));
    talk_ask(fleet.b, "LOCK waived and=over and=broken wait=10s", "OK");
    talk_ask(fleet.b, "TRY kept", "BUSY");
}
END_TEST

START_TEST(keep_of_several_names_counts_from_their_grant_though_the_link_then_fails) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS("--lease", "2s"));
    talk_ask(fleet.b, "LOCK b", "OK");
    talk_send(fleet.a, "LOCK a and=b keep=3s");
    talk_expect_silence(fleet.a, 2 * SEC);
    relay_delay(fleet.relay, 20 * MSEC);
    usec released = rig_now();
    talk_ask(fleet.b, "UNLOCK b", "OK");
    talk_expect(fleet.a, "OK");
    relay_refuse(fleet.relay);
    talk_ask(fleet.b, "LOCK a", "OK");
    ck_assert_int_ge(rig_now() - released, 3 * SEC);
}
END_TEST

START_TEST(try_that_was_answered_unavailable_keeps_nothing_when_it_lands_late) {
    struct fleet fleet = fleet_start_on(redis_start(), NULL);
    talk_ask(fleet.a, "TRY early keep=1h", "OK"); /* or the late batch might only meet NOSCRIPT */
    relay_hold_from(fleet.relay, "late", RELAY_REQUESTS);
    talk_send(fleet.a, "TRY late keep=1h");
    WAIT_UNTIL(relay_matches(fleet.relay) > 0);
    relay_watch(fleet.relay, "late"); /* only the link that has the request stays held */
    talk_expect(fleet.a, "ERR unavailable");
    if (_i) { /* it lands well after the daemon has turned to a new link */
        talk_ask(fleet.a, "LOCK before", "OK");
        rig_sleep(4 * SEC);
    }
    relay_heal(fleet.relay);
    talk_ask(fleet.a, "LOCK after", "OK");
    talk_ask(fleet.b, "LOCK late wait=10s", "OK");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("keep");
    TCase *tests = tcase_create("keep");
    tcase_add_loop_test(tests, min_hold_survives_a_loss_of_data, 0, DATA_LOSSES);
    tcase_add_loop_test(tests, restarted_daemon_writes_its_keeps_back_after_a_later_loss, 0, 2);
    tcase_add_loop_test(tests, daemon_writes_its_keeps_back_after_a_loss_while_it_was_down, 0, 2);
    tcase_add_loop_test(tests, keep_that_has_ended_is_not_written_back, 0, 2);
    tcase_add_test(tests, keep_of_several_names_counts_from_their_grant_though_the_link_then_fails);
    tcase_add_loop_test(tests, try_that_was_answered_unavailable_keeps_nothing_when_it_lands_late, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
