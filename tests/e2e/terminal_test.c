/* `lockctl run` typed into an interactive shell, on a real pseudo-terminal. */
#include "tests/e2e/job.h"

#include <check.h>
#include <fcntl.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

struct terminal {
    int master;
    size_t seen, length;
    char screen[16384];
};

static bool screen_shows(struct terminal *terminal, const char *part) {
    ssize_t count = read(terminal->master, terminal->screen + terminal->length,
                         sizeof terminal->screen - terminal->length - 1);
    terminal->length += count > 0 ? (size_t)count : 0;
    const char *found = strstr(terminal->screen + terminal->seen, part);
    if (found)
        terminal->seen = (size_t)(found - terminal->screen) + strlen(part);
    return found;
}

static void screen_await(struct terminal *terminal, const char *part) {
    for (usec deadline = rig_now() + PATIENCE; !screen_shows(terminal, part);)
        rig_poll(deadline, __FILE__, __LINE__, text("'%s' in '%s'", part, terminal->screen + terminal->seen));
}

static void keys_type(const struct terminal *terminal, const char *keys) {
    ck_assert_int_eq(write(terminal->master, keys, strlen(keys)), strlen(keys));
}

static void command_type(struct terminal *terminal, const char *line) {
    screen_await(terminal, "prompt>");
    keys_type(terminal, text("%s\n", line));
}

static struct terminal *terminal_open(const struct host *host) {
    struct terminal *terminal = rig_alloc(sizeof *terminal);
    terminal->master = posix_openpt(O_RDWR | O_NOCTTY | O_NONBLOCK | O_CLOEXEC);
    struct termios modes;
    ck_assert(unlockpt(terminal->master) == 0 && tcgetattr(terminal->master, &modes) == 0);
    modes.c_lflag &= ~(tcflag_t)ECHO;
    tcsetattr(terminal->master, TCSANOW, &modes);
    const char *const *env =
        WORDS("PS1=prompt>", "HISTFILE=", "LC_ALL=C", text("LOCKD_SOCKET=%s", host->socket),
              text("PATH=%s:%s", getenv("LOCKD_BIN_DIR"), getenv("PATH")));
    /* A session's leader gets the first terminal that it opens. */
    child_spawn(
        WORDS("sh", "-c", "exec bash --norc --noediting -i <>\"$0\" >&0 2>&0", ptsname(terminal->master)),
        &(struct child_options){.env = env});
    return terminal;
}

START_TEST(job_reads_the_terminal_and_stops_and_resumes_with_the_lock_held) {
    struct fleet fleet = fleet_start();
    struct terminal *terminal = terminal_open(fleet.host_a);
    command_type(terminal,
                 "lockctl run x sh -c 'echo pid $$ asks; read a </dev/tty; echo got $a; read b; exit $b'");
    screen_await(terminal, " asks");
    pid_t job = (pid_t)strtol(strstr(terminal->screen, "pid ") + 4, NULL, 10);
    keys_type(terminal, "first\n");
    screen_await(terminal, "got first");

    keys_type(terminal, "\032");
    screen_await(terminal, "Stopped");
    WAIT_UNTIL(process_state(job) == 'T');
    talk_ask(fleet.b, "TRY x", "BUSY");
    command_type(terminal, "fg; echo status $?");
    WAIT_UNTIL(process_state(job) != 'T');
    keys_type(terminal, "6\n");
    screen_await(terminal, "status 6");
    talk_ask(fleet.b, "TRY x", "OK");
}
END_TEST

START_TEST(ctrl_c_reaches_the_job_once) {
    struct fleet fleet = fleet_start();
    struct terminal *terminal = terminal_open(fleet.host_a);
    command_type(terminal, "lockctl run x sh -c 'n=0; trap \"n=\\$((n+1))\" INT; echo ready; "
                           "while [ $n = 0 ]; do :; done; sleep 0.3; exit $((10+n))'; echo status $?");
    screen_await(terminal, "ready");
    keys_type(terminal, "\003");
    screen_await(terminal, "status 11");
}
END_TEST

START_TEST(ctrl_c_ends_the_job_and_the_script_around_it) {
    struct fleet fleet = fleet_start();
    struct terminal *terminal = terminal_open(fleet.host_a);
    command_type(terminal, "bash -c 'lockctl run x -c \"echo ready; exec sleep 60\"; exit 5'");
    screen_await(terminal, "ready");
    keys_type(terminal, "\003");
    command_type(terminal, "echo status $?");
    screen_await(terminal, "status 130");
    talk_ask(fleet.b, "TRY x", "OK");
}
END_TEST

START_TEST(closing_the_terminal_ends_the_job_and_frees_the_lock) {
    struct fleet fleet = fleet_start();
    struct terminal *terminal = terminal_open(fleet.host_a);
    command_type(terminal, text("%s lockctl run x -c 'echo ready; exec sleep 60'", _i ? "exec" : ""));
    screen_await(terminal, "ready");
    close(terminal->master);
    talk_ask(fleet.b, "LOCK x", "OK");
}
END_TEST

START_TEST(waiting_run_says_who_holds_the_lock) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK x note=nightly%20%1B[2J", "OK");
    WAIT_UNTIL(strstr(ctl_run(fleet.host_a, "show", "x").out, "nightly"));
    struct terminal *terminal = terminal_open(fleet.host_a);
    command_type(terminal, "lockctl run x echo ran");
    screen_await(terminal, "waiting for x, held for ");
    screen_await(terminal, fleet.host_b->name);
    screen_await(terminal, text("pid %d): nightly %%1B[2J", getpid()));
    talk_ask(fleet.b, "UNLOCK x", "OK");
    screen_await(terminal, "ran");
}
END_TEST

START_TEST(waiting_run_says_how_to_end_a_first_use) {
    struct host *host = host_launch(fleet_redis()->url);
    struct terminal *terminal = terminal_open(host);
    command_type(terminal, "lockctl run x echo job ran");
    screen_await(terminal, "lockctl init");
    outcome_expect(ctl_run(host, "init"), 0, "");
    screen_await(terminal, "job ran");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("terminal");
    TCase *tests = tcase_create("terminal");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, job_reads_the_terminal_and_stops_and_resumes_with_the_lock_held);
    tcase_add_test(tests, ctrl_c_reaches_the_job_once);
    tcase_add_test(tests, ctrl_c_ends_the_job_and_the_script_around_it);
    tcase_add_loop_test(tests, closing_the_terminal_ends_the_job_and_frees_the_lock, 0, 2);
    tcase_add_test(tests, waiting_run_says_who_holds_the_lock);
    tcase_add_test(tests, waiting_run_says_how_to_end_a_first_use);
    suite_add_tcase(suite, tests);
    return suite;
}
