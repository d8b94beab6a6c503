/* `lockctl run` as a caller sees it: options, exit codes, signals and the job's surroundings. */
#include "tests/e2e/job.h"

#include <check.h>
#include <stdlib.h>
#include <unistd.h>

#define run(host, ...) ctl_run(host, "run", __VA_ARGS__)

START_TEST(job_sees_its_lock_and_gives_its_status) {
    struct fleet fleet = fleet_start();
    int64_t before = grant_ask(fleet.b, "LOCK a%20%25b").token;
    talk_ask(fleet.b, "UNLOCK a%20%25b", "OK");
    struct outcome outcome =
        run(fleet.host_a, "a %b", "--", "sh", "-c", "echo $LOCKD_TOKEN $LOCKD_NAME; exit 7");
    outcome_expect(outcome, 7, "");
    char *name;
    ck_assert_int_gt(strtoll(outcome.out, &name, 10), before);
    ck_assert_str_eq(name, " a %b\n");
    talk_ask(fleet.b, "TRY a%20%25b", "OK");

    outcome_expect(run(fleet.host_a, "x", "-c", "kill -9 $$"), 128 + SIGKILL, "");
    outcome_expect(run(fleet.host_a, "x", "/no/such/program"), 127, "/no/such/program");
    outcome_expect(run(fleet.host_a, "x", scratch_folder("folder")), 126, "Permission denied");
    ck_assert_str_eq(run(fleet.host_a, "-x", "-e", "-o", "-F", "x", "echo", "-n", "--help").out, "--help");
    outcome_expect(run(fleet.host_a, "--verbose", "x", "true"), 0, "with token");
}
END_TEST

START_TEST(job_inherits_what_lockctl_was_given_and_one_socket) {
    static const char show[] = "ls /proc/self/fd | grep -vx 10; grep -E 'Sig(Blk|Ign)' /proc/self/status";
    struct fleet fleet = fleet_start();
    const char *const *wrapper = WORDS("env", "--ignore-signal=HUP,CHLD", "--block-signal=USR2");
    const char *const *lockctl = WORDS(program_path("lockctl"), "--socket", fleet.host_a->socket, "run", "x");
    const char *const *jobs[] = {WORDS("sh", "-c", show),
                                 WORDS("grep", "-E", "Sig(Blk|Ign)", "/proc/self/status")};
    for (int i = 0; i < 2; i++) {
        struct outcome plain = child_finish(child_spawn(words_join(wrapper, jobs[i]), NULL));
        struct outcome locked =
            child_finish(child_spawn(words_join(words_join(wrapper, lockctl), jobs[i]), NULL));
        outcome_expect(locked, 0, "");
        ck_assert_str_eq(locked.out, plain.out);
    }
}
END_TEST

START_TEST(busy_is_silent_and_only_its_code_can_be_changed) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK x", "OK");
    outcome_expect(run(fleet.host_a, "-n", "x", "true"), 1, "");
    outcome_expect(run(fleet.host_a, "x", "--nb", "--", "true"), 1, "");
    outcome_expect(run(fleet.host_a, "-w", "0", "-E", "0", "x", "false"), 0, "");
    usec start = rig_now();
    outcome_expect(run(fleet.host_a, "--timeout=0.2", "--conflict-exit-code=9", "x", "true"), 9, "");
    ck_assert_int_ge(rig_now() - start, 200 * MSEC);

    relay_refuse(fleet.relay);
    WAIT_UNTIL(!host_ready(fleet.host_a));
    outcome_expect(run(fleet.host_a, "-w", "0.1", "-E", "0", "y", "true"), 69, "lockctl: ");
    outcome_expect(run(fleet.host_a, "--socket", scratch_path("none"), "-E", "0", "y", "true"), 69,
                   "cannot reach");
}
END_TEST

START_TEST(socket_that_is_closed_to_the_user_is_denied) {
    struct fleet fleet = fleet_start();
    outcome_expect(child_run("chmod", "0", fleet.host_a->socket), 0, "");
    const char *const *command =
        WORDS(program_path("lockctl"), "run", "--socket", fleet.host_a->socket, "x", "true");
    if (geteuid() == 0)
        command =
            words_join(WORDS("setpriv", "--bounding-set=-dac_override", "--inh-caps=-dac_override"), command);
    outcome_expect(child_finish(child_spawn(command, NULL)), 77, "socket's group");
}
END_TEST

START_TEST(bad_usage_names_the_cause_and_runs_nothing) {
    const char *const *const lines[] = {
        WORDS("which subcommand"),
        WORDS("unknown subcommand 'a%1B'", "a\033"),
        WORDS("which lock", "run"),
        WORDS("which command", "run", "x"),
        WORDS("which command", "run", "x", "--"),
        WORDS("name is empty", "run", "", "echo"),
        WORDS("name is empty", "run", "--and", "", "x", "echo"),
        WORDS("unknown option -u", "run", "-u", "x", "echo"),
        WORDS("unknown option --what", "run", "--what", "x", "echo"),
        WORDS("-w needs a value", "run", "-w"),
        WORDS("not '-1'", "run", "-w", "-1", "x", "echo"),
        WORDS("not 'nan'", "run", "--min-hold", "nan", "x", "echo"),
        WORDS("above 0", "run", "--max-hold", "0", "x", "echo"),
        WORDS("0 to 255", "run", "-E", "256", "x", "echo"),
        WORDS("--limit needs", "run", "--limit", "0", "x", "echo"),
        WORDS("do not go together", "run", "-s", "--limit", "2", "x", "echo"),
        WORDS("needs --min-hold", "run", "--free-on-failure", "x", "echo"),
        WORDS("one argument", "run", "x", "-c", "echo", "more"),
        WORDS("1024", "run", text("%01025d", 0), "echo"),
        WORDS("UTF-8", "run", "\xff", "echo"),
    };
    struct fleet fleet = fleet_start();
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++) {
        struct outcome outcome = child_finish(ctl_spawn(fleet.host_a, lines[i] + 1));
        outcome_expect(outcome, 64, lines[i][0]);
        ck_assert_str_eq(outcome.out, "");
    }
    ck_assert(strstr(ctl_run(fleet.host_a, "--help").out, "  run "));
    ck_assert(strstr(run(fleet.host_a, "-h").out, "--min-hold"));
    ck_assert_str_eq(ctl_run(fleet.host_a, "--version").out, "lockctl " LOCKD_VERSION "\n");
}
END_TEST

START_TEST(options_choose_the_kind_of_lock) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK read mode=shared", "OK");
    outcome_expect(run(fleet.host_a, "-sn", "read", "true"), 0, "");
    outcome_expect(run(fleet.host_a, "-sxn", "read", "true"), 1, "");

    talk_ask(fleet.b, "LOCK pool limit=2 owner=1", "OK");
    outcome_expect(run(fleet.host_a, "-n", "--limit", "2", "pool", "true"), 0, "");
    outcome_expect(run(fleet.host_a, "-n", "--limit", "3", "pool", "true"), 64, "limit");
    talk_ask(fleet.b, "LOCK pool limit=2 owner=2", "OK");
    outcome_expect(run(fleet.host_a, "-n", "--limit", "2", "pool", "true"), 1, "");

    outcome_expect(run(fleet.host_a, "-n", "--and", "read", "x", "true"), 1, "");
    struct outcome both = run(fleet.host_a, "--and", "y", "--and", "z", "x", "-c", "echo $LOCKD_TOKENS");
    ck_assert_int_eq(text_count(both.out, ","), 2);
    talk_ask(fleet.b, "TRY x and=y and=z", "OK");
}
END_TEST

START_TEST(operators_see_the_programs_name_but_not_its_arguments) {
    struct fleet fleet = fleet_start();
    const char *lockctl = program_path("lockctl");
    const char *shown =
        run(fleet.host_a, "x", "/usr/bin/env", "KEY=secret", lockctl, "show", "--json", "x").out;
    ck_assert(strstr(shown, "\"env\"") && !strstr(shown, "secret"));
    ck_assert(strstr(run(fleet.host_a, "--note", "why", "x", lockctl, "show", "--json", "x").out, "\"why\""));
}
END_TEST

static const struct {
    int number;
    const char *name;
} signals[] = {{SIGHUP, "HUP"}, {SIGINT, "INT"}, {SIGQUIT, "QUIT"}, {SIGTERM, "TERM"}};

START_TEST(signal_is_passed_on_and_the_lock_kept_until_the_job_ends) {
    struct fleet fleet = fleet_start();
    const char *gate = scratch_path("gate");
    const char *script =
        text("trap 'echo heard' %s; echo ready; until [ -e %s ]; do sleep 0.01; done; exit 3",
             signals[_i].name, gate);
    struct child *job = ctl_start(fleet.host_a, "run", "x", "sh", "-c", script);
    output_await(job, "ready");
    child_signal(job, signals[_i].number);
    output_await(job, "heard");
    talk_ask(fleet.b, "TRY x", "BUSY");
    file_write(gate, "");
    outcome_expect(child_finish(job), 3, "");
    ck_assert_str_eq(child_out(job), "ready\nheard\n");
    talk_ask(fleet.b, "TRY x", "OK");
}
END_TEST

START_TEST(signal_ends_a_wait_and_the_job_never_starts) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK x", "OK");
    struct child *job = ctl_start(fleet.host_a, "run", "x", "echo", "ran");
    waiter_await(fleet.host_a, "x");
    child_signal(job, SIGTERM);
    outcome_expect(child_finish(job), 128 + SIGTERM, "");
    talk_ask(fleet.b, "UNLOCK x", "OK");
    talk_ask(fleet.b, "LOCK x", "OK");
    ck_assert_str_eq(child_out(job), "");
}
END_TEST

START_TEST(job_does_not_start_on_a_grant_that_was_lost_unread) {
    struct fleet fleet = fleet_start("--lease", "1s");
    talk_ask(fleet.b, "LOCK x", "OK");
    struct child *job = ctl_start(fleet.host_a, "run", "x", "echo", "ran");
    waiter_await(fleet.host_a, "x");
    child_signal(job, SIGSTOP);
    talk_ask(fleet.b, "UNLOCK x", "OK");
    WAIT_UNTIL(strstr(ctl_run(fleet.host_a, "list", "--local").out, "lockctl"));
    host_signal(fleet.host_a, SIGSTOP);
    talk_ask(fleet.b, "LOCK x", "OK");
    child_signal(job, SIGCONT);
    outcome_expect(child_finish(job), 75, "lost");
    ck_assert_str_eq(child_out(job), "");
}
END_TEST

START_TEST(background_child_of_a_finished_job_lives_on_without_the_lock) {
    struct fleet fleet = fleet_start();
    struct outcome outcome = run(fleet.host_a, "x", "-c", "sleep 60 & echo $!");
    outcome_expect(outcome, 0, "");
    talk_ask(fleet.b, "TRY x", "OK");
    ck_assert(process_alive((pid_t)strtol(outcome.out, NULL, 10)));
}
END_TEST

START_TEST(job_that_asks_for_its_own_lock_is_refused_at_once) {
    struct fleet fleet = fleet_start();
    const char *lockctl = program_path("lockctl");
    outcome_expect(run(fleet.host_a, "x", lockctl, "run", "x", "true"), 64, "already held");
    outcome_expect(run(fleet.host_a, "x", lockctl, "run", "y", lockctl, "run", "--and", "x", "z", "true"), 64,
                   "already held");
    outcome_expect(run(fleet.host_a, "x", lockctl, "run", "y", "true"), 0, "");
    outcome_expect(run(fleet.host_a, "-s", "x", lockctl, "run", "-s", "x", "true"), 0, "");

    /* One that has outlived the run may wait like anyone else. */
    const char *gate = scratch_path("gate"), *proof = scratch_path("proof");
    run(fleet.host_a, "x", "-c",
        text("(until [ -e %s ]; do sleep 0.01; done; %s run x touch %s) &", gate, lockctl, proof));
    talk_ask(fleet.b, "LOCK x", "OK");
    file_write(gate, "");
    waiter_await(fleet.host_a, "x");
    talk_ask(fleet.b, "UNLOCK x", "OK");
    WAIT_UNTIL(file_exists(proof));
}
END_TEST

START_TEST(min_hold_runs_a_short_job_once_for_the_fleet) {
    struct fleet fleet = fleet_start();
    outcome_expect(run(fleet.host_a, "-n", "--min-hold", "1m", "--free-on-failure", "x", "true"), 0, "");
    outcome_expect(run(fleet.host_b, "-n", "--min-hold", "1m", "x", "true"), 1, "");
    outcome_expect(run(fleet.host_a, "-n", "--min-hold", "1m", "y", "-c", "exit 5"), 5, "");
    outcome_expect(run(fleet.host_b, "-n", "y", "true"), 1, "");
    outcome_expect(run(fleet.host_a, "-n", "--min-hold", "1m", "--free-on-failure", "z", "-c", "exit 5"), 5,
                   "");
    outcome_expect(run(fleet.host_b, "-n", "z", "true"), 0, "");
}
END_TEST

START_TEST(nonblock_waits_out_grace_but_not_a_holder) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS("--lease", "3s"));
    talk_ask(fleet.b, "LOCK held", "OK");
    host_signal(host_start(fleet.redis->url, "--lease", "3s"), SIGKILL); /* a host to wait for */
    redis_do(fleet.redis, "FLUSHALL");
    WAIT_UNTIL(line_integer(host_status(fleet.host_a), "grace_ms") > 0);
    struct child *held = ctl_start(fleet.host_a, "run", "-n", "held", "true");
    outcome_expect(run(fleet.host_a, "-n", "free", "true"), 0, "");
    outcome_expect(child_finish(held), 1, "");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("run");
    TCase *tests = tcase_create("run");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, job_sees_its_lock_and_gives_its_status);
    tcase_add_test(tests, job_inherits_what_lockctl_was_given_and_one_socket);
    tcase_add_test(tests, busy_is_silent_and_only_its_code_can_be_changed);
    tcase_add_test(tests, socket_that_is_closed_to_the_user_is_denied);
    tcase_add_test(tests, bad_usage_names_the_cause_and_runs_nothing);
    tcase_add_test(tests, operators_see_the_programs_name_but_not_its_arguments);
    tcase_add_test(tests, options_choose_the_kind_of_lock);
    tcase_add_loop_test(tests, signal_is_passed_on_and_the_lock_kept_until_the_job_ends, 0, 4);
    tcase_add_test(tests, signal_ends_a_wait_and_the_job_never_starts);
    tcase_add_test(tests, job_does_not_start_on_a_grant_that_was_lost_unread);
    tcase_add_test(tests, background_child_of_a_finished_job_lives_on_without_the_lock);
    tcase_add_test(tests, job_that_asks_for_its_own_lock_is_refused_at_once);
    tcase_add_test(tests, min_hold_runs_a_short_job_once_for_the_fleet);
    tcase_add_test(tests, nonblock_waits_out_grace_but_not_a_holder);
    suite_add_tcase(suite, tests);
    return suite;
}
