/* The line protocol on a real daemon: framing, order, bad input, half-close and WATCH. */
#include "tests/support/fleet.h"

#include <check.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static struct host *host;
static struct talk *a, *b;

static void start(void) {
    host = host_start(fleet_redis()->url);
    a = talk_open(host->socket);
    b = talk_open(host->socket);
}

static void send_text(struct talk *talk, const char *bytes) {
    talk_write(talk, bytes, strlen(bytes));
}

/* Returns once the daemon has taken the request and left it waiting. */
static void send_waiting(struct talk *talk, const char *request) {
    struct talk *watcher = talk_open(host->socket);
    talk_ask(watcher, "WATCH", "ROW event=start");
    talk_send(talk, "%s", request);
    talk_skip_to(watcher, "ROW event=wait");
    talk_close(watcher);
}

START_TEST(daemon_introduces_itself) {
    talk_ask(a, "PING", "OK");
    talk_ask(a, "hello", text("OK protocol=1 version=%s host=%s", LOCKD_VERSION, host->name));
    talk_ask(a, "@h HELP", "@h ROW verb=LOCK options=wait,*");
    talk_skip_to(a, "@h ROW verb=INIT");
    talk_expect(a, "@h OK");
}
END_TEST

START_TEST(lines_may_come_in_any_pieces) {
    const char *lines = "\r\n \t\nlock\tx  NOTE=hi\r\n\nUNLOCK x\n";
    for (const char *byte = lines; *byte; byte++) {
        talk_write(a, byte, 1);
        talk_ask(b, "PING", "OK");
    }
    talk_expect(a, "OK count=1");
    talk_expect(a, "OK count=0");
    talk_ask(a, "HELLO", "OK protocol=1");
}
END_TEST

START_TEST(odd_names_are_unrelated_locks_and_come_back_escaped) {
    const char *const *names = WORDS("a", "A", "a:queue", "{a}", "a*", "a%20b", "a%0Ab", "a%25", "wait%3D1",
                                     "a=b", "%C3%A9", "e%CC%81", text("%01024d", 0));
    for (const char *const *name = names; *name; name++) {
        talk_ask(a, text("TRY %s", *name), "OK count=1");
        talk_ask(b, text("TRY %s", *name), "BUSY");
    }
    talk_ask(a, "LOCK x%20%1B%25 lease=200ms owner=t%201", "OK");
    talk_expect(a, "* LOST x%20%1B%25 reason=expired owner=t%201");
}
END_TEST

START_TEST(bad_request_costs_neither_connection_nor_lock) {
    struct grant grant = grant_ask(a, "LOCK x");
    talk_ask(a, "FROB", "ERR bad-request *FROB*");
    talk_ask(a, "@1 UNLOCK x frob=1", "@1 ERR bad-request *frob=*");
    talk_ask(a, "LOCK wait=5s", "ERR bad-request *%3D*");
    talk_ask(a, "LOCK y lease=nan", "ERR bad-request lease=");
    talk_ask(a, text("LOCK %01025d", 0), "ERR too-long");
    talk_write(a, "UNLOCK x\0y\n", 11);
    talk_expect(a, "ERR bad-request");
    grant_expect_kept(a, "x", grant);
}
END_TEST

START_TEST(long_line_gets_one_error_and_none_of_it_runs) {
    struct grant grant = grant_ask(a, "LOCK x");
    talk_ask(a, text("%-*s\r", LINE_SIZE_MAX, "PING"), "OK");
    for (int length = LINE_SIZE_MAX + 1; length < 20 * LINE_SIZE_MAX; length += length < 16390 ? 1 : length)
        talk_ask(a, text("@9 %*s", length - 3, "UNLOCK x"), "@9 ERR too-long");
    grant_expect_kept(a, "x", grant);
}
END_TEST

START_TEST(untagged_request_holds_up_those_behind_it) {
    talk_ask(b, "LOCK x", "OK");
    send_waiting(a, "LOCK x\nFROB\n@1 PING\nUNLOCK x");
    talk_expect_silence(a, 50 * MSEC);
    talk_ask(b, "UNLOCK x", "OK");
    talk_expect(a, "OK count=1");
    talk_expect(a, "ERR bad-request");
    talk_expect(a, "@1 OK");
    talk_expect(a, "OK count=0");
}
END_TEST

START_TEST(tagged_request_holds_up_nothing_and_can_be_cancelled) {
    talk_ask(b, "LOCK x", "OK");
    talk_send(a, "@w LOCK x");
    talk_ask(a, "PING", "OK");
    talk_ask(b, "CANCEL w", "OK cancelled=0");
    talk_ask(a, "@c CANCEL w", "@w ERR cancelled");
    talk_expect(a, "@c OK cancelled=1");
    talk_ask(a, "CANCEL w", "OK cancelled=0");
}
END_TEST

START_TEST(long_pipeline_behind_a_wait_is_answered_in_order) {
    enum { PINGS = 10000 };
    static char pings[PINGS * 12];
    for (int i = 0, length = 0; i < PINGS; i++)
        length += sprintf(pings + length, "@%d PING\n", i);
    talk_ask(b, "LOCK x", "OK");
    send_waiting(a, "LOCK x");
    send_text(a, pings);
    talk_ask(b, "UNLOCK x", "OK");
    talk_expect(a, "OK count=1");
    for (int i = 0; i < PINGS; i++)
        talk_expect(a, text("@%d OK", i));
    talk_ask(a, "UNLOCK x", "OK count=0");
}
END_TEST

START_TEST(half_closed_client_keeps_its_locks_and_waits) {
    talk_ask(b, "LOCK y", "OK");
    send_waiting(a, "LOCK x\nLOCK y\nLOCK z lease=200ms");
    talk_half_close(a);
    talk_expect(a, "OK count=1");
    talk_ask(b, "TRY x", "BUSY");
    talk_ask(b, "UNLOCK y", "OK");
    talk_expect(a, "OK count=1");
    talk_expect(a, "OK count=1");
    talk_expect(a, "* LOST z reason=expired");

    usec cpu = process_cpu(host->child->pid);
    talk_expect_silence(a, SEC);
    ck_assert_msg(process_cpu(host->child->pid) - cpu < 100 * MSEC, "the daemon spins");
    talk_ask(b, "TRY y", "BUSY");
    talk_close(a);
    talk_ask(b, "LOCK y", "OK");
}
END_TEST

START_TEST(half_closed_client_with_nothing_left_is_let_go) {
    send_text(a, "LOCK x\nUNLOCK x\nLOCK unfinished");
    talk_half_close(a);
    talk_expect(a, "OK count=1");
    talk_expect(a, "OK count=0");
    talk_expect(a, "ERR bad-request *newline*");
    talk_expect_end(a);
}
END_TEST

START_TEST(client_that_shuts_its_read_side_keeps_its_locks) {
    talk_ask(a, "LOCK x", "OK");
    talk_ask(a, "LOCK y", "OK");
    shutdown(a->fd, SHUT_RD);
    talk_send(a, "UNLOCK y");
    talk_ask(b, "LOCK y", "OK");
    talk_ask(b, "LOCK x wait=100ms", "BUSY");
    talk_close(a);
    talk_ask(b, "LOCK x", "OK");
}
END_TEST

enum { WAITING, REPLY_UNREAD, INPUT_UNREAD, HALF_CLOSED, PLIGHTS };

START_TEST(death_is_noticed_whatever_the_client_was_doing) {
    talk_ask(a, "LOCK x", "OK");
    talk_ask(b, "LOCK y", "OK");
    send_waiting(a, _i == WAITING ? "LOCK y" : "PING\nLOCK y");
    if (_i == INPUT_UNREAD)
        talk_send(a, "%*s", 4 * LINE_SIZE_MAX, "PING");
    if (_i == HALF_CLOSED)
        talk_half_close(a);
    talk_ask(b, "LOCK x wait=50ms", "BUSY");
    talk_close(a);
    talk_ask(b, "LOCK x", "OK");
}
END_TEST

START_TEST(watcher_sees_each_event_under_its_prefix) {
    struct talk *watcher = talk_open(host->socket);
    talk_ask(watcher, "@w WATCH job", "@w ROW event=start");
    talk_ask(a, "LOCK other", "OK");
    struct grant grant = grant_ask(a, "LOCK job%201 note=a%0Ab");
    talk_skip_to(watcher,
                 text("@w ROW event=grant name=job%%201 mode=exclusive token=%lld note=a%%0Ab pid=%d "
                      "command=protocol_test waited_ms=*",
                      (long long)grant.token, getpid()));
    talk_ask(b, "LOCK job%201 wait=50ms", "BUSY");
    talk_expect(watcher, "@w ROW event=wait");
    talk_expect(watcher, "@w ROW event=give-up waited_ms=*");
    talk_ask(a, "UNLOCK other", "OK");
    talk_ask(a, "UNLOCK job%201", "OK");
    talk_expect(watcher, "@w ROW event=release name=job%201 held_ms=*");
    talk_ask(a, "LOCK job2 lease=200ms", "OK");
    talk_skip_to(watcher, "@w ROW event=loss name=job2 reason=expired");
    talk_send(watcher, "CANCEL w");
    talk_skip_to(watcher, "@w ERR cancelled");
    talk_expect(watcher, "OK cancelled=1");
}
END_TEST

START_TEST(slow_watcher_is_told_how_many_events_it_missed) {
    enum { CYCLES = 1000 };
    const char *name = text("%01000d", 0);
    talk_ask(b, "WATCH", "ROW event=start");
    for (int i = 0; i < CYCLES; i++) {
        talk_ask(a, text("LOCK %s\nUNLOCK %s", name, name), "OK count=1");
        talk_expect(a, "OK count=0");
    }
    int64_t seen = 0;
    int64_t missed = 0;
    while (seen + missed < 2 * CYCLES) {
        const char *row = talk_expect(b, "ROW");
        if (line_matches(row, "ROW event=missed"))
            missed += line_integer(row, "count");
        else
            seen += !line_matches(row, "ROW event=wait");
    }
    ck_assert(seen > 0 && missed > 0);
    talk_ask(a, "LOCK last", "OK");
    talk_skip_to(b, "ROW event=grant name=last");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("protocol");
    TCase *tests = tcase_create("protocol");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_checked_fixture(tests, start, NULL);
    tcase_add_test(tests, daemon_introduces_itself);
    tcase_add_test(tests, lines_may_come_in_any_pieces);
    tcase_add_test(tests, odd_names_are_unrelated_locks_and_come_back_escaped);
    tcase_add_test(tests, bad_request_costs_neither_connection_nor_lock);
    tcase_add_test(tests, long_line_gets_one_error_and_none_of_it_runs);
    tcase_add_test(tests, untagged_request_holds_up_those_behind_it);
    tcase_add_test(tests, tagged_request_holds_up_nothing_and_can_be_cancelled);
    tcase_add_test(tests, long_pipeline_behind_a_wait_is_answered_in_order);
    tcase_add_test(tests, half_closed_client_keeps_its_locks_and_waits);
    tcase_add_test(tests, half_closed_client_with_nothing_left_is_let_go);
    tcase_add_test(tests, client_that_shuts_its_read_side_keeps_its_locks);
    tcase_add_loop_test(tests, death_is_noticed_whatever_the_client_was_doing, 0, PLIGHTS);
    tcase_add_test(tests, watcher_sees_each_event_under_its_prefix);
    tcase_add_test(tests, slow_watcher_is_told_how_many_events_it_missed);
    suite_add_tcase(suite, tests);
    return suite;
}
