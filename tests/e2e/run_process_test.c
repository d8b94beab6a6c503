/* `lockctl run` among other processes: killed with its guardian, signalled with its job, and as pid 1. */
#include "tests/e2e/job.h"

#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static pid_t pid_next(char **rest) {
    return (pid_t)strtol(*rest, rest, 10);
}

static char *children_of(pid_t pid) {
    return (char *)child_run("cat", text("/proc/%d/task/%d/children", pid, pid)).out;
}

/* Each job prints its guardian, and a process that works on when the guardian is dead. */
static const char *const survivors[] = {
    "sleep 60 & echo $PPID $!; wait",
    "setsid sleep 60 & echo $PPID $!; wait",
    "exec 3>&- 4>&- 5>&- 6>&- 7>&- 8>&- 9>&-; sleep 60 & echo $PPID $!; wait",
    /* A change of user has the same effect. */
    "exec setpriv --pdeathsig clear sh -c 'echo $PPID $$; exec sleep 60'",
};

START_TEST(lock_is_held_until_the_tree_ends_when_both_are_killed) {
    struct fleet fleet = fleet_start();
    struct child *run = ctl_start(fleet.host_a, "run", "x", "sh", "-c", survivors[_i]);
    output_await(run, "\n");
    char *rest = (char *)child_out(run);
    pid_t guardian = pid_next(&rest), survivor = pid_next(&rest);
    child_signal(run, SIGSTOP);
    kill(guardian, SIGKILL);
    child_signal(run, SIGKILL);
    WAIT_UNTIL(!process_alive(guardian));
    talk_send(fleet.b, "LOCK x wait=500ms");
    const char *answer = talk_read(fleet.b, PATIENCE);
    kill(survivor, SIGKILL);
    ck_assert(answer && line_matches(answer, "BUSY"));
    talk_ask(fleet.b, "LOCK x", "OK");
}
END_TEST

START_TEST(background_child_of_a_finished_job_keeps_no_connection) {
    struct fleet fleet = fleet_start();
    int64_t before = line_integer(host_status(fleet.host_a), "connections");
    outcome_expect(ctl_run(fleet.host_a, "run", "x", "-c", "sleep 60 &"), 0, "");
    WAIT_UNTIL(line_integer(host_status(fleet.host_a), "connections") <= before);
}
END_TEST

START_TEST(more_jobs_can_run_than_one_may_have_descriptors) {
    enum { DESCRIPTORS = 24 };
    struct fleet fleet = fleet_start();
    const char *const *command =
        WORDS("prlimit", text("--nofile=%d:", DESCRIPTORS), program_path("lockctl"), "run", "-s", "x",
              "--socket", fleet.host_a->socket, "sh", "-c", "ulimit -n; exec sleep 60");
    if (geteuid() == 0)
        command = words_join(WORDS("setpriv", "--bounding-set=-sys_resource,-sys_admin"), command);
    for (int i = 0; i < DESCRIPTORS + 3; i++)
        output_await(child_spawn(command, NULL), text("%d\n", DESCRIPTORS));
}
END_TEST

START_TEST(close_option_gives_the_job_no_descriptor) {
    struct fleet fleet = fleet_start();
    const char *plain = child_run("ls", "/proc/self/fd").out;
    ck_assert_str_eq(ctl_run(fleet.host_a, "run", "-o", "x", "ls", "/proc/self/fd").out, plain);
    ck_assert_int_eq(text_count(ctl_run(fleet.host_a, "run", "x", "ls", "/proc/self/fd").out, "\n"),
                     text_count(plain, "\n") + 1);
}
END_TEST

/* Prints a line for each TERM and USR2. */
static const char counter_script[] = "trap '' TERM; sleep 60 & trap 'echo term' TERM; trap 'echo mark' USR2\n"
                                     "echo $$ ready; while [ -d /proc/$! ]; do wait; done";

static void group_signal(pid_t lockctl) {
    kill(-lockctl, SIGTERM);
}

/* As systemd stops a service, but with lockctl last: the outcome then does not depend on our speed. */
static void each_signal(pid_t lockctl) {
    char *rest = children_of(lockctl);
    pid_t guardian = pid_next(&rest);
    rest = children_of(guardian);
    kill(guardian, SIGTERM);
    for (pid_t child; (child = pid_next(&rest));)
        kill(child, SIGTERM);
    kill(lockctl, SIGTERM);
}

/* As `pkill -f lockctl` would, among this run's processes. */
static void namesakes_signal(pid_t lockctl) {
    char *rest = children_of(lockctl);
    pid_t guardian = pid_next(&rest);
    rest = text("%d %s", guardian, children_of(guardian));
    for (pid_t pid; (pid = pid_next(&rest));)
        if (child_run("grep", "-q", "lockctl", text("/proc/%d/cmdline", pid), text("/proc/%d/comm", pid))
                .status == 0)
            kill(pid, SIGTERM);
    kill(lockctl, SIGTERM);
}

static void lockctl_signal(pid_t lockctl) {
    kill(lockctl, SIGTERM);
}

static void (*const senders[])(pid_t lockctl) = {group_signal, each_signal, namesakes_signal, lockctl_signal};
enum { SENDERS = sizeof senders / sizeof *senders };

/* Signals are passed on in order, so after two marks any TERM has been passed on and printed. */
static void terms_expect(const struct child *run, int count) {
    WAIT_UNTIL(text_count(child_out(run), "term") >= count);
    for (int i = 0; i < 2; i++) {
        int marks = text_count(child_out(run), "mark");
        child_signal(run, SIGUSR2);
        WAIT_UNTIL(text_count(child_out(run), "mark") > marks);
    }
    ck_assert_int_eq(text_count(child_out(run), "term"), count);
}

START_TEST(job_gets_each_term_once_however_it_is_sent) {
    struct fleet fleet = fleet_start();
    const char *const *command =
        _i < SENDERS ? WORDS("run", "x", "sh", "-c") : WORDS("run", "x", "setsid", "sh", "-c");
    struct child *run = ctl_spawn(fleet.host_a, words_join(command, WORDS(counter_script)));
    output_await(run, "ready");
    senders[_i % SENDERS](run->pid);
    terms_expect(run, 1);
    lockctl_signal(run->pid);
    terms_expect(run, 2);
    child_signal(run, SIGKILL);
    talk_ask(fleet.b, "LOCK x", "OK");
}
END_TEST

START_TEST(child_of_a_job_that_term_ends_gets_it_once) {
    struct fleet fleet = fleet_start();
    struct child *run = ctl_start(fleet.host_a, "run", "--kill-after", "2s", "x", "sh", "-c",
                                  "trap 'exit 0' TERM; sh -c \"$0\" & wait", counter_script);
    output_await(run, "ready");
    (_i ? group_signal : lockctl_signal)(run->pid);
    outcome_expect(child_finish(run), 0, "");
    ck_assert_int_eq(text_count(child_out(run), "term"), 1);
    ck_assert(!process_alive((pid_t)strtol(child_out(run), NULL, 10)));
}
END_TEST

START_TEST(tree_is_stopped_though_the_job_obeys_a_term_before_lockctl_does) {
    struct fleet fleet = fleet_start();
    struct child *run = ctl_start(fleet.host_a, "run", "--kill-after", "0", "x", "sh", "-c",
                                  "trap 'exit 0' TERM; sh -c \"$0\" & wait", counter_script);
    output_await(run, "ready");
    child_signal(run, SIGSTOP);
    group_signal(run->pid);
    talk_ask(fleet.b, "LOCK x", "OK");
    ck_assert(!process_alive((pid_t)strtol(child_out(run), NULL, 10)));
}
END_TEST

#define NEW_PID_NAMESPACE "unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"

/* Runs a shell script as pid 1, with lockctl's path in $0. */
static struct child *init_start(const struct host *host, const char *script) {
    const char *const *env = WORDS(text("LOCKD_SOCKET=%s", host->socket));
    return child_spawn(WORDS(NEW_PID_NAMESPACE, "sh", "-c", script, program_path("lockctl")),
                       &(struct child_options){.env = env});
}

static pid_t init_pid(const struct child *unshare) {
    char *rest = children_of(unshare->pid);
    return pid_next(&rest);
}

static const int endings[] = {SIGTERM, SIGINT, SIGHUP, SIGQUIT};

START_TEST(waiting_init_exits_on_a_signal) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK x", "OK");
    struct child *unshare = init_start(fleet.host_a, "exec \"$0\" run x echo ran");
    waiter_await(fleet.host_a, "x");
    kill(init_pid(unshare), endings[_i]);
    outcome_expect(child_finish(unshare), 128 + endings[_i], "");
    ck_assert_str_eq(child_out(unshare), "");
}
END_TEST

START_TEST(init_leaves_no_zombie_while_it_waits_or_runs_the_job) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK x", "OK");
    struct child *unshare =
        init_start(fleet.host_a, "sleep 60 & sleep 60 & exec \"$0\" run x sh -c 'echo ran; exec sleep 60'");
    waiter_await(fleet.host_a, "x");
    char *rest = children_of(init_pid(unshare));
    pid_t first = pid_next(&rest), second = pid_next(&rest);
    ck_assert(first && second);
    kill(first, SIGKILL);
    WAIT_UNTIL(!process_state(first));
    talk_ask(fleet.b, "UNLOCK x", "OK");
    output_await(unshare, "ran");
    kill(second, SIGKILL);
    WAIT_UNTIL(!process_state(second));
}
END_TEST

START_TEST(init_passes_on_the_signals_that_stop_containers) {
    const int signals[] = {SIGTERM, SIGWINCH, SIGPWR, SIGRTMIN + 3};
    struct fleet fleet = fleet_start();
    struct child *unshare = init_start(
        fleet.host_a,
        text("exec \"$0\" run x sh -c 'trap \"exit 7\" %d; sleep 60 & echo ready; wait'", signals[_i]));
    output_await(unshare, "ready");
    kill(init_pid(unshare), signals[_i]);
    outcome_expect(child_finish(unshare), 7, "");
    talk_ask(fleet.b, "TRY x", "OK");
}
END_TEST

static bool namespaces_allowed(void) {
    struct outcome outcome = child_run(NEW_PID_NAMESPACE, "true");
    if (outcome.status)
        printf("the tests as pid 1 are left out: %s", outcome.err);
    return !outcome.status;
}

Suite *test_suite(void) {
    Suite *suite = suite_create("run_process");
    TCase *tests = tcase_create("run_process");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_loop_test(tests, lock_is_held_until_the_tree_ends_when_both_are_killed, 0,
                        sizeof survivors / sizeof *survivors);
    tcase_add_test(tests, background_child_of_a_finished_job_keeps_no_connection);
    tcase_add_test(tests, more_jobs_can_run_than_one_may_have_descriptors);
    tcase_add_test(tests, close_option_gives_the_job_no_descriptor);
    tcase_add_loop_test(tests, job_gets_each_term_once_however_it_is_sent, 0, 2 * SENDERS);
    tcase_add_loop_test(tests, child_of_a_job_that_term_ends_gets_it_once, 0, 2);
    tcase_add_test(tests, tree_is_stopped_though_the_job_obeys_a_term_before_lockctl_does);
    if (namespaces_allowed()) {
        tcase_add_loop_test(tests, waiting_init_exits_on_a_signal, 0, sizeof endings / sizeof *endings);
        tcase_add_test(tests, init_leaves_no_zombie_while_it_waits_or_runs_the_job);
        tcase_add_loop_test(tests, init_passes_on_the_signals_that_stop_containers, 0, 4);
    }
    suite_add_tcase(suite, tests);
    return suite;
}
