/* `lockctl deadlocks` finds the cycles that there are, no others, and a break that ends them. */
#include "tests/e2e/job.h"
#include "tests/e2e/reports.h"

#include <stdlib.h>
#include <string.h>

static void await_waiters(struct host *host, int count) {
    WAIT_UNTIL(line_integer(host_status(host), "waiters") == count);
}

static json_t *await_deadlocks(struct host *host, size_t count) {
    struct outcome outcome;
    WAIT_UNTIL((outcome = ctl_run(host, "deadlocks", "--json"),
                outcome.status == 1 && json_array_size(json_of(outcome, 1)) == count));
    return json_of(outcome, 1);
}

static void expect_none(struct host *host) {
    ck_assert_str_eq(output_of(ctl_run(host, "deadlocks"), 0), "No deadlock.\n");
}

static size_t count_of(const json_t *deadlock, const char *key) {
    return json_array_size(json_object_get(deadlock, key));
}

static const char *const *shell_env(const struct host *host) {
    return words_join(WORDS(text("LOCKD_SOCKET=%s", host->socket),
                            text("PATH=%s:%s", getenv("LOCKD_BIN_DIR"), getenv("PATH"))),
                      NULL);
}

/* As an operator would paste them. */
static void breaks_run(const struct host *host, const json_t *deadlock) {
    for (size_t i = 0; i < count_of(deadlock, "breaks"); i++) {
        const char *command = json_string_value(json_array_get(json_object_get(deadlock, "breaks"), i));
        output_of(child_finish(child_spawn(WORDS("bash", "-c", command),
                                           &(struct child_options){.env = shell_env(host)})),
                  0);
    }
}

START_TEST(cycle_across_hosts_is_shown_everywhere_and_its_break_ends_it) {
    static const char *const names[] = {"y", "-it's%20$(x)", "%1B[2J%0A\\'"};
    const char *name = names[_i];
    struct fleet fleet = fleet_start();
    struct talk *bystander = talk_open(fleet.host_a->socket);
    talk_ask(bystander, "LOCK z", "OK");
    struct grant older = grant_ask(fleet.a, "LOCK x note=first");
    rig_sleep(20 * MSEC); /* more than two hosts' estimates of the clock differ by */
    talk_ask(fleet.b, text("LOCK %s", name), "OK");
    talk_send(fleet.a, "LOCK %s", name);
    talk_send(bystander, "LOCK x");
    await_waiters(fleet.host_a, 2);
    expect_none(fleet.host_b);

    talk_send(fleet.b, "@1 LOCK x");
    relay_delay(fleet.relay, 30 * MSEC); /* a late answer must not make its hold seem the younger */
    json_t *deadlock = json_array_get(await_deadlocks(fleet.host_b, 1), 0);
    relay_delay(fleet.relay, 0);
    ck_assert(count_of(deadlock, "holders") == 2 && count_of(deadlock, "waiters") == 2);
    json_t *holder = element_with(json_object_get(deadlock, "holders"), "name", "x");
    ck_assert_str_eq(member_text(holder, "host"), fleet.host_a->name);
    ck_assert_str_eq(member_text(holder, "note"), "first");
    ck_assert_int_eq(member_number(holder, "token"), older.token);
    const char *report = output_of(ctl_run(fleet.host_a, "deadlocks"), 1);
    assert_contains(report, "\nTo end it: lockctl break --token ");
    ck_assert(text_count(report, "\n") == 7 && !strchr(report, '\033'));
    assert_contains(output_of(ctl_run(fleet.host_a, "doctor"), 1), "problem  deadlocks");
    assert_contains(output_of(ctl_run(fleet.host_a, "top"), 0), "DEADLOCKS: 1");
    talk_expect_silence(fleet.b, 0);

    breaks_run(fleet.host_a, deadlock);
    talk_expect(fleet.b, "* LOST reason=broken");
    expect_none(fleet.host_a);
    talk_ask(fleet.b, text("UNLOCK %s", name), "ERR lost");
    talk_expect(fleet.a, "OK");
}
END_TEST

START_TEST(semaphore_is_part_of_a_deadlock_only_if_all_its_holders_are_stuck) {
    struct fleet fleet = fleet_start();
    struct talk *other = talk_open(fleet.host_a->socket);
    talk_ask(fleet.b, "LOCK x", "OK");
    talk_ask(fleet.a, "LOCK pool limit=2", "OK");
    talk_ask(other, "LOCK pool limit=2", "OK");
    fleet_enqueue(&fleet, fleet.b, "pool", "limit=2");
    fleet_enqueue(&fleet, fleet.a, "x", "");
    talk_send(talk_open(fleet.host_a->socket), "LOCK pool"); /* a writer that comes later changes nothing */
    await_waiters(fleet.host_a, 2);
    expect_none(fleet.host_a);
    talk_send(other, "LOCK x");
    json_t *deadlock = json_array_get(await_deadlocks(fleet.host_a, 1), 0);
    ck_assert(count_of(deadlock, "holders") == 3 && count_of(deadlock, "breaks") == 1);
}
END_TEST

/* There is room for the second sharer, but it waits for a writer that holds nothing, and that writer for the
 * first sharer. The writer is on either host. */
START_TEST(reader_or_semaphore_waiter_behind_a_writer_closes_a_cycle) {
    const char *sharing = _i ? "LOCK data limit=2" : "LOCK data mode=shared";
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, sharing, "OK");
    rig_sleep(20 * MSEC); /* so that x is clearly the younger hold */
    talk_ask(fleet.b, "LOCK x", "OK");
    fleet_enqueue(&fleet, talk_open((_i == 2 ? fleet.host_a : fleet.host_b)->socket), "data", "");
    fleet_enqueue(&fleet, fleet.a, "x", "");
    expect_none(fleet.host_a);
    talk_send(fleet.b, "%s", sharing);
    breaks_run(fleet.host_a, json_array_get(await_deadlocks(fleet.host_a, 1), 0));
    talk_expect(fleet.b, "* LOST x");
}
END_TEST

START_TEST(tasks_of_one_connection_are_told_apart) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x owner=1", "OK");
    talk_ask(fleet.b, "LOCK y", "OK");
    fleet_enqueue(&fleet, fleet.b, "x", "");
    talk_send(fleet.a, "@1 LOCK y owner=2");
    await_waiters(fleet.host_a, 1);
    expect_none(fleet.host_a);
    talk_send(fleet.a, "@2 LOCK y owner=3 task=1");
    await_deadlocks(fleet.host_a, 1);
    output_of(ctl_run(fleet.host_a, "upgrade"), 0);
    await_deadlocks(fleet.host_b, 1);
}
END_TEST

START_TEST(nested_runs_deadlock_and_siblings_do_not) {
    struct fleet fleet = fleet_start();
    const char *gate = scratch_path("gate"),
               *wait = text("echo in; until [ -e %s ]; do sleep 0.01; done", gate);
    struct child *first = child_spawn(
        WORDS(
            program_path("lockctl"), "run", "x", "-c",
            text("lockctl run s -c '%s' & lockctl run s -c '%s'; wait; lockctl run middle lockctl run y true",
                 wait, wait)),
        &(struct child_options){.env = shell_env(fleet.host_a)});
    output_await(first, "in");
    struct child *second =
        child_spawn(WORDS(program_path("lockctl"), "run", "y", "-c", "echo in; lockctl run x true"),
                    &(struct child_options){.env = shell_env(fleet.host_b)});
    output_await(second, "in");
    await_waiters(fleet.host_a, 1);
    await_waiters(fleet.host_b, 1);
    expect_none(fleet.host_a);
    file_write(gate, "");
    breaks_run(fleet.host_a, json_array_get(await_deadlocks(fleet.host_a, 1), 0));
    ck_assert_int_eq(child_wait(first) + child_wait(second), 75);
}
END_TEST

/* Host A answers at once. By the time that host B does, A's wait has ended and B's has begun. */
START_TEST(waits_that_never_stood_together_are_no_deadlock) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x", "OK");
    talk_ask(fleet.b, "LOCK y", "OK");
    struct talk *other = talk_open(fleet.host_b->socket), *asker = talk_open(fleet.host_b->socket);
    fleet_enqueue(&fleet, other, "x", "");
    talk_send(talk_open(fleet.host_b->socket), "LOCK y");
    talk_send(fleet.a, "@1 LOCK y");
    await_waiters(fleet.host_a, 1);
    await_waiters(fleet.host_b, 2);
    relay_hold_from(fleet.relay, "!round=", RELAY_REQUESTS);
    talk_send(asker, "DEADLOCKS");
    WAIT_UNTIL(relay_matches(fleet.relay));
    talk_ask(fleet.a, "CANCEL 1", "@1 ERR cancelled");
    talk_send(fleet.b, "@1 LOCK x");
    talk_ask(fleet.b, "PING", "OK");
    relay_heal(fleet.relay);
    talk_expect(asker, "OK deadlocks=0");
}
END_TEST

START_TEST(doctor_cuts_a_long_name_between_characters) {
    struct fleet fleet = fleet_start();
    const char *name = "x";
    for (int i = 0; i < 200; i++)
        name = text("%sé", name);
    talk_ask(fleet.a, text("LOCK %s owner=1", name), "OK");
    talk_send(fleet.a, "LOCK %s owner=2 task=1", name);
    await_deadlocks(fleet.host_a, 1);
    assert_contains(output_of(ctl_run(fleet.host_a, "doctor", "--json"), 1), "\\u00E9\",");
}
END_TEST

START_TEST(daemon_that_is_not_heard_is_no_all_clear) {
    struct fleet fleet = fleet_start();
    host_signal(fleet.host_b, SIGSTOP);
    outcome_expect(ctl_run(fleet.host_a, "deadlocks"), 69, "1 did not answer in time");
    host_signal(fleet.host_b, SIGCONT);
}
END_TEST

START_TEST(cycle_is_found_on_a_cluster) {
    const char *const *flags = cluster_start()->flags;
    struct host *hosts[] = {host_start_with(flags), host_start_with(flags)};
    struct talk *a = talk_open(hosts[0]->socket), *b = talk_open(hosts[1]->socket);
    talk_ask(a, "LOCK x", "OK");
    talk_ask(b, "LOCK y", "OK");
    talk_send(a, "LOCK y");
    talk_send(b, "LOCK x");
    await_deadlocks(hosts[0], 1);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("deadlock");
    TCase *tests = tcase_create("deadlock");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_loop_test(tests, cycle_across_hosts_is_shown_everywhere_and_its_break_ends_it, 0, 3);
    tcase_add_test(tests, semaphore_is_part_of_a_deadlock_only_if_all_its_holders_are_stuck);
    tcase_add_loop_test(tests, reader_or_semaphore_waiter_behind_a_writer_closes_a_cycle, 0, 3);
    tcase_add_test(tests, tasks_of_one_connection_are_told_apart);
    tcase_add_test(tests, nested_runs_deadlock_and_siblings_do_not);
    tcase_add_test(tests, waits_that_never_stood_together_are_no_deadlock);
    tcase_add_test(tests, doctor_cuts_a_long_name_between_characters);
    tcase_add_test(tests, daemon_that_is_not_heard_is_no_all_clear);
    tcase_add_test(tests, cycle_is_found_on_a_cluster);
    suite_add_tcase(suite, tests);
    return suite;
}
