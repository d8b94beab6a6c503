/* The rig itself: other tests would pass in vain if its faults did not happen. */
#include "tests/support/support.h"

#include <check.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static struct talk *talk_through(struct relay *relay) {
    struct talk *talk = rig_alloc(sizeof *talk);
    talk->fd = port_connect(relay->port);
    talk_ask(talk, "PING", "+PONG*");
    return talk;
}

START_TEST(killed_test_leaves_no_process_and_no_folder) {
    const char *report = scratch_path("report");
    struct child *test = child_fork();
    if (!test) {
        if (_i && child_fork()) /* a part of the test with children of its own */
            _exit(pause());
        const char *script = text("sleep 99 & echo $! %s >%s; wait", scratch_path(""), report);
        child_run("sh", "-c", script);
        _exit(0);
    }
    WAIT_UNTIL(strchr(file_read(report), '\n'));
    char *folder;
    pid_t grandchild = (pid_t)strtol(file_read(report), &folder, 10);
    folder = strtok(folder, " \n");
    ck_assert(process_alive(grandchild) && file_exists(folder));
    child_signal(test, SIGKILL);
    WAIT_UNTIL(!process_alive(grandchild) && !file_exists(folder));
}
END_TEST

START_TEST(relay_delays_and_holds) {
    struct redis *redis = redis_start();
    struct relay *relay = relay_start(redis->port);
    struct talk *talk = talk_through(relay);
    relay_delay(relay, 10 * MSEC);
    usec sent = rig_now();
    talk_ask(talk, "PING", "+PONG*");
    ck_assert_int_ge(rig_now() - sent, 20 * MSEC);

    relay_hold(relay, RELAY_BOTH | RELAY_PEERS_ONLY);
    relay_hold_from(relay, "INCR", RELAY_REPLIES);
    talk_ask(talk, "PING", "+PONG*");
    talk_send(talk, "INCR n");
    WAIT_UNTIL(redis_number(redis, "GET n") == 1);
    talk_expect_silence(talk, 50 * MSEC);
    relay_heal(relay);
    talk_expect(talk, ":1*");
}
END_TEST

START_TEST(relay_loses_replies_and_links) {
    struct redis *redis = redis_start();
    struct relay *relay = relay_start(redis->port);
    struct talk *talk = talk_through(relay);
    relay_drop_reply(relay, "INCR");
    talk_send(talk, "INCR n");
    talk_expect_end(talk);
    ck_assert_int_eq(redis_number(redis, "GET n"), 1);

    talk = talk_through(relay);
    relay_forget_links(relay);
    talk_send(talk, "PING");
    talk_expect_silence(talk, 50 * MSEC);
    relay_refuse(relay);
    talk_expect_end(talk);
    ck_assert_int_eq(port_connect(relay->port), -1);
    relay_heal(relay);
    talk_through(relay);
}
END_TEST

START_TEST(redis_restarts_from_its_snapshot_or_empty) {
    struct redis *redis = redis_start();
    redis_do(redis, "INCR n");
    redis_save(redis);
    redis_do(redis, "INCR n");
    redis_restart_from_snapshot(redis);
    ck_assert_int_eq(redis_number(redis, "GET n"), 1);
    redis_restart_empty(redis);
    ck_assert_int_eq(redis_number(redis, "DBSIZE"), 0);
}
END_TEST

static usec clock_error(struct redis *redis) {
    return (redis_number(redis, "TIME") - time(NULL)) * SEC;
}

START_TEST(redis_clock_steps_and_gains) {
    const usec day = 86400 * SEC;
    struct redis *redis = redis_boot(redis_with_clock(redis_prepare(NULL)));
    redis_do(redis, "SET k v EX 3600");
    redis_clock_step(redis, day);
    WAIT_UNTIL(redis_number(redis, "EXISTS k") == 0);
    redis_clock_step(redis, -2 * day);
    redis_restart_empty(redis);
    ck_assert_int_lt(clock_error(redis), -day / 2);
    redis_clock_gain(redis, 100000000);
    WAIT_UNTIL(clock_error(redis) > day / 2);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("rig");
    TCase *tests = tcase_create("rig");
    tcase_add_loop_test(tests, killed_test_leaves_no_process_and_no_folder, 0, 2);
    tcase_add_test(tests, relay_delays_and_holds);
    tcase_add_test(tests, relay_loses_replies_and_links);
    tcase_add_test(tests, redis_restarts_from_its_snapshot_or_empty);
    tcase_add_test(tests, redis_clock_steps_and_gains);
    suite_add_tcase(suite, tests);
    return suite;
}
