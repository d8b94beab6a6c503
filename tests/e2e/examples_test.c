/* The programs in client/examples. One whose runtime is not installed is left out, with a note. */
#include "tests/e2e/job.h"

#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum language { C, SHELL, PYTHON, JAVA, LANGUAGES };

static struct child *example_start(const struct host *host, const char *const *argv) {
    const char *const *env = WORDS(text("LOCKD_SOCKET=%s", host->socket), "PYTHONDONTWRITEBYTECODE=1",
                                   text("PATH=%s:%s", getenv("LOCKD_BIN_DIR"), getenv("PATH")));
    return child_spawn(argv, &(struct child_options){.env = env});
}

static struct child *worker_start(enum language language, const struct host *host, const char *steps) {
    const char *const *commands[] = {
        [C] = WORDS(program_path("examples/worker")),
        [SHELL] = WORDS("client/examples/worker.sh"),
        [PYTHON] = WORDS("python3", "client/examples/worker.py"),
        [JAVA] = WORDS("java", "-XX:TieredStopAtLevel=1", "-XX:-UsePerfData", "-cp",
                       "build/lockd.jar:build/java/programs.jar", "Worker"),
    };
    return example_start(host, words_join(commands[language], WORDS("wait=a b+", steps)));
}

#define WORKER_LOCK "wait%3Da%20b+"

START_TEST(worker_waits_its_turn_and_finishes) {
    struct fleet fleet = fleet_start();
    int64_t before = grant_ask(fleet.b, "LOCK " WORKER_LOCK).token;
    struct child *worker = worker_start(_i, fleet.host_a, "2");
    waiter_await(fleet.host_a, WORKER_LOCK);
    talk_ask(fleet.b, "UNLOCK " WORKER_LOCK, "OK");
    ck_assert_int_eq(child_finish(worker).status, 0);
    char *rest;
    ck_assert_int_gt(strtoll(child_out(worker) + strlen("working with token "), &rest, 10), before);
    ck_assert_str_eq(rest, "\ndone\n");
    talk_ask(fleet.b, "TRY " WORKER_LOCK, "OK");
}
END_TEST

START_TEST(worker_stops_when_told_of_a_loss) {
    struct fleet fleet = fleet_start();
    struct child *worker = worker_start(_i, fleet.host_a, "1000");
    output_await(worker, "working");
    talk_send(fleet.b, "BREAK %s", WORKER_LOCK);
    outcome_expect(child_finish(worker), 75, "lost");
}
END_TEST

START_TEST(worker_stops_before_its_deadline_if_the_daemon_hangs) {
    struct fleet fleet = fleet_start("--lease", "3s");
    struct child *worker = worker_start(_i, fleet.host_a, "1000");
    output_await(worker, "working");
    host_signal(fleet.host_a, SIGSTOP);
    talk_ask(fleet.b, "LOCK " WORKER_LOCK, "OK");
    ck_assert(strstr(child_err(worker), "lost"));
    ck_assert_int_eq(child_finish(worker).status, 75);
}
END_TEST

START_TEST(database_refuses_the_write_of_a_holder_that_was_frozen) {
    struct fleet fleet = fleet_start("--lease", "2s");
    const char *const *deposit = WORDS("python3", "client/examples/fenced_write.py", scratch_path("db"), "a");
    struct child *frozen = example_start(fleet.host_a, words_join(deposit, WORDS("1")));
    output_await(frozen, "read 0 ");
    child_signal(frozen, SIGSTOP);
    host_signal(fleet.host_a, SIGKILL);
    outcome_expect(child_finish(example_start(fleet.host_b, words_join(deposit, WORDS("10")))), 0, "");
    child_signal(frozen, SIGCONT);
    outcome_expect(child_finish(frozen), 75, "refused");
    output_await(example_start(fleet.host_b, words_join(deposit, WORDS("0"))), "read 10 ");
}
END_TEST

START_TEST(one_leader_follows_another) {
    struct fleet fleet = fleet_start();
    const char *const *candidate =
        WORDS("client/examples/leader.sh", "x", "sh", "-c", "echo leading; exec sleep 60");
    struct child *first = example_start(fleet.host_a, candidate);
    output_await(first, "leading\n");
    struct child *second = example_start(fleet.host_b, candidate);
    waiter_await(fleet.host_b, "x");
    ck_assert_str_eq(child_out(second), "");
    talk_send(fleet.b, "BREAK x");
    output_await(second, "leading\n");
    child_signal(second, SIGTERM);
    ck_assert_int_eq(child_finish(second).status, 0);
    output_await(first, "leading\nleading\n");
}
END_TEST

static bool runtime_found(const char *program) {
    char *folders = strdup(getenv("PATH")), *rest = folders, path[4096];
    bool found = false;
    for (const char *folder; !found && (folder = strsep(&rest, ":"));) {
        snprintf(path, sizeof path, "%s/%s", folder, program);
        found = access(path, X_OK) == 0;
    }
    free(folders);
    if (!found)
        printf("%s is not installed, so its examples are left out\n", program);
    return found;
}

Suite *test_suite(void) {
    Suite *suite = suite_create("examples");
    TCase *tests = tcase_create("examples");
    bool usable[LANGUAGES] = {true, true, runtime_found("python3"), runtime_found("javac")};
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    for (int language = 0; language < LANGUAGES; language++)
        if (usable[language]) {
            tcase_add_loop_test(tests, worker_waits_its_turn_and_finishes, language, language + 1);
            tcase_add_loop_test(tests, worker_stops_when_told_of_a_loss, language, language + 1);
            tcase_add_loop_test(tests, worker_stops_before_its_deadline_if_the_daemon_hangs, language,
                                language + 1);
        }
    if (usable[PYTHON])
        tcase_add_test(tests, database_refuses_the_write_of_a_holder_that_was_frozen);
    tcase_add_test(tests, one_leader_follows_another);
    suite_add_tcase(suite, tests);
    return suite;
}
