/* liblockd against real daemons. */
#include "client/lib/lockd.h"
#include "tests/e2e/job.h"

#include <check.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define OPTIONS(...) (&(struct lockd_options){__VA_ARGS__})
#define expect(call, status) ck_assert_str_eq(lockd_status_name(call), status)

static struct fleet fleet;
static struct lockd *lockd;

static void scene_start(const char *lease) {
    fleet = fleet_start("--lease", lease);
    expect(lockd_open(fleet.host_a->socket, &lockd), "ok");
}

static void scene_end(void) {
    lockd_close(lockd);
}

/* As an event loop would get it. */
static struct lockd_event event_await(void) {
    struct lockd_event event;
    enum lockd_status status;
    do
        ck_assert_int_eq(poll(&(struct pollfd){lockd_fd(lockd), POLLIN, 0}, 1, PATIENCE / MSEC), 1);
    while ((status = lockd_next(lockd, 0, &event)) == LOCKD_TIMEOUT);
    expect(status, "ok");
    return event;
}

static struct lockd_event loss_await(const char *name, const char *reason) {
    struct lockd_event event = event_await();
    ck_assert(event.id == 0 && event.status == LOCKD_LOST);
    ck_assert_str_eq(event.name, name);
    ck_assert_str_eq(event.reason, reason);
    return event;
}

START_TEST(lock_is_reentered_checked_and_released) {
    scene_start("30s");
    struct lockd_grant first, again;
    expect(lockd_lock(lockd, "wait=a b\n", 0, NULL, &first), "ok");
    talk_ask(fleet.b, "TRY wait%3Da%20b%0A", "BUSY");
    expect(lockd_lock(lockd, "wait=a b\n", 0, NULL, &again), "ok");
    ck_assert(again.token == first.token && again.count == 2);
    expect(lockd_lock(lockd, "wait=a b\n", 20, OPTIONS(.owner = "other"), NULL), "busy");
    expect(lockd_unlock(lockd, "wait=a b\n", NULL), "ok");
    expect(lockd_check(lockd, "wait=a b\n", NULL, &again), "ok");
    ck_assert(again.count == 1 && again.valid_ms > 0 && again.valid_ms < 30000);
    expect(lockd_unlock(lockd, "wait=a b\n", NULL), "ok");
    expect(lockd_unlock(lockd, "wait=a b\n", NULL), "not-held");
    talk_ask(fleet.b, "TRY wait%3Da%20b%0A", "OK");
}
END_TEST

START_TEST(bad_arguments_are_errors_and_cost_nothing) {
    scene_start("30s");
    struct lockd *other;
    expect(lockd_open(scratch_path("none"), &other), "disconnected");
    ck_assert(!other && strstr(lockd_error(), "/none: No such file"));
    expect(lockd_open(scratch_path(text("%0200d", 0)), &other), "disconnected");

    const char *many[LOCKD_NAMES_MAX + 1] = {0};
    for (int i = 0; i < LOCKD_NAMES_MAX; i++)
        many[i] = text("%d", i);
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    expect(lockd_lock(lockd, "", 0, NULL, NULL), "bad-request");
    expect(lockd_lock(lockd, "y", -2, NULL, NULL), "bad-request");
    expect(lockd_lock(lockd, "y", 0, OPTIONS(.lease_ms = INT64_MAX), NULL), "bad-request");
    expect(lockd_lock(lockd, "y", 0, OPTIONS(.shared = true, .limit = 2), NULL), "bad-request");
    expect(lockd_lock(lockd, "y", 0, OPTIONS(.also = many), NULL), "too-long");
    expect(lockd_lock(lockd, text("%020000d", 0), 0, NULL, NULL), "too-long");
    expect(lockd_downgrade(lockd, "x", OPTIONS(.also = WORDS("y")), NULL), "bad-request");
    expect(lockd_request(lockd, "PING\nUNLOCK x", 1000, NULL, NULL), "bad-request");
    expect(lockd_check(lockd, "x", NULL, NULL), "ok");
}
END_TEST

START_TEST(every_kind_of_lock_can_be_had) {
    scene_start("30s");
    struct lockd_grant grant, part;
    expect(lockd_lock(lockd, "doc", 0, NULL, &grant), "ok");
    expect(lockd_downgrade(lockd, "doc", NULL, &part), "ok");
    ck_assert_int_eq(part.token, grant.token);
    expect(lockd_lock(lockd, "doc", 0, OPTIONS(.shared = true, .owner = "other"), NULL), "ok");

    talk_ask(fleet.b, "LOCK pool limit=2", "OK");
    expect(lockd_lock(lockd, "pool", 0, OPTIONS(.limit = 2), NULL), "ok");
    expect(lockd_lock(lockd, "pool", 0, OPTIONS(.limit = 2, .owner = "other"), NULL), "busy");

    expect(lockd_lock(lockd, "z", 0, OPTIONS(.also = WORDS("a", "m")), &grant), "ok");
    expect(lockd_check(lockd, "m", NULL, &part), "ok");
    ck_assert_int_eq(part.token, grant.tokens[2]);
    expect(lockd_unlock(lockd, "z", OPTIONS(.also = WORDS("a", "m"))), "ok");
    talk_ask(fleet.b, "TRY a and=m and=z", "OK");

    for (int waive = 0; waive < 2; waive++) {
        expect(lockd_lock(lockd, text("kept%d", waive), 0, OPTIONS(.keep_ms = 60000), NULL), "ok");
        expect(lockd_unlock(lockd, text("kept%d", waive), OPTIONS(.waive_keep = waive)), "ok");
        talk_ask(fleet.b, text("TRY kept%d", waive), waive ? "OK" : "BUSY");
    }

    expect(lockd_lock(lockd, "fixed", 0, OPTIONS(.lease_ms = 5000), NULL), "ok");
    expect(lockd_extend(lockd, "fixed", OPTIONS(.lease_ms = 25000), &grant), "ok");
    ck_assert_int_gt(grant.valid_ms, 5000);
}
END_TEST

enum { THREADS = 8, ROUNDS = 200 };

static void *counter_add(void *counter) {
    for (int round = 0; round < ROUNDS; round++) {
        expect(lockd_lock(lockd, "counter", LOCKD_FOREVER, NULL, NULL), "ok");
        int seen = *(volatile int *)counter;
        sched_yield();
        *(volatile int *)counter = seen + 1;
        expect(lockd_unlock(lockd, "counter", NULL), "ok");
    }
    return NULL;
}

static void *gate_pass(void *unused) {
    expect(lockd_lock(lockd, "gate", LOCKD_FOREVER, NULL, NULL), "ok");
    return unused;
}

START_TEST(threads_on_one_handle_exclude_but_never_hold_up_each_other) {
    scene_start("30s");
    pthread_t waiter, adders[THREADS];
    int counter = 0;
    talk_ask(fleet.b, "LOCK gate", "OK");
    if (_i) {
        pthread_create(&waiter, NULL, gate_pass, NULL);
        waiter_await(fleet.host_a, "gate");
    }
    for (int i = 0; i < THREADS; i++)
        pthread_create(&adders[i], NULL, counter_add, &counter);
    for (int i = 0; i < THREADS; i++)
        pthread_join(adders[i], NULL);
    ck_assert_int_eq(counter, THREADS * ROUNDS);
    talk_ask(fleet.b, "UNLOCK gate", "OK");
    if (_i)
        pthread_join(waiter, NULL);
    expect(lockd_lock(lockd, "gate", 0, NULL, NULL), _i ? "busy" : "ok");
}
END_TEST

START_TEST(event_loop_submits_cancels_and_polls) {
    scene_start("30s");
    uint64_t granted, cancelled, second;
    talk_ask(fleet.b, "LOCK x and=y", "OK");
    expect(lockd_submit(lockd, LOCKD_LOCK, "x", LOCKD_FOREVER, NULL, &granted), "ok");
    expect(lockd_submit(lockd, LOCKD_LOCK, "y", LOCKD_FOREVER, NULL, &cancelled), "ok");
    expect(lockd_cancel(lockd, cancelled), "ok");
    struct lockd_event event = event_await();
    ck_assert(event.id == cancelled && event.status == LOCKD_CANCELLED);
    talk_ask(fleet.b, "UNLOCK x", "OK");
    event = event_await();
    ck_assert(event.id == granted && event.status == LOCKD_OK && event.grant.token > 0);

    /* A second task of the same thread must not walk in. A blocking call reads its answer for it. */
    expect(lockd_submit(lockd, LOCKD_LOCK, "x", 0, NULL, &second), "ok");
    expect(lockd_request(lockd, "PING", LOCKD_FOREVER, NULL, NULL), "ok");
    event = event_await();
    ck_assert(event.id == second && event.status == LOCKD_CONFLICT);
    expect(lockd_unlock(lockd, "x", NULL), "ok");
    talk_ask(fleet.b, "TRY x", "OK");
    expect(lockd_next(lockd, 0, &event), "timeout");
    ck_assert_int_eq(poll(&(struct pollfd){lockd_fd(lockd), POLLIN, 0}, 1, 0), 0);
}
END_TEST

START_TEST(submitting_never_blocks_though_the_daemon_reads_nothing) {
    enum { COUNT = 2000 };
    scene_start("30s");
    host_signal(fleet.host_a, SIGSTOP);
    for (int i = 0; i < COUNT; i++)
        expect(lockd_submit(lockd, LOCKD_LOCK, text("%0500d", i), LOCKD_FOREVER, NULL, NULL), "ok");
    host_signal(fleet.host_a, SIGCONT);
    for (int i = 0; i < COUNT; i++)
        expect(event_await().status, "ok");
}
END_TEST

START_TEST(loss_is_reported_and_one_unlock_clears_it) {
    scene_start("30s");
    struct lockd_grant grant;
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    expect(lockd_lock(lockd, "x", 0, NULL, &grant), "ok");
    talk_send(fleet.b, "BREAK x");
    ck_assert_int_eq(loss_await("x", "broken").grant.token, grant.token);
    expect(lockd_check(lockd, "x", NULL, NULL), "lost");
    expect(lockd_unlock(lockd, "x", NULL), "lost");
    expect(lockd_lock(lockd, "x", LOCKD_FOREVER, NULL, &grant), "ok");
    ck_assert_int_eq(grant.count, 1);

    usec start = rig_now();
    expect(lockd_lock(lockd, "fixed", 0, OPTIONS(.lease_ms = 1000), NULL), "ok");
    loss_await("fixed", "expired");
    ck_assert_int_ge(rig_now() - start, 900 * MSEC);
}
END_TEST

START_TEST(hung_daemon_is_a_loss_before_the_deadline) {
    scene_start("3s");
    struct lockd_event event;
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    if (_i)
        expect(lockd_next(lockd, 3200, &event), "timeout");
    host_signal(fleet.host_a, SIGSTOP);
    if (_i)
        ck_assert_int_gt(loss_await("x", "unreachable").grant.valid_ms, 0);
    expect(lockd_check(lockd, "x", NULL, NULL), "lost");
    talk_ask(fleet.b, "TRY x", "BUSY");

    expect(lockd_unlock(lockd, "x", NULL), "lost");
    host_signal(fleet.host_a, SIGCONT);
    expect(lockd_check(lockd, "x", NULL, NULL), "not-held");
}
END_TEST

START_TEST(program_that_takes_no_events_keeps_its_lock) {
    scene_start("1s");
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    talk_ask(fleet.b, "LOCK x wait=1.2s", "BUSY");
    expect(lockd_lock(lockd, "y", 0, NULL, NULL), "ok");
    expect(lockd_check(lockd, "x", NULL, NULL), "ok");
}
END_TEST

START_TEST(grant_that_comes_after_a_time_out_is_given_back) {
    scene_start("30s");
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    host_signal(fleet.host_a, SIGSTOP);
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "timeout");
    host_signal(fleet.host_a, SIGCONT);
    expect(lockd_request(lockd, "PING", LOCKD_FOREVER, NULL, NULL), "ok");
    expect(lockd_unlock(lockd, "x", NULL), "ok");
    talk_ask(fleet.b, "TRY x", "OK");
}
END_TEST

START_TEST(dead_daemon_is_a_loss_and_raises_no_signal) {
    scene_start("30s");
    ck_assert(signal(SIGPIPE, SIG_DFL) != SIG_ERR);
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    host_signal(fleet.host_a, SIGKILL);
    expect(lockd_lock(lockd, "y", LOCKD_FOREVER, NULL, NULL), "disconnected");
    struct lockd_event event = loss_await("x", "unreachable");
    expect(lockd_next(lockd, LOCKD_FOREVER, &event), "disconnected");
}
END_TEST

START_TEST(child_cannot_use_or_release_its_parents_lock) {
    scene_start("30s");
    expect(lockd_lock(lockd, "x", 0, NULL, NULL), "ok");
    struct child *child = child_fork();
    if (!child) {
        enum lockd_status status = lockd_unlock(lockd, "x", NULL);
        lockd_close(lockd);
        _exit(status);
    }
    expect(child_wait(child), "disconnected");
    expect(lockd_check(lockd, "x", NULL, NULL), "ok");
    talk_ask(fleet.b, "TRY x", "BUSY");
}
END_TEST

START_TEST(child_does_not_keep_its_dead_parents_lock) {
    scene_start("30s");
    struct child *parent = child_fork();
    if (!parent) {
        lockd_open(fleet.host_a->socket, &lockd);
        enum lockd_status status = lockd_lock(lockd, "x", 0, NULL, NULL);
        /* _Fork() runs no fork handlers, like vfork() and posix_spawn(). */
        if ((_i ? _Fork() : fork()) == 0)
            _exit(_i ? execlp("sleep", "sleep", "60", NULL) : (int)sleep(60));
        _exit(status);
    }
    expect(child_wait(parent), "ok");
    talk_ask(fleet.b, "LOCK x", "OK");
    talk_ask(fleet.b, "UNLOCK x", "OK"); /* the child has this connection too, so closing it would not do */
}
END_TEST

static bool rows_count(void *count, const struct lockd_row *row) {
    *(int *)count += row->last ? 100 : strcmp(lockd_row_value(row, "note"), "a b") == 0;
    return true;
}

static bool row_refuse(void *count, const struct lockd_row *row) {
    *(int *)count += !lockd_row_value(row, "absent");
    return false;
}

START_TEST(any_request_streams_its_rows) {
    scene_start("30s");
    int count = 0;
    expect(lockd_lock(lockd, "x", 0, OPTIONS(.note = "a b", .also = WORDS("y")), NULL), "ok");
    expect(lockd_request(lockd, "LIST local=1", LOCKD_FOREVER, rows_count, &count), "ok");
    ck_assert_int_eq(count, 102);
    expect(lockd_request(lockd, "HELP", LOCKD_FOREVER, row_refuse, &count), "ok");
    ck_assert_int_eq(count, 103);
    expect(lockd_request(lockd, "DANCE", LOCKD_FOREVER, NULL, NULL), "bad-request");
    host_signal(fleet.host_a, SIGSTOP);
    expect(lockd_request(lockd, "PING", 50, NULL, NULL), "timeout");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("library");
    TCase *tests = tcase_create("library");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_checked_fixture(tests, NULL, scene_end);
    tcase_add_test(tests, lock_is_reentered_checked_and_released);
    tcase_add_test(tests, bad_arguments_are_errors_and_cost_nothing);
    tcase_add_test(tests, every_kind_of_lock_can_be_had);
    tcase_add_loop_test(tests, threads_on_one_handle_exclude_but_never_hold_up_each_other, 0, 2);
    tcase_add_test(tests, event_loop_submits_cancels_and_polls);
    tcase_add_test(tests, submitting_never_blocks_though_the_daemon_reads_nothing);
    tcase_add_test(tests, loss_is_reported_and_one_unlock_clears_it);
    tcase_add_loop_test(tests, hung_daemon_is_a_loss_before_the_deadline, 0, 2);
    tcase_add_test(tests, program_that_takes_no_events_keeps_its_lock);
    tcase_add_test(tests, grant_that_comes_after_a_time_out_is_given_back);
    tcase_add_test(tests, dead_daemon_is_a_loss_and_raises_no_signal);
    tcase_add_test(tests, child_cannot_use_or_release_its_parents_lock);
    tcase_add_loop_test(tests, child_does_not_keep_its_dead_parents_lock, 0, 2);
    tcase_add_test(tests, any_request_streams_its_rows);
    suite_add_tcase(suite, tests);
    return suite;
}
