/* Read-write locks, semaphores, several names at once, and minimum holds. */
#include "tests/support/fleet.h"

#include <check.h>
#include <pthread.h>
#include <string.h>

START_TEST(readers_share_and_exclude_writers) {
    struct fleet fleet = fleet_start();
    struct grant before = grant_ask(fleet.a, "LOCK x");
    talk_ask(fleet.b, "TRY x mode=shared", "BUSY");
    talk_ask(fleet.a, "UNLOCK x", "OK");
    struct grant readers[] = {grant_ask(fleet.a, "TRY x mode=shared"),
                              grant_ask(fleet.b, "TRY x mode=shared"),
                              grant_ask(fleet.b, "TRY x mode=shared owner=2")};
    talk_ask(fleet.a, "LOCK x mode=shared", "OK count=2");
    talk_ask(fleet.a, "LOCK x", "ERR conflict");
    talk_close(fleet.a);
    talk_ask(fleet.b, "UNLOCK x", "OK");
    struct talk *writer = talk_open(fleet.host_a->socket);
    talk_ask(writer, "LOCK x wait=100ms", "BUSY");
    talk_ask(fleet.b, "UNLOCK x owner=2", "OK");
    struct grant after = grant_ask(writer, "TRY x");
    for (int i = 0; i < 3; i++)
        ck_assert(before.token < readers[i].token && readers[i].token < after.token);
}
END_TEST

START_TEST(overlapping_readers_do_not_starve_a_writer) {
    struct fleet fleet = fleet_start();
    struct talk *writer = talk_open((_i ? fleet.host_b : fleet.host_a)->socket);
    talk_ask(fleet.a, "LOCK x mode=shared owner=0", "OK");
    talk_send(writer, "LOCK x");
    int reader = 0;
    for (usec deadline = rig_now() + PATIENCE;; reader = !reader) {
        ck_assert_int_lt(rig_now(), deadline);
        const char *reply = talk_ask(fleet.a, text("TRY x mode=shared owner=%d", !reader), "[OB]*");
        talk_ask(fleet.a, text("UNLOCK x owner=%d", reader), "OK");
        if (line_matches(reply, "BUSY"))
            break;
    }
    talk_expect(writer, "OK");
}
END_TEST

START_TEST(readers_at_the_head_of_the_queue_enter_together) {
    struct fleet fleet = fleet_start();
    struct talk *second = talk_open(host_start(fleet.redis->url)->socket);
    struct talk *writer = talk_open(host_start(fleet.redis->url)->socket);
    struct talk *late = talk_open(fleet.host_b->socket);
    talk_ask(fleet.a, "LOCK x", "OK");
    fleet_enqueue(&fleet, fleet.b, "x", "mode=shared");
    fleet_enqueue(&fleet, second, "x", "mode=shared");
    fleet_enqueue(&fleet, writer, "x", "");
    talk_expect_silence(writer, 100 * MSEC);
    talk_ask(fleet.a, "UNLOCK x", "OK");
    talk_expect(fleet.b, "OK");
    talk_expect(second, "OK");
    talk_expect_silence(writer, 100 * MSEC);
    talk_send(late, "LOCK x mode=shared");
    talk_expect_silence(late, 100 * MSEC);
    talk_ask(fleet.b, "UNLOCK x", "OK");
    talk_ask(second, "UNLOCK x", "OK");
    talk_expect(writer, "OK");
    talk_ask(writer, "UNLOCK x", "OK");
    talk_expect(late, "OK");
}
END_TEST

START_TEST(writer_steps_down_without_a_gap) {
    struct fleet fleet = fleet_start();
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    fleet_enqueue(&fleet, fleet.b, "x", "");
    ck_assert_int_eq(grant_ask(fleet.a, "DOWNGRADE x").token, grant.token);
    talk_expect_silence(fleet.b, 200 * MSEC);
    talk_ask(fleet.a, "UNLOCK x", "OK count=0");
    talk_expect(fleet.b, "OK");
    talk_ask(fleet.a, "DOWNGRADE x", "ERR not-held");
}
END_TEST

START_TEST(stepping_down_lets_waiting_readers_in) {
    struct fleet fleet = fleet_start();
    struct talk *neighbour = talk_open(fleet.host_a->socket);
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    fleet_enqueue(&fleet, fleet.b, "x", "mode=shared wait=8s");
    talk_send(neighbour, "LOCK x mode=shared wait=8s");
    talk_ask(fleet.a, "DOWNGRADE x", "OK");
    ck_assert_int_gt(line_integer(talk_expect(fleet.b, "OK"), "token"), grant.token);
    talk_expect(neighbour, "OK");
    grant_expect_kept(fleet.a, "x", grant);
}
END_TEST

START_TEST(semaphore_has_exactly_its_places_across_hosts) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "TRY x limit=3 owner=1", "OK");
    talk_ask(fleet.a, "TRY x limit=3 owner=1", "OK count=2");
    talk_ask(fleet.a, "TRY x limit=3 owner=2", "OK");
    talk_ask(fleet.b, "TRY x limit=3 owner=3", "OK");
    talk_ask(fleet.a, "TRY x limit=3 owner=4", "BUSY");
    talk_ask(fleet.b, "TRY x limit=3 owner=4", "BUSY");
    talk_ask(fleet.a, "UNLOCK x owner=2", "OK");
    talk_ask(fleet.b, "TRY x limit=3 owner=4", "OK");
    talk_send(fleet.b, "LOCK x limit=3 owner=5 wait=8s");
    talk_expect_silence(fleet.b, 100 * MSEC);
    talk_close(fleet.a);
    talk_expect(fleet.b, "OK");
    talk_ask(fleet.b, "TRY x limit=3 owner=6", "BUSY");
}
END_TEST

START_TEST(another_limit_conflicts_only_while_there_are_holders) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x limit=2", "OK");
    talk_ask(fleet.a, "LOCK x limit=3 owner=2", "ERR conflict");
    talk_ask(fleet.b, "LOCK x limit=3", "ERR conflict");
    talk_ask(fleet.b, "TRY x limit=1", "ERR conflict");
    talk_ask(fleet.a, "UNLOCK x", "OK");
    talk_ask(fleet.a, "LOCK y limit=2", "OK");
    talk_ask(fleet.a, "UNLOCK y", "OK");
    talk_ask(fleet.b, "TRY y limit=3", "OK");
    talk_ask(fleet.b, "TRY x limit=3", "OK");
}
END_TEST

START_TEST(semaphore_and_other_kinds_never_hold_together) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x limit=2", "OK");
    talk_ask(fleet.b, "TRY x", "[BE]*");
    talk_ask(fleet.b, "TRY x mode=shared", "[BE]*");
    talk_ask(fleet.a, "LOCK y", "OK");
    talk_ask(fleet.b, "TRY y limit=2", "[BE]*");
}
END_TEST

START_TEST(several_names_give_a_token_each_in_the_order_asked) {
    struct fleet fleet = fleet_start();
    char *tokens = text("%s", line_field(talk_ask(fleet.a, "LOCK m and=z and=a", "OK count=1"), "token"));
    talk_ask(fleet.a, "CHECK m and=z and=a", text("OK token=%s", tokens));
    for (const char *const *name = WORDS("m", "z", "a"); *name; name++) {
        talk_ask(fleet.a, text("CHECK %s", *name), text("OK token=%s", strsep(&tokens, ",")));
        talk_ask(fleet.b, text("TRY %s", *name), "BUSY");
    }
    talk_ask(fleet.a, "UNLOCK z", "OK count=0");
    talk_ask(fleet.b, "TRY z", "OK");
    talk_ask(fleet.a, "UNLOCK a and=m", "OK count=0");
    talk_ask(fleet.b, "TRY m and=a", "OK");
}
END_TEST

START_TEST(sixty_four_names_fit_in_one_request) {
    struct fleet fleet = fleet_start();
    const char *names = "n0";
    for (int i = 1; i < NAMES_MAX; i++)
        names = text("%s and=n%d", names, i);
    const char *tokens = line_field(talk_ask(fleet.a, text("LOCK %s", names), "OK"), "token");
    ck_assert_int_eq(text_count(tokens, ","), NAMES_MAX - 1);
    talk_ask(fleet.a, text("UNLOCK %s", names), "OK count=0");
    talk_ask(fleet.b, text("TRY %s and=extra", names), "ERR");
    talk_ask(fleet.b, text("TRY %s", names), "OK");
}
END_TEST

START_TEST(refused_set_of_names_leaves_nothing_held) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK m", "OK");
    talk_ask(fleet.a, _i ? "LOCK a and=m and=z wait=200ms" : "TRY a and=m and=z", "BUSY");
    talk_ask(fleet.a, "CHECK a", "ERR not-held");
    talk_ask(fleet.a, "CHECK z", "ERR not-held");
    /* A wait that has run out gives its names back as it answers, not before. */
    talk_ask(fleet.b, _i ? "LOCK a and=z wait=10s" : "TRY a and=z", "OK");
}
END_TEST

struct taker {
    struct talk *talk;
    const char *names;
};

static void *take_a_thousand_times(void *subject) {
    struct taker *taker = subject;
    const char *lock = text("LOCK %s", taker->names), *unlock = text("UNLOCK %s", taker->names);
    for (int i = 0; i < 1000; i++) {
        talk_ask(taker->talk, lock, "OK count=1");
        talk_ask(taker->talk, unlock, "OK count=0");
    }
    return NULL;
}

START_TEST(opposite_orders_do_not_deadlock) {
    struct fleet fleet = fleet_start();
    struct taker takers[] = {
        {fleet.a, "x and=y"}, {fleet.b, "y and=x"}, {talk_open(fleet.host_a->socket), "y and=z and=x"}};
    pthread_t threads[3];
    for (int i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, take_a_thousand_times, &takers[i]);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    fleet_await_no_locks(&fleet);
}
END_TEST

START_TEST(kept_name_stays_taken_after_unlock_or_close) {
    struct fleet fleet = fleet_start();
    usec sent = rig_now();
    talk_ask(fleet.a, "LOCK x keep=700ms", "OK");
    talk_ask(fleet.a, "LOCK y keep=1h", "OK");
    if (_i)
        talk_close(fleet.a);
    else
        talk_ask(fleet.a, "UNLOCK x and=y", "OK count=0");
    talk_ask(_i ? talk_open(fleet.host_a->socket) : fleet.b, "LOCK x wait=8s", "OK");
    ck_assert_int_ge(rig_now() - sent, 700 * MSEC);
    talk_ask(fleet.b, "TRY y", "BUSY");
    talk_ask(talk_open(fleet.host_a->socket), "TRY y", "BUSY");
}
END_TEST

START_TEST(kept_name_outlives_its_daemon_but_promises_no_more_validity) {
    struct fleet fleet = fleet_start("--lease", "1s");
    ck_assert_int_le(line_integer(talk_ask(fleet.a, "LOCK x keep=1h", "OK"), "valid_ms"), 1000);
    host_signal(fleet.host_a, SIGKILL);
    talk_ask(fleet.b, "LOCK x wait=1.3s", "BUSY");
}
END_TEST

START_TEST(keep_counts_from_a_grant_that_was_waited_for) {
    struct fleet fleet = fleet_start();
    struct talk *keeper = _i ? fleet.b : talk_open(fleet.host_a->socket);
    talk_ask(fleet.a, "LOCK x", "OK");
    talk_send(keeper, "LOCK x keep=500ms");
    talk_expect_silence(keeper, 400 * MSEC);
    usec released = rig_now();
    talk_ask(fleet.a, "UNLOCK x", "OK");
    talk_expect(keeper, "OK");
    talk_ask(keeper, "UNLOCK x", "OK");
    talk_ask(fleet.a, "LOCK x wait=8s", "OK");
    ck_assert_int_ge(rig_now() - released, 500 * MSEC);
}
END_TEST

START_TEST(keep_can_be_waived) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x keep=1h", "OK");
    talk_ask(fleet.a, "UNLOCK x keep=0", "OK count=0");
    talk_ask(fleet.b, "TRY x", "OK");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("kinds");
    TCase *tests = tcase_create("kinds");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, readers_share_and_exclude_writers);
    tcase_add_loop_test(tests, overlapping_readers_do_not_starve_a_writer, 0, 2);
    tcase_add_test(tests, readers_at_the_head_of_the_queue_enter_together);
    tcase_add_test(tests, writer_steps_down_without_a_gap);
    tcase_add_test(tests, stepping_down_lets_waiting_readers_in);
    tcase_add_test(tests, semaphore_has_exactly_its_places_across_hosts);
    tcase_add_test(tests, another_limit_conflicts_only_while_there_are_holders);
    tcase_add_test(tests, semaphore_and_other_kinds_never_hold_together);
    tcase_add_test(tests, several_names_give_a_token_each_in_the_order_asked);
    tcase_add_test(tests, sixty_four_names_fit_in_one_request);
    tcase_add_loop_test(tests, refused_set_of_names_leaves_nothing_held, 0, 2);
    tcase_add_test(tests, opposite_orders_do_not_deadlock);
    tcase_add_loop_test(tests, kept_name_stays_taken_after_unlock_or_close, 0, 2);
    tcase_add_test(tests, kept_name_outlives_its_daemon_but_promises_no_more_validity);
    tcase_add_loop_test(tests, keep_counts_from_a_grant_that_was_waited_for, 0, 2);
    tcase_add_test(tests, keep_can_be_waived);
    suite_add_tcase(suite, tests);
    return suite;
}
