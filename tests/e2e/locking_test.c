/* Exclusive locks on a healthy Redis: ownership, waiting, closing, and fixed leases. */

#include "tests/support/fleet.h"

#include <check.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <unistd.h>

/* Loop tests run once with a rival on A's own host, and once with one on the other. */
static struct talk *rival_of_a(const struct fleet *fleet, int elsewhere) {
    return elsewhere ? fleet->b : talk_open(fleet->host_a->socket);
}

START_TEST(grant_promises_no_more_than_redis_keeps) {
    struct fleet fleet = fleet_start("--lease", "2s");
    relay_delay(fleet.relay, 50 * MSEC);
    struct grant grant = grant_ask(fleet.a, "LOCK x");
    ck_assert_int_gt(grant.token, 0);
    ck_assert_int_lt(grant.token, INT64_C(1) << 53);
    ck_assert_int_gt(grant.deadline, rig_now());
    ck_assert_int_lt(grant.deadline, rig_now() + 2 * SEC);
    relay_refuse(fleet.relay);
    talk_ask(fleet.b, "LOCK x", "OK");
    ck_assert_int_ge(rig_now(), grant.deadline);
}
END_TEST

START_TEST(held_lock_keeps_others_out_until_released) {
    struct fleet fleet = fleet_start();
    struct talk *rival = rival_of_a(&fleet, _i);
    struct grant first = grant_ask(fleet.a, "LOCK x");
    talk_ask(rival, "TRY x", "BUSY");
    talk_ask(rival, "LOCK x wait=0", "BUSY");
    talk_ask(rival, "UNLOCK x", "ERR not-held");
    talk_ask(rival, "CHECK x", "ERR not-held");
    talk_ask(rival, "EXTEND x lease=1s", "ERR not-held");
    talk_send(rival, "LOCK x");
    talk_expect_silence(rival, 100 * MSEC);
    talk_ask(fleet.a, "UNLOCK x", "OK count=0");
    ck_assert_int_gt(line_integer(talk_expect(rival, "OK count=1"), "token"), first.token);
    talk_ask(fleet.a, "UNLOCK x", "ERR not-held");
    talk_ask(fleet.a, "TRY x", "BUSY");
}
END_TEST

START_TEST(timed_wait_ends_in_busy_and_leaves_the_queue) {
    struct fleet fleet = fleet_start();
    struct talk *rival = rival_of_a(&fleet, _i);
    talk_ask(fleet.a, "LOCK x", "OK");
    usec sent = rig_now();
    talk_ask(rival, "LOCK x wait=300ms", "BUSY");
    ck_assert_int_ge(rig_now() - sent, 300 * MSEC);
    talk_ask(fleet.a, "UNLOCK x", "OK");
    talk_ask(fleet.a, "LOCK x wait=10s", "OK");
    talk_ask(rival, "CHECK x", "ERR not-held");
}
END_TEST

START_TEST(reentry_counts_and_keeps_the_first_terms) {
    struct fleet fleet = fleet_start();
    const char *token = line_field(talk_ask(fleet.a, "LOCK x", "OK count=1"), "token");
    talk_ask(fleet.a, "LOCK x lease=50ms", text("OK count=2 token=%s", token));
    talk_ask(fleet.a, "TRY x", text("OK count=3 token=%s", token));
    talk_expect_silence(fleet.a, 150 * MSEC);
    talk_ask(fleet.a, "CHECK x", "OK count=3");
    talk_ask(fleet.a, "UNLOCK x", "OK count=2");
    talk_ask(fleet.a, "UNLOCK x", "OK count=1");
    talk_ask(fleet.b, "TRY x", "BUSY");
    talk_ask(fleet.a, "UNLOCK x", "OK count=0");
    talk_ask(fleet.b, "TRY x", "OK");
}
END_TEST

START_TEST(owners_on_one_connection_exclude_each_other) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x owner=t1", "OK count=1");
    talk_ask(fleet.a, "TRY x owner=t2", "BUSY");
    talk_ask(fleet.a, "TRY x", "BUSY");
    talk_ask(fleet.a, "UNLOCK x", "ERR not-held");
    talk_ask(fleet.a, "CHECK x owner=t2", "ERR not-held");
    talk_ask(talk_open(fleet.host_a->socket), "UNLOCK x owner=t1", "ERR not-held");
    talk_send(fleet.a, "@2 LOCK x owner=t2");
    talk_ask(fleet.a, "@1 LOCK x owner=t1", "@1 OK count=2");
    talk_ask(fleet.a, "UNLOCK x owner=t1", "OK count=1");
    talk_send(fleet.a, "UNLOCK x owner=t1");
    talk_skip_to(fleet.a, "@2 OK count=1");
}
END_TEST

START_TEST(doubtful_second_requests_are_conflicts) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x", "OK");
    talk_ask(fleet.a, "LOCK x mode=shared", "ERR conflict");
    talk_ask(fleet.a, "LOCK x limit=2", "ERR conflict");
    talk_ask(fleet.a, "@1 LOCK x", "@1 ERR conflict");
    talk_ask(fleet.a, "EXTEND x lease=5s", "ERR conflict");
    talk_send(fleet.b, "@1 LOCK x owner=t");
    talk_ask(fleet.b, "@2 LOCK x owner=t", "@2 ERR conflict");
    talk_ask(fleet.a, "UNLOCK x", "OK count=0");
    talk_expect(fleet.b, "@1 OK count=1");
}
END_TEST

START_TEST(untagged_wait_holds_up_later_requests_and_tagged_does_not) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x and=y", "OK");
    talk_send(fleet.b, "@7 LOCK x");
    talk_ask(fleet.b, "PING", "OK");
    talk_send(fleet.b, "LOCK y\nCHECK nothing");
    talk_expect_silence(fleet.b, 100 * MSEC);
    talk_ask(fleet.a, "UNLOCK x", "OK");
    talk_expect(fleet.b, "@7 OK token=*");
    talk_ask(fleet.a, "UNLOCK y", "OK");
    talk_expect(fleet.b, "OK token=*");
    talk_expect(fleet.b, "ERR not-held");
}
END_TEST

START_TEST(cancelled_wait_is_never_granted) {
    struct fleet fleet = fleet_start();
    struct talk *rival = rival_of_a(&fleet, _i);
    talk_ask(fleet.a, "@1 LOCK x", "@1 OK");
    talk_ask(fleet.a, "CANCEL 1", "OK cancelled=0");
    talk_send(rival, "@1 LOCK x\nCANCEL 1");
    const char *both = text("%s\n", talk_expect(rival, "?*"));
    both = text("%s%s", both, talk_expect(rival, "?*"));
    ck_assert_msg(strstr(both, "@1 ERR cancelled") && strstr(both, "OK cancelled=1"), "%s", both);
    talk_ask(fleet.a, "UNLOCK x", "OK count=0");
    fleet_await_no_locks(&fleet);
    talk_ask(rival, "CHECK x", "ERR not-held");
}
END_TEST

START_TEST(waiter_gets_lock_when_holder_dies) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x", "OK");
    talk_ask(fleet.a, "LOCK x", "OK count=2");
    struct child *holder = child_fork();
    if (!holder)
        _exit(pause());
    talk_close(fleet.a);
    struct talk *rival = rival_of_a(&fleet, _i);
    talk_send(rival, "LOCK x wait=10s");
    talk_expect_silence(rival, 100 * MSEC);
    child_signal(holder, SIGKILL);
    talk_expect(rival, "OK count=1");
}
END_TEST

START_TEST(waiter_that_closes_gives_up_its_place) {
    struct fleet fleet = fleet_start();
    struct talk *rival = rival_of_a(&fleet, _i);
    talk_ask(fleet.a, "LOCK x", "OK");
    talk_ask(rival, "LOCK y", "OK");
    talk_send(rival, "LOCK x");
    talk_expect_silence(rival, 50 * MSEC);
    talk_close(rival);
    talk_ask(fleet.a, "LOCK y wait=10s", "OK");
    talk_ask(fleet.a, "UNLOCK x and=y", "OK");
    fleet_await_no_locks(&fleet);
}
END_TEST

START_TEST(half_close_keeps_locks_and_waits) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK y", "OK");
    talk_send(fleet.a, "LOCK x\nLOCK y");
    talk_half_close(fleet.a);
    talk_expect(fleet.a, "OK");
    talk_ask(fleet.b, "LOCK x wait=100ms", "BUSY");
    talk_ask(fleet.b, "UNLOCK y", "OK");
    talk_expect(fleet.a, "OK");
    talk_ask(fleet.b, "TRY y", "BUSY");
    talk_close(fleet.a);
    talk_ask(fleet.b, "LOCK x and=y wait=10s", "OK");
}
END_TEST

START_TEST(fixed_lease_ends_by_itself_and_is_lost_until_unlocked) {
    struct fleet fleet = fleet_start();
    struct talk *rival = rival_of_a(&fleet, _i);
    usec sent = rig_now();
    const char *reply = talk_ask(fleet.a, "LOCK x lease=700ms owner=t", "OK");
    struct grant grant = grant_parse(reply, sent);
    ck_assert_int_le(line_integer(reply, "valid_ms"), 700);
    talk_ask(fleet.a, "LOCK x owner=t", "OK count=2");
    talk_ask(rival, "LOCK x wait=10s", "OK");
    ck_assert_int_ge(rig_now(), grant.deadline);
    talk_expect(fleet.a, text("* LOST x token=%s reason=expired owner=t", line_field(reply, "token")));
    talk_ask(fleet.a, "CHECK x owner=t", "ERR lost");
    talk_ask(fleet.a, "EXTEND x owner=t lease=5s", "ERR lost");
    talk_ask(fleet.a, "UNLOCK x owner=t", "ERR lost");
    talk_ask(fleet.a, "UNLOCK x owner=t", "ERR not-held");
    talk_ask(fleet.a, "TRY x owner=t", "BUSY");
}
END_TEST

START_TEST(extend_lengthens_a_fixed_lease_and_never_shortens_it) {
    struct fleet fleet = fleet_start();
    struct grant first = grant_ask(fleet.a, "LOCK x lease=1s");
    struct grant extended = grant_ask(fleet.a, "EXTEND x lease=20s");
    ck_assert_int_eq(extended.token, first.token);
    ck_assert_int_gt(extended.deadline, first.deadline + 10 * SEC);
    talk_ask(fleet.a, "EXTEND x lease=10ms", "OK");
    relay_refuse(fleet.relay); /* so that only what Redis already knows keeps the lock */
    talk_ask(fleet.b, "LOCK x wait=2.5s", "BUSY");
    grant_expect_kept(fleet.a, "x", first);
    relay_heal(fleet.relay);
}
END_TEST

START_TEST(odd_durations_are_honoured_or_refused) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK busy", "OK");
    for (const char *const *bad = WORDS("-1", "nan", "inf", "1e30", "99999999999999999999d", ""); *bad; bad++)
        for (const char *const *option = WORDS("wait", "lease", "keep"); *option; option++)
            talk_ask(fleet.a, text("LOCK x %s=%s", *option, *bad), "ERR bad-request");
    for (const char *const *tiny = WORDS("0", "0.0001"); *tiny; tiny++) {
        talk_ask(fleet.a, text("LOCK busy wait=%s", *tiny), "[BE]*");
        if (line_matches(talk_ask(fleet.a, text("LOCK x lease=%s", *tiny), "[OE]*"), "OK")) {
            talk_expect(fleet.a, "* LOST x reason=expired");
            talk_ask(fleet.a, "UNLOCK x", "ERR lost");
        }
    }
    usec sent = rig_now();
    ck_assert_int_le(line_integer(talk_ask(fleet.a, "LOCK x lease=0.5", "OK"), "valid_ms"), 500);
    talk_expect(fleet.a, "* LOST x reason=expired");
    ck_assert_int_ge(rig_now() - sent, 490 * MSEC);
}
END_TEST

START_TEST(no_character_in_a_name_is_special) {
    struct fleet fleet = fleet_start();
    const char *const *names = WORDS("a", "A", "a:queue", "{a}", "a}", "a*", "a%20b", "a%0Ab", "a%25",
                                     "marker", "%C3%A9", "e%CC%81", "wait%3D5s", "k=v", text("%01024d", 7));
    for (const char *const *name = names; *name; name++)
        talk_ask(fleet.a, text("TRY %s", *name), "OK count=1");
    for (const char *const *name = names; *name; name++) {
        talk_ask(fleet.b, text("TRY %s", *name), "BUSY");
        talk_ask(fleet.a, text("UNLOCK %s", *name), "OK count=0");
        talk_ask(fleet.b, text("TRY %s", *name), "OK");
    }
}
END_TEST

START_TEST(namespaces_do_not_share_locks) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x", "OK");
    talk_ask(talk_open(host_start(fleet.redis->url, "--namespace", "other")->socket), "TRY x", "OK");
}
END_TEST

enum { ADDERS = 50, ADDITIONS = 40 };
static atomic_int counter;

static void *add_under_lock(void *talk) {
    for (int i = 0; i < ADDITIONS; i++) {
        talk_ask(talk, "LOCK x", "OK count=1");
        int seen = counter;
        sched_yield();
        counter = seen + 1;
        talk_ask(talk, "UNLOCK x", "OK count=0");
    }
    return NULL;
}

/* All adders are one process, and the two daemons share a host_name: neither makes an owner. */
START_TEST(fifty_clients_count_exactly) {
    struct fleet fleet = fleet_start("--host-name", "twin");
    pthread_t threads[ADDERS];
    for (int i = 0; i < ADDERS; i++)
        pthread_create(&threads[i], NULL, add_under_lock,
                       talk_open((_i && i % 2 ? fleet.host_b : fleet.host_a)->socket));
    for (int i = 0; i < ADDERS; i++)
        pthread_join(threads[i], NULL);
    ck_assert_int_eq(counter, ADDERS * ADDITIONS);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("locking");
    TCase *tests = tcase_create("locking");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, grant_promises_no_more_than_redis_keeps);
    tcase_add_loop_test(tests, held_lock_keeps_others_out_until_released, 0, 2);
    tcase_add_loop_test(tests, timed_wait_ends_in_busy_and_leaves_the_queue, 0, 2);
    tcase_add_test(tests, reentry_counts_and_keeps_the_first_terms);
    tcase_add_test(tests, owners_on_one_connection_exclude_each_other);
    tcase_add_test(tests, doubtful_second_requests_are_conflicts);
    tcase_add_test(tests, untagged_wait_holds_up_later_requests_and_tagged_does_not);
    tcase_add_loop_test(tests, cancelled_wait_is_never_granted, 0, 2);
    tcase_add_loop_test(tests, waiter_gets_lock_when_holder_dies, 0, 2);
    tcase_add_loop_test(tests, waiter_that_closes_gives_up_its_place, 0, 2);
    tcase_add_test(tests, half_close_keeps_locks_and_waits);
    tcase_add_loop_test(tests, fixed_lease_ends_by_itself_and_is_lost_until_unlocked, 0, 2);
    tcase_add_test(tests, extend_lengthens_a_fixed_lease_and_never_shortens_it);
    tcase_add_test(tests, odd_durations_are_honoured_or_refused);
    tcase_add_test(tests, no_character_in_a_name_is_special);
    tcase_add_test(tests, namespaces_do_not_share_locks);
    tcase_add_loop_test(tests, fifty_clients_count_exactly, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
