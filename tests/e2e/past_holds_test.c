/* The history says who held a name and how that ended, stays within its bounds, and never costs a lock. */
#include "tests/e2e/job.h"
#include "tests/e2e/reports.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

#define HISTORY_KEY "lockd:{0}:history"

static json_t *history_of(struct host *host, const char *name) {
    return json_of(name ? ctl_run(host, "history", "--json", "--", name) : ctl_run(host, "history", "--json"),
                   0);
}

/* Waits for the name's last hold to have this member, and returns it. */
static json_t *last_hold_with(struct host *host, const char *name, const char *key) {
    json_t *holds;
    WAIT_UNTIL((holds = history_of(host, name),
                json_object_get(json_array_get(holds, json_array_size(holds) - 1), key)));
    return json_array_get(holds, json_array_size(holds) - 1);
}

/* Has `count` holds end at once: of one name if `step` is 0. Returns when they have all been written. */
static void flood(struct host *host, const char *prefix, int step, int count) {
    struct talk *talk = talk_open(host->socket);
    talk_ask(talk, "JOB id=flood", "OK");
    for (int i = 0; i <= count; i++) {
        talk_ask(talk, text("LOCK %s%d", prefix, i * step), "OK");
        if (i == count)
            talk_ask(talk, "JOB exit=99", "OK");
        talk_ask(talk, text("UNLOCK %s%d", prefix, i * step), "OK");
    }
    last_hold_with(host, text("%s%d", prefix, count * step), "exit");
}

START_TEST(every_job_is_there_with_its_exit_status_from_any_host) {
    struct fleet fleet = fleet_start();
    int64_t began_ms = time(NULL) * 1000;
    const char *token =
        output_of(ctl_run(fleet.host_a, "run", "--note", "first", "x", "-c", "echo $LOCKD_TOKEN"), 0);
    output_of(ctl_run(fleet.host_a, "run", "x", "-c", "sleep 0.2; exit 3"), 3);
    output_of(ctl_run(fleet.host_a, "run", "xy", "true"), 0);
    host_stop(fleet.host_a);

    json_t *holds = history_of(fleet.host_b, "x"), *first = json_array_get(holds, 0),
           *second = json_array_get(holds, 1);
    ck_assert_uint_eq(json_array_size(holds), 2);
    ck_assert_str_eq(member_text(first, "name"), "x");
    ck_assert_str_eq(member_text(first, "host"), fleet.host_a->name);
    ck_assert_str_eq(member_text(first, "note"), "first");
    ck_assert_str_eq(member_text(first, "outcome"), "released");
    ck_assert_str_ne(member_text(first, "user"), "");
    ck_assert_str_eq(text("%lld\n", (long long)member_number(first, "token")), token);
    ck_assert_int_gt(member_number(first, "pid"), 0);
    ck_assert_int_ge(member_number(first, "started_ms"), began_ms);
    ck_assert_int_eq(member_number(first, "exit"), 0);
    ck_assert_int_eq(member_number(second, "exit"), 3);
    ck_assert_int_ge(member_number(second, "held_ms"), 200);
    ck_assert_uint_eq(json_array_size(history_of(fleet.host_b, NULL)), 3);
    ck_assert_int_eq(text_count(output_of(ctl_run(fleet.host_b, "history", "--since", "1h"), 0), "released"),
                     3);
    ck_assert_str_eq(output_of(ctl_run(fleet.host_b, "history", "--json", "--since", "1ms"), 0), "[]\n");
    outcome_expect(ctl_run(fleet.host_b, "history", ""), 64, "which lock?");
}
END_TEST

START_TEST(long_holds_and_losses_are_there_and_short_holds_write_nothing) {
    struct fleet fleet = fleet_start();
    struct talk *closer = talk_open(fleet.host_a->socket);
    talk_ask(fleet.a, "LOCK long", "OK");
    talk_ask(closer, "LOCK closed mode=shared", "OK");
    talk_ask(fleet.a, "LOCK short", "OK");
    talk_ask(fleet.a, "UNLOCK short", "OK");
    rig_sleep(SEC);
    ck_assert_int_eq(redis_number(fleet.redis, "EXISTS " HISTORY_KEY), 0);
    talk_ask(fleet.a, "UNLOCK long", "OK");
    talk_close(closer);
    talk_ask(fleet.a, "LOCK lost lease=50ms", "OK");
    ck_assert_str_eq(member_text(last_hold_with(fleet.host_b, "lost", "outcome"), "outcome"), "expired");
    json_t *holds = history_of(fleet.host_b, NULL);
    ck_assert_uint_eq(json_array_size(holds), 3);
    ck_assert_str_eq(member_text(json_array_get(holds, 0), "name"), "long");
    ck_assert_str_eq(member_text(json_array_get(holds, 0), "outcome"), "released");
    ck_assert_ptr_null(json_object_get(json_array_get(holds, 0), "exit"));
    ck_assert_str_eq(member_text(element_with(holds, "name", "closed"), "outcome"), "closed");
}
END_TEST

/* The breaker's host has the name of a field. */
START_TEST(broken_job_is_one_entry_that_says_who_broke_it) {
    struct fleet fleet = fleet_start("--host-name", "exit");
    struct child *job =
        ctl_start(fleet.host_a, "run", "x", "-c", "trap 'sleep 0.2' TERM; echo started; sleep 60");
    output_await(job, "started");
    output_of(ctl_run(fleet.host_b, "break", "x"), 0);
    ck_assert_int_eq(child_wait(job), 75);
    json_t *hold = last_hold_with(fleet.host_b, "x", "exit");
    ck_assert_str_eq(member_text(hold, "outcome"), "broken");
    ck_assert_str_eq(member_text(hold, "broken_from"), "exit");
    ck_assert_str_eq(member_text(hold, "broken_by"), member_text(hold, "user"));
    ck_assert_int_eq(member_number(hold, "exit"), 75);
    ck_assert_uint_eq(json_array_size(history_of(fleet.host_b, NULL)), 1);
}
END_TEST

/* It is found by the other host, or broken first. */
START_TEST(hold_of_a_host_that_died_is_there) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS("--lease", "2s"));
    struct grant grant = grant_ask(fleet.a, "LOCK x note=nightly");
    WAIT_UNTIL(strstr(reply_fetch(fleet.host_b, "SHOW x"), "nightly"));
    host_signal(fleet.host_a, SIGKILL);
    if (_i)
        output_of(ctl_run(fleet.host_b, "break", "--now", "x"), 0);
    json_t *hold = last_hold_with(fleet.host_b, "x", "outcome");
    ck_assert_str_eq(member_text(hold, "outcome"), _i ? "broken" : "unreachable");
    ck_assert_str_eq(member_text(hold, "host"), fleet.host_a->name);
    ck_assert_str_eq(member_text(hold, "note"), "nightly");
    ck_assert_int_eq(member_number(hold, "token"), grant.token);
}
END_TEST

START_TEST(job_stays_a_job_through_a_restart_and_an_upgrade) {
    struct fleet fleet = fleet_start();
    const char *gate = scratch_path("gate");
    struct child *job = ctl_start(fleet.host_a, "run", "x", "-c",
                                  text("echo started; until [ -e %s ]; do sleep 0.01; done; exit 7", gate));
    output_await(job, "started");
    host_signal(fleet.host_a, SIGKILL);
    host_boot(fleet.host_a);
    WAIT_UNTIL(line_integer(host_status(fleet.host_a), "connections") > 1);
    output_of(ctl_run(fleet.host_a, "upgrade"), 0);
    file_write(gate, "");
    ck_assert_int_eq(member_number(last_hold_with(fleet.host_b, "x", "exit"), "exit"), 7);
    ck_assert_uint_eq(json_array_size(history_of(fleet.host_b, NULL)), 1);
}
END_TEST

/* Runs the daemon's script, since a daemon cannot be made to tell of the past. The run is reported twice:
 * first as by another host, which does not know that it was a job. */
static void nightly_run_add(struct redis *redis, int nights_ago) {
    const char *source =
        text("%s%s", file_read("daemon/redis/lua/hash.lua"), file_read("daemon/redis/lua/history.lua"));
    const char *ended = text("%lld", 1000LL * (time(NULL) - nights_ago * 86400LL));
    for (int job = 0; job <= 1; job++)
        redis_do(redis, "EVAL %s 1 " HISTORY_KEY " 200 2592000000 %s nightly %d %s %d 1 %s exit=0", source,
                 ended, nights_ago, ended, job, text("started_ms=%s held_ms=0", ended));
}

/* One busy name against a job's only run; and a flood of names, each a job too, against its last three. */
START_TEST(flood_keeps_within_the_size_and_spares_a_nightly_job) {
    struct fleet fleet = fleet_start("--history-size", "200");
    int runs = _i ? 3 : 1;
    for (int night = runs; night > 0; night--)
        nightly_run_add(fleet.redis, night);
    flood(fleet.host_a, "busy", _i, 1500);
    size_t count = json_array_size(history_of(fleet.host_a, NULL));
    ck_assert(count > 150 && count <= 200);
    ck_assert_int_le(redis_number(fleet.redis, "HLEN " HISTORY_KEY), 2 * 200 + 1);
    ck_assert_uint_eq(json_array_size(history_of(fleet.host_a, "nightly")), runs);
}
END_TEST

START_TEST(old_holds_leave_redis) {
    struct fleet fleet = fleet_start("--history-age", "2s");
    flood(fleet.host_a, "old", 1, 300);
    WAIT_UNTIL(redis_number(fleet.redis, "EXISTS " HISTORY_KEY) == 0);
    ck_assert_uint_eq(json_array_size(history_of(fleet.host_a, NULL)), 0);
}
END_TEST

/* Its key has the wrong type, or Redis refuses access to it. */
START_TEST(history_that_cannot_be_written_costs_no_lock_and_follows_later) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS("--history-log=yes"));
    struct grant grant = grant_ask(fleet.a, "LOCK held");
    redis_do(fleet.redis,
             _i ? "ACL SETUSER default resetkeys ~*:state ~*:marker" : "SET " HISTORY_KEY " in-the-way");
    output_of(ctl_run(fleet.host_a, "run", "x", "true"), 0);
    WAIT_UNTIL(strstr(host_log(fleet.host_a), "cannot write the history"));
    assert_contains(host_log(fleet.host_a), "history: name=x mode=exclusive");
    assert_contains(host_log(fleet.host_a), " outcome=released exit=0\n");
    output_of(ctl_run(fleet.host_a, "run", "-n", "x", "true"), 0);
    outcome_expect(ctl_run(fleet.host_a, "history"), 69, _i ? "ACL" : "WRONGTYPE");
    grant_expect_kept(fleet.a, "held", grant);
    redis_do(fleet.redis, _i ? "ACL SETUSER default allkeys" : "DEL " HISTORY_KEY);
    WAIT_UNTIL(json_array_size(history_of(fleet.host_b, "x")) == 2);
}
END_TEST

START_TEST(unwritten_holds_are_bounded_and_counted_and_logged_at_a_stop) {
    struct fleet fleet = fleet_start("--history-size", "2");
    redis_do(fleet.redis, "SET " HISTORY_KEY " in-the-way");
    for (int i = 0; i < 5; i++)
        output_of(ctl_run(fleet.host_a, "run", "x", "true"), 0);
    assert_contains(output_of(ctl_run(fleet.host_a, "metrics"), 0), "\nlockd_history_dropped_total 3\n");
    WAIT_UNTIL(strstr(host_log(fleet.host_a), "cannot write the history"));
    host_stop(fleet.host_a);
    assert_contains(host_log(fleet.host_a), "the history lacks 2 holds");
}
END_TEST

START_TEST(size_of_zero_writes_nothing) {
    struct fleet fleet = fleet_start("--history-size", "0");
    output_of(ctl_run(fleet.host_a, "run", "x", "true"), 0);
    ck_assert_uint_eq(json_array_size(history_of(fleet.host_a, NULL)), 0);
}
END_TEST

START_TEST(users_text_stays_text) {
    static const char *const names[] = {"a b",           "a",     "a*", "-[a]\\", "\033[2J\n\t%20", "wait=1",
                                        "née outcome=x", "totals"};
    enum { NAMES = sizeof names / sizeof *names };
    const char *note = "x exit=1\tbroken_by=me\n\033[0m";
    struct host *host = _i ? host_start_with(words_join(cluster_start()->flags, WORDS("--history-log=yes")))
                           : host_start(fleet_redis()->url, "--history-log=yes");
    for (size_t i = 0; i < NAMES; i++)
        output_of(ctl_run(host, "run", "--note", note, "--", names[i], "true"), 0);
    WAIT_UNTIL(json_array_size(history_of(host, NULL)) == NAMES);
    for (size_t i = 0; i < NAMES; i++) {
        json_t *holds = history_of(host, names[i]), *hold = json_array_get(holds, 0);
        ck_assert_uint_eq(json_array_size(holds), 1);
        ck_assert_str_eq(member_text(hold, "name"), names[i]);
        ck_assert_str_eq(member_text(hold, "note"), note);
        ck_assert_int_eq(member_number(hold, "exit"), 0);
    }
    const char *table = output_of(ctl_run(host, "history"), 0);
    ck_assert_int_eq(text_count(table, "\n"), NAMES + 1);
    ck_assert(!strchr(table, '\033') && !strchr(host_log(host), '\033'));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("past_holds");
    TCase *tests = tcase_create("past_holds");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, every_job_is_there_with_its_exit_status_from_any_host);
    tcase_add_test(tests, long_holds_and_losses_are_there_and_short_holds_write_nothing);
    tcase_add_test(tests, broken_job_is_one_entry_that_says_who_broke_it);
    tcase_add_loop_test(tests, hold_of_a_host_that_died_is_there, 0, 2);
    tcase_add_test(tests, job_stays_a_job_through_a_restart_and_an_upgrade);
    tcase_add_loop_test(tests, flood_keeps_within_the_size_and_spares_a_nightly_job, 0, 2);
    tcase_add_test(tests, old_holds_leave_redis);
    tcase_add_loop_test(tests, history_that_cannot_be_written_costs_no_lock_and_follows_later, 0, 2);
    tcase_add_test(tests, unwritten_holds_are_bounded_and_counted_and_logged_at_a_stop);
    tcase_add_test(tests, size_of_zero_writes_nothing);
    tcase_add_loop_test(tests, users_text_stays_text, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
