/* A daemon's crash or restart costs nobody a lock, and never yields two holders. */
#include "client/lib/lockd.h"
#include "tests/e2e/job.h"

#include <check.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/fsuid.h>
#include <unistd.h>

#define OPTIONS(...) (&(struct lockd_options){__VA_ARGS__})
#define expect(call, status) ck_assert_str_eq(lockd_status_name(call), status)
/* No test outlasts it, so a lock that becomes free has been freed. */
#define LONG_LEASE "10m"
#define SHORT_LEASE "3s"
#define SECRET "0123456789abcdef0123456789abcdef"

enum ending { KILLED, TERMINATED, ENDINGS };

static struct fleet fleet;
static struct lockd *lockd;

static void scene_start(const char *lease) {
    fleet = fleet_start("--lease", lease);
    expect(lockd_open(fleet.host_a->socket, &lockd), "ok");
}

static void scene_end(void) {
    lockd_close(lockd);
}

static void daemon_end(enum ending ending) {
    if (ending == KILLED)
        host_signal(fleet.host_a, SIGKILL);
    else
        host_stop(fleet.host_a);
}

static void daemon_return(void) {
    host_boot(fleet.host_a);
    WAIT_UNTIL(host_ready(fleet.host_a));
    fleet.a = talk_open(fleet.host_a->socket);
}

static void daemon_restart(enum ending ending) {
    daemon_end(ending);
    daemon_return();
}

/* Long enough for a daemon that was going to free the lock to do so. */
static void expect_taken(const char *name) {
    talk_send(fleet.a, "LOCK %s wait=500ms", name);
    talk_ask(fleet.b, text("LOCK %s wait=500ms", name), "BUSY");
    talk_expect(fleet.a, "BUSY");
}

static struct lockd_event event_await(void) {
    struct lockd_event event;
    expect(lockd_next(lockd, PATIENCE / MSEC, &event), "ok");
    return event;
}

static int waiters_count(const char *name) {
    talk_send(fleet.b, "SHOW %s", name);
    return (int)line_integer(talk_skip_to(fleet.b, "OK"), "waiters");
}

/* A job under the lock x, which runs until the file exists. */
static struct child *job_start(const char *finish) {
    struct child *run = ctl_start(fleet.host_a, "run", "x", "sh", "-c",
                                  "echo working; until [ -e \"$0\" ]; do sleep 0.05; done", finish);
    output_await(run, "working");
    return run;
}

/* Holders */

START_TEST(holds_of_every_kind_are_kept_with_their_tokens) {
    const struct {
        const char *name, *rival;
        struct lockd_options options;
    } kinds[] = {
        {"plain", "", {0}},
        {"twice", "", {0}},
        {"read", "", {.shared = true}},
        {"written", "", {0}},
        {"pool", "limit=1", {.limit = 1}},
        {"fixed", "", {.lease_ms = 300000}},
        {"owned %", "", {.owner = "a b", .note = "c d"}},
        {"first", "", {.also = WORDS("second")}},
    };
    enum { KINDS = sizeof kinds / sizeof *kinds };
    struct lockd_grant grants[KINDS], grant;
    scene_start(LONG_LEASE);
    for (int i = 0; i < KINDS; i++)
        expect(lockd_lock(lockd, kinds[i].name, 0, &kinds[i].options, &grants[i]), "ok");
    expect(lockd_lock(lockd, "twice", 0, NULL, NULL), "ok");
    expect(lockd_downgrade(lockd, "written", NULL, NULL), "ok");
    expect(lockd_lock(lockd, "kept", 0, OPTIONS(.keep_ms = 300000), NULL), "ok");

    for (int round = 0; round < 2; round++) {
        daemon_restart(_i);
        for (int i = 0; i < KINDS; i++) {
            expect(lockd_check(lockd, kinds[i].name, &kinds[i].options, &grant), "ok");
            ck_assert(grant.token == grants[i].token && grant.count == 1U + !strcmp(kinds[i].name, "twice"));
        }
        ck_assert(grant.tokens[1] == grants[KINDS - 1].tokens[1]);
    }
    talk_ask(fleet.b, "TRY read and=written mode=shared", "OK");
    talk_ask(fleet.b, "UNLOCK read and=written", "OK");
    expect(lockd_check(lockd, "fixed", NULL, &grant), "ok");
    ck_assert_int_le(grant.valid_ms, 300000);
    expect(lockd_unlock(lockd, "twice", NULL), "ok");
    for (int i = 0; i < KINDS; i++) {
        const char *request =
            text("LOCK %s %s", kinds[i].options.owner ? "owned%20%25" : kinds[i].name, kinds[i].rival);
        talk_ask(fleet.b, text("%s wait=0", request), "BUSY");
        expect(lockd_unlock(lockd, kinds[i].name, &kinds[i].options), "ok");
        ck_assert_int_gt(grant_ask(fleet.b, request).token, grants[i].token);
    }
    expect(lockd_unlock(lockd, "kept", NULL), "ok");
    talk_ask(fleet.b, "TRY kept", "BUSY");
}
END_TEST

START_TEST(program_keeps_its_lock_past_the_lease_whether_or_not_it_takes_events) {
    scene_start(SHORT_LEASE);
    struct lockd_event event;
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    int fd = _i ? lockd_fd(lockd) : -1;
    daemon_end(KILLED);
    host_boot(fleet.host_a);
    talk_send(fleet.b, "LOCK x wait=4s");
    if (_i) {
        expect(lockd_next(lockd, 4000, &event), "timeout");
        ck_assert_int_eq(lockd_fd(lockd), fd);
    }
    talk_expect(fleet.b, "BUSY");
    expect(lockd_unlock(lockd, "x", NULL), "ok");
}
END_TEST

START_TEST(descriptor_from_before_the_restart_announces_a_later_loss) {
    scene_start(LONG_LEASE);
    struct lockd_event event;
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    struct pollfd polled = {.fd = lockd_fd(lockd), .events = POLLIN};
    daemon_restart(KILLED);
    expect(lockd_check(lockd, "x", NULL, NULL), "ok");
    expect(lockd_next(lockd, 0, &event), "timeout");
    talk_send(fleet.b, "BREAK x");
    do
        ck_assert_int_eq(poll(&polled, 1, PATIENCE / MSEC), 1);
    while (lockd_next(lockd, 0, &event) == LOCKD_TIMEOUT);
    ck_assert_str_eq(event.reason, "broken");

    /* Though lost, it stays taken until the program has stopped. */
    daemon_restart(KILLED);
    expect(lockd_request(lockd, "PING", LOCKD_FOREVER, NULL, NULL), "ok");
    talk_ask(fleet.a, "LOCK x wait=500ms", "BUSY");
    expect(lockd_unlock(lockd, "x", NULL), "lost");
    talk_ask(fleet.a, "LOCK x", "OK");
}
END_TEST

START_TEST(job_and_queued_runs_notice_nothing_and_keep_their_order) {
    scene_start(LONG_LEASE);
    const char *finish = scratch_path("finish"), *order = scratch_path("order");
    struct child *runs[4] = {job_start(finish)};
    /* Each outlasts the 4 ms in which a host may serve its own waiters out of order. */
    for (int i = 1; i < 4; i++) {
        runs[i] = ctl_start(i == 2 ? fleet.host_b : fleet.host_a, "run", "x", "-c",
                            text("echo %d >>%s; sleep 0.02", i, order));
        WAIT_UNTIL(waiters_count("x") == i);
    }
    daemon_restart(_i);
    expect_taken("x");
    ck_assert(!file_exists(order));
    file_write(finish, "");
    for (int i = 0; i < 4; i++)
        outcome_expect(child_finish(runs[i]), 0, "");
    ck_assert_str_eq(file_read(order), "1\n2\n3\n");
}
END_TEST

/* Calls */

enum stall { IN_THE_SOCKET, IN_THE_DAEMON, IN_REDIS, STALLS };

START_TEST(calls_under_way_complete) {
    scene_start(LONG_LEASE);
    expect(lockd_lock(lockd, "unlock", 0, OPTIONS(.owner = "o", .also = WORDS("check", "downgrade", "again")),
                      NULL),
           "ok");
    expect(lockd_lock(lockd, "extend", 0, OPTIONS(.owner = "o", .lease_ms = 60000), NULL), "ok");
    const struct {
        enum lockd_verb verb;
        const char *name;
        int64_t lease_ms;
        uint32_t count;
    } calls[] = {{LOCKD_LOCK, "new", 0, 1},           {LOCKD_LOCK, "again", 0, 2},
                 {LOCKD_UNLOCK, "unlock", 0, 0},      {LOCKD_CHECK, "check", 0, 1},
                 {LOCKD_EXTEND, "extend", 120000, 1}, {LOCKD_DOWNGRADE, "downgrade", 0, 1}};
    enum { CALLS = sizeof calls / sizeof *calls };

    if (_i == IN_THE_SOCKET)
        host_signal(fleet.host_a, SIGSTOP);
    else
        relay_hold_from(fleet.relay, lock_operation("new"), _i == IN_REDIS ? RELAY_REPLIES : RELAY_REQUESTS);
    uint64_t first = 0;
    for (int i = 0; i < CALLS; i++)
        expect(lockd_submit(lockd, calls[i].verb, calls[i].name, LOCKD_FOREVER,
                            OPTIONS(.owner = "o", .lease_ms = calls[i].lease_ms), i ? NULL : &first),
               "ok");
    if (_i != IN_THE_SOCKET) {
        expect(lockd_request(lockd, "PING", LOCKD_FOREVER, NULL, NULL), "ok");
        WAIT_UNTIL(_i == IN_REDIS ? lock_is_stored(fleet.redis, "new") : relay_matches(fleet.relay) > 0);
    }
    daemon_end(KILLED);
    relay_heal(fleet.relay);
    host_boot(fleet.host_a);

    for (int i = 0; i < CALLS; i++) {
        struct lockd_event event = event_await();
        ck_assert_msg(event.status == LOCKD_OK, "%s: %s", event.name, lockd_error());
        ck_assert_int_eq(event.grant.count, calls[event.id - first].count);
    }
    talk_ask(fleet.b, "LOCK unlock", "OK");
    talk_ask(fleet.b, "LOCK downgrade mode=shared", "OK");
    expect(lockd_unlock(lockd, "again", OPTIONS(.owner = "o")), "ok");
    for (const char *const *name = WORDS("new", "again", "check", "extend"); *name; name++) {
        talk_ask(fleet.b, text("TRY %s", *name), "BUSY");
        expect(lockd_unlock(lockd, *name, OPTIONS(.owner = "o")), "ok");
        talk_ask(fleet.b, text("LOCK %s", *name), "OK");
    }
}
END_TEST

static atomic_int rounds;
static atomic_bool dismissed;

static void *counter_add(void *counter) {
    for (; !dismissed; rounds++) {
        expect(lockd_lock(lockd, "counter", LOCKD_FOREVER, NULL, NULL), "ok");
        int seen = *(volatile int *)counter;
        sched_yield();
        *(volatile int *)counter = seen + 1;
        expect(lockd_unlock(lockd, "counter", NULL), "ok");
    }
    return NULL;
}

START_TEST(threads_take_turns_through_many_restarts) {
    enum { THREADS = 4, RESTARTS = 10 };
    scene_start(LONG_LEASE);
    pthread_t threads[THREADS];
    int counter = 0;
    for (int i = 0; i < THREADS; i++)
        pthread_create(&threads[i], NULL, counter_add, &counter);
    for (int i = 0; i <= RESTARTS; i++) {
        int before = rounds;
        WAIT_UNTIL(rounds > before + 5 * THREADS);
        if (i < RESTARTS)
            daemon_restart(i % ENDINGS);
    }
    dismissed = true;
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(counter, rounds);
    talk_ask(fleet.b, "LOCK counter", "OK");
}
END_TEST

START_TEST(waits_can_end_while_the_daemon_is_away_and_leave_nothing_behind) {
    scene_start(LONG_LEASE);
    uint64_t id;
    talk_ask(fleet.b, "LOCK x", "OK");
    expect(lockd_submit(lockd, LOCKD_LOCK, "x", LOCKD_FOREVER, OPTIONS(.owner = "task"), &id), "ok");
    WAIT_UNTIL(waiters_count("x") == 1);
    daemon_end(KILLED);
    expect(lockd_lock(lockd, "x", 100, NULL, NULL), "timeout");
    expect(lockd_cancel(lockd, id), "ok");
    expect(event_await().status, "cancelled");
    talk_ask(fleet.b, "UNLOCK x", "OK");
    daemon_return();
    talk_ask(fleet.b, "LOCK x", "OK");
    expect(lockd_lock(lockd, "y", 0, NULL, NULL), "ok");
}
END_TEST

START_TEST(watch_ends_with_its_daemon) {
    scene_start(LONG_LEASE);
    struct child *watch = ctl_start(fleet.host_a, "watch");
    WAIT_UNTIL(strstr(child_err(watch), "watching"));
    daemon_restart(KILLED);
    outcome_expect(child_finish(watch), 69, "closed the connection");
}
END_TEST

/* Clients that go meanwhile */

START_TEST(what_a_client_that_died_meanwhile_had_is_free_though_its_child_lives) {
    scene_start(LONG_LEASE);
    talk_ask(fleet.b, "LOCK awaited", "OK");
    struct child *client = child_fork();
    if (!client) {
        closefrom(STDERR_FILENO + 1);
        lockd_open(fleet.host_a->socket, &lockd);
        lockd_lock(lockd, "held", 0, NULL, NULL);
        if (fork() == 0)
            _exit((int)sleep(60));
        _exit(lockd_lock(lockd, "awaited", LOCKD_FOREVER, NULL, NULL));
    }
    WAIT_UNTIL(waiters_count("awaited") == 1);
    daemon_end(_i);
    child_signal(client, SIGKILL);
    talk_ask(fleet.b, "UNLOCK awaited", "OK");
    daemon_return();
    talk_ask(fleet.b, "LOCK held and=awaited", "OK");
}
END_TEST

START_TEST(name_is_free_if_the_daemon_only_had_a_waiter_without_a_session) {
    scene_start(LONG_LEASE);
    talk_ask(fleet.b, "LOCK x", "OK");
    fleet_enqueue(&fleet, fleet.a, "x", "");
    daemon_restart(_i);
    talk_ask(fleet.b, "UNLOCK x", "OK");
    talk_ask(fleet.b, "LOCK x", "OK");
}
END_TEST

START_TEST(child_that_closes_its_copy_does_not_make_its_parent_look_dead) {
    scene_start(LONG_LEASE);
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    struct child *child = child_fork();
    if (!child) {
        lockd_unlock(lockd, "x", NULL);
        lockd_close(lockd);
        _exit(0);
    }
    child_wait(child);
    daemon_restart(KILLED);
    expect_taken("x");
    lockd_close(lockd);
    lockd = NULL;
    talk_ask(fleet.b, "LOCK x", "OK");
}
END_TEST

START_TEST(holder_is_not_taken_for_dead_when_the_files_beside_the_socket_are_gone) {
    scene_start(LONG_LEASE);
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    daemon_end(KILLED);
    outcome_expect(child_run("rm", "-r", text("%s" ALIVE_SUFFIX, fleet.host_a->socket)), 0, "");
    daemon_return();
    expect_taken("x");
    expect(lockd_check(lockd, "x", NULL, NULL), "ok");
    daemon_restart(KILLED);
    expect_taken("x");
}
END_TEST

START_TEST(last_unlock_while_the_daemon_is_away_needs_no_further_call) {
    scene_start(LONG_LEASE);
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    daemon_end(_i);
    expect(lockd_unlock(lockd, "x", NULL), "ok");
    daemon_return();
    talk_ask(fleet.b, "LOCK x", "OK");

    expect(lockd_lock(lockd, "y", 0, NULL, NULL), "ok");
    daemon_restart(_i);
    expect_taken("y");
}
END_TEST

START_TEST(unlocks_while_the_daemon_is_away_take_effect_on_its_return) {
    scene_start(LONG_LEASE);
    struct lockd_grant first, grant;
    expect(lockd_lock(lockd, "twice", 0, OPTIONS(.also = WORDS("x", "y")), NULL), "ok");
    expect(lockd_lock(lockd, "twice", 0, NULL, NULL), "ok");
    expect(lockd_lock(lockd, "waived", 0, OPTIONS(.keep_ms = 300000), NULL), "ok");
    expect(lockd_lock(lockd, "anew", 0, NULL, &first), "ok");
    daemon_end(_i);
    expect(lockd_unlock(lockd, "twice", OPTIONS(.also = WORDS("x", "y"))), "ok");
    expect(lockd_unlock(lockd, "waived", OPTIONS(.waive_keep = true)), "ok");
    expect(lockd_unlock(lockd, "anew", NULL), "ok");
    expect(lockd_submit(lockd, LOCKD_LOCK, "anew", LOCKD_FOREVER, NULL, NULL), "ok");
    daemon_return();
    grant = event_await().grant;
    ck_assert(grant.count == 1 && grant.token > first.token);
    talk_ask(fleet.b, "LOCK x and=y and=waived", "OK");
    expect(lockd_check(lockd, "twice", NULL, &grant), "ok");
    ck_assert_int_eq(grant.count, 1);
}
END_TEST

START_TEST(job_may_end_while_the_daemon_is_away) {
    scene_start(LONG_LEASE);
    struct child *run = job_start(scratch_path("finish"));
    daemon_end(_i);
    file_write(scratch_path("finish"), "");
    outcome_expect(child_finish(run), 0, "");
    daemon_return();
    talk_ask(fleet.b, "LOCK x", "OK");
}
END_TEST

/* The processes of a run */

/* Returns once the guardian has a connection to the new daemon. */
static void guardian_await_resumption(void) {
    int others = 2; /* fleet.a, and the one that asks */
    WAIT_UNTIL(line_integer(host_status(fleet.host_a), "connections") > others);
    expect_taken("x");
}

START_TEST(lockctl_alone_keeps_the_lock_of_a_resumed_run) {
    fleet = fleet_start("--lease", LONG_LEASE);
    struct stubborn stubborn = stubborn_start(fleet.host_a, WORDS("--close"));
    daemon_restart(KILLED);
    guardian_await_resumption();
    child_signal(stubborn.lockctl, SIGSTOP);
    kill(stubborn.guardian, SIGKILL);
    WAIT_UNTIL(!process_alive(stubborn.guardian));
    expect_taken("x");
    daemon_restart(KILLED);
    expect_taken("x");
    struct child *witness = witness_start(&fleet, &stubborn);
    child_signal(stubborn.lockctl, SIGCONT);
    witness_expect_content(witness);
}
END_TEST

START_TEST(tree_alone_keeps_the_lock_through_a_restart) {
    fleet = fleet_start("--lease", LONG_LEASE);
    struct stubborn stubborn = stubborn_start(fleet.host_a, NULL);
    if (_i) {
        daemon_restart(KILLED);
        guardian_await_resumption();
    }
    child_signal(stubborn.lockctl, SIGSTOP);
    kill(stubborn.guardian, SIGKILL);
    child_signal(stubborn.lockctl, SIGKILL);
    WAIT_UNTIL(!process_alive(stubborn.guardian) && !process_alive(stubborn.job));
    expect_taken("x");
    daemon_restart(KILLED);
    expect_taken("x");
    char *rest = file_read(stubborn.pids);
    for (pid_t pid; (pid = (pid_t)strtol(rest, &rest, 10));)
        if (pid != stubborn.job)
            kill(pid, SIGKILL);
    talk_ask(fleet.b, "LOCK x", "OK");
}
END_TEST

/* A daemon that stays away */

START_TEST(holder_is_told_before_the_lock_passes_on_and_the_loss_is_final) {
    scene_start(SHORT_LEASE);
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    fleet_enqueue(&fleet, fleet.b, "x", "");
    daemon_end(_i);
    struct lockd_event loss = event_await();
    usec deadline = rig_now() + loss.grant.valid_ms * MSEC;
    ck_assert(loss.status == LOCKD_LOST && loss.grant.valid_ms > 0);
    ck_assert_str_eq(lockd_reason(), "unreachable");
    ck_assert_int_gt(line_integer(talk_expect(fleet.b, "OK"), "token"), loss.grant.token);
    ck_assert_int_ge(rig_now(), deadline);

    daemon_return();
    expect(lockd_check(lockd, "x", NULL, NULL), "lost");
    expect(lockd_unlock(lockd, "x", NULL), "lost");
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "busy");
}
END_TEST

START_TEST(program_that_slept_through_the_loss_is_told_by_its_next_call) {
    scene_start("1s");
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    daemon_end(KILLED);
    talk_ask(fleet.b, "LOCK x", "OK");
    talk_ask(fleet.b, "UNLOCK x", "OK");
    /* A daemon with no journal takes the re-entry for a new request. */
    if (_i == 3)
        outcome_expect(child_run("sh", "-c", "rm \"$0\"/journal-*", fleet.host_a->state_dir), 0, "");
    if (_i)
        daemon_return();
    if (_i >= 2)
        expect(lockd_lock(lockd, "x", LOCKD_FOREVER, NULL, NULL), "lost");
    expect(lockd_unlock(lockd, "x", NULL), "lost");
}
END_TEST

/* Clients of the bare protocol */

START_TEST(client_without_a_session_may_take_its_time_after_term) {
    scene_start(LONG_LEASE);
    talk_ask(fleet.a, "LOCK x", "OK");
    host_signal(fleet.host_a, SIGTERM);
    talk_expect(fleet.a, "* LOST x reason=shutdown");
    talk_ask(fleet.b, "LOCK x wait=2.5s", "BUSY");
    talk_ask(fleet.a, "UNLOCK x", "ERR lost");
    talk_ask(fleet.b, "LOCK x", "OK");
    ck_assert_int_eq(host_wait(fleet.host_a), 0);
}
END_TEST

START_TEST(client_without_a_session_keeps_its_place_until_its_deadline) {
    scene_start(SHORT_LEASE);
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    daemon_restart(KILLED);
    talk_ask(_i ? fleet.a : fleet.b, "LOCK x", "OK");
    ck_assert_int_ge(rig_now(), grant.deadline);
}
END_TEST

/* The daemon goes by the effective user, and the socket's permissions by the file system's. */
static struct talk *talk_open_as_nobody(void) {
    ck_assert_int_eq(seteuid(65534), 0);
    setfsuid(0);
    struct talk *talk = talk_open(fleet.host_a->socket);
    ck_assert_int_eq(seteuid(0), 0);
    return talk;
}

START_TEST(one_user_cannot_resume_anothers_session) {
    scene_start(LONG_LEASE);
    talk_ask(fleet.a, "SESSION " SECRET, "OK resumed=0");
    const char *hold = text("HOLD x count=1 token=%lld", (long long)grant_ask(fleet.a, "LOCK x").token);
    daemon_restart(KILLED);
    struct talk *other = talk_open_as_nobody();
    talk_ask(other, "SESSION " SECRET, "OK resumed=0");
    talk_ask(other, hold, "ERR lost");
    talk_ask(other, "RESUMED", "OK");
    expect_taken("x");
    talk_ask(fleet.a, "SESSION " SECRET, "OK resumed=1");
    talk_ask(fleet.a, hold, "OK count=1");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("restart");
    TCase *tests = tcase_create("restart");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_loop_test(tests, holds_of_every_kind_are_kept_with_their_tokens, 0, ENDINGS);
    tcase_add_loop_test(tests, program_keeps_its_lock_past_the_lease_whether_or_not_it_takes_events, 0, 2);
    tcase_add_test(tests, descriptor_from_before_the_restart_announces_a_later_loss);
    tcase_add_loop_test(tests, job_and_queued_runs_notice_nothing_and_keep_their_order, 0, ENDINGS);
    tcase_add_loop_test(tests, calls_under_way_complete, 0, STALLS);
    tcase_add_test(tests, threads_take_turns_through_many_restarts);
    tcase_add_test(tests, waits_can_end_while_the_daemon_is_away_and_leave_nothing_behind);
    tcase_add_test(tests, watch_ends_with_its_daemon);
    tcase_add_loop_test(tests, what_a_client_that_died_meanwhile_had_is_free_though_its_child_lives, 0,
                        ENDINGS);
    tcase_add_loop_test(tests, name_is_free_if_the_daemon_only_had_a_waiter_without_a_session, 0, ENDINGS);
    tcase_add_test(tests, child_that_closes_its_copy_does_not_make_its_parent_look_dead);
    tcase_add_test(tests, holder_is_not_taken_for_dead_when_the_files_beside_the_socket_are_gone);
    tcase_add_loop_test(tests, last_unlock_while_the_daemon_is_away_needs_no_further_call, 0, ENDINGS);
    tcase_add_loop_test(tests, unlocks_while_the_daemon_is_away_take_effect_on_its_return, 0, ENDINGS);
    tcase_add_loop_test(tests, job_may_end_while_the_daemon_is_away, 0, ENDINGS);
    tcase_add_test(tests, lockctl_alone_keeps_the_lock_of_a_resumed_run);
    tcase_add_loop_test(tests, tree_alone_keeps_the_lock_through_a_restart, 0, 2);
    tcase_add_loop_test(tests, holder_is_told_before_the_lock_passes_on_and_the_loss_is_final, 0, ENDINGS);
    tcase_add_loop_test(tests, program_that_slept_through_the_loss_is_told_by_its_next_call, 0, 4);
    tcase_add_test(tests, client_without_a_session_may_take_its_time_after_term);
    tcase_add_loop_test(tests, client_without_a_session_keeps_its_place_until_its_deadline, 0, 2);
    if (geteuid() == 0)
        tcase_add_test(tests, one_user_cannot_resume_anothers_session);
    suite_add_tcase(suite, tests);
    return suite;
}
