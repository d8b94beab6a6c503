/* The torture run's checker finds each kind of violation, and nothing in histories that keep the promises. */
#include "daemon/base/memory.h"
#include "tests/support/history.h"

#include <check.h>

static struct hold holds[16];
static struct history history = {.holds = holds, .hosts = 2, .lease = SEC};

/* An exclusive hold of name 0, with a deadline a lease after its request. Times are in milliseconds. */
static struct hold *add(usec granted_ms, usec released_ms, int64_t token) {
    struct hold *hold = &holds[history.hold_count++];
    *hold = (struct hold){.asked = granted_ms * MSEC - 1,
                          .granted = granted_ms * MSEC,
                          .deadline = granted_ms * MSEC - 1 + SEC,
                          .released = released_ms * MSEC,
                          .downgraded = NEVER,
                          .told = NEVER,
                          .token = token};
    return hold;
}

static void add_place(usec granted_ms, usec released_ms) {
    struct hold *hold = add(granted_ms, released_ms, 1);
    hold->mode = MODE_SEMAPHORE;
    hold->limit = 2;
}

static void expect_clean(void) {
    ck_assert_uint_eq(history_check(&history).violations, 0);
}

static void expect_only(enum violation violation) {
    struct verdict verdict = history_check(&history);
    ck_assert_uint_eq(verdict.findings[violation].count, 1);
    ck_assert_uint_eq(verdict.violations, 1);
}

START_TEST(holds_of_one_name_may_touch_but_not_overlap) {
    add(20, 30, 2);
    add(10, 20, 1);
    add(15, 25, 1)->name = 1;
    expect_clean();
    add(29, 40, 3);
    expect_only(VIOLATION_OVERLAP);
}
END_TEST

START_TEST(hold_counts_until_its_deadline_though_it_was_told) {
    add(10, 5000, 1)->told = 500 * MSEC;
    add(1010, 1020, 3);
    expect_clean();
    add(1000, 1005, 2);
    expect_only(VIOLATION_OVERLAP);
}
END_TEST

START_TEST(readers_share_but_not_with_a_writer) {
    add(10, 90, 2)->mode = MODE_SHARED;
    add(20, 30, 1)->mode = MODE_SHARED;
    expect_clean();
    add(40, 50, 3);
    expect_only(VIOLATION_OVERLAP);
}
END_TEST

START_TEST(readers_may_join_a_writer_only_after_it_steps_down) {
    add(10, 90, 1)->downgraded = 50 * MSEC;
    add(60, 70, 2)->mode = MODE_SHARED;
    expect_clean();
    add(20, 30, 2)->mode = MODE_SHARED;
    expect_only(VIOLATION_OVERLAP);
}
END_TEST

START_TEST(semaphore_has_only_its_places) {
    add_place(10, 90);
    add_place(20, 30);
    add_place(30, 60);
    expect_clean();
    add_place(40, 50);
    expect_only(VIOLATION_LIMIT);
}
END_TEST

START_TEST(kept_name_is_taken_after_its_release) {
    add(10, 20, 1)->kept_until = 50 * MSEC;
    add(50, 60, 3);
    expect_clean();
    add(30, 40, 2);
    expect_only(VIOLATION_KEEP);
}
END_TEST

START_TEST(kept_place_counts_against_the_limit) {
    add_place(10, 20);
    holds[0].kept_until = 90 * MSEC;
    add_place(30, 60);
    expect_clean();
    add_place(40, 50);
    expect_only(VIOLATION_KEEP);
}
END_TEST

/* Host 0 grants a keep at 1 s, and Redis loses data from 3 to 4 s. */
static const struct {
    struct absence absence;
    bool excused;
} absences[] = {
    {{ABSENCE_SILENCE, 0, 2900 * MSEC, 3100 * MSEC}, true},
    {{ABSENCE_SILENCE, 1, 2900 * MSEC, 3100 * MSEC}, false},
    {{ABSENCE_SILENCE, 0, 1500 * MSEC, 2900 * MSEC}, false},
    {{ABSENCE_SILENCE, 0, 4100 * MSEC, 4900 * MSEC}, false},
    {{ABSENCE_RESTART, 0, 2900 * MSEC, 3100 * MSEC}, false},
    {{ABSENCE_RESTART, 0, 2900 * MSEC, 3900 * MSEC}, true},
    {{ABSENCE_AMNESIA, 0, 1500 * MSEC, 1600 * MSEC}, true},
    {{ABSENCE_AMNESIA, 0, 500 * MSEC, 600 * MSEC}, false},
    {{ABSENCE_AMNESIA, 0, 4100 * MSEC, 4200 * MSEC}, false},
};

static void add_keep_and_loss(const struct absence *absence) {
    static const struct data_loss loss = {3 * SEC, 4 * SEC};
    add(1000, 1010, 1)->kept_until = 9 * SEC;
    history.losses = &loss;
    history.absences = absence;
    history.loss_count = history.absence_count = 1;
}

START_TEST(keep_outlasts_a_loss_unless_its_daemon_is_absent) {
    add_keep_and_loss(&absences[_i].absence);
    ck_assert_uint_eq(history_check(&history).tested_keeps, !absences[_i].excused);
    add(5000, 5010, 2);
    if (absences[_i].excused)
        expect_clean();
    else
        expect_only(VIOLATION_KEEP);
}
END_TEST

START_TEST(keep_needs_no_daemon_until_data_is_lost) {
    static const struct absence absence = {ABSENCE_AMNESIA, 0, 1500 * MSEC, 1600 * MSEC};
    add_keep_and_loss(&absence);
    add(2000, 2010, 2);
    expect_only(VIOLATION_KEEP);
}
END_TEST

START_TEST(token_must_pass_all_that_it_conflicts_with) {
    add(10, 20, 5)->mode = _i == 1 ? MODE_SHARED : MODE_EXCLUSIVE;
    add(30, 40, 5)->mode = _i == 2 ? MODE_SHARED : MODE_EXCLUSIVE;
    expect_only(VIOLATION_TOKEN);
}
END_TEST

START_TEST(grant_read_after_its_deadline_is_ordered_by_its_request) {
    add(5, 6, 1);
    add(1500, 9000, 3)->told = 1600 * MSEC;
    struct hold *late = add(2000, 2001, 2);
    late->asked = 10 * MSEC;
    late->deadline = 1010 * MSEC;
    expect_clean();
    holds[2].token = 1;
    expect_only(VIOLATION_TOKEN);
}
END_TEST

START_TEST(notice_after_the_deadline_needs_an_excuse) {
    add(10, 1100, 1)->told = 850 * MSEC;
    add(2000, 3100, 2)->silence = 500 * MSEC;
    add(4000, 5100, 3)->fixed = true;
    expect_clean();
    add(6000, 7100, 4)->told = 7050 * MSEC;
    expect_only(VIOLATION_NOTICE);
}
END_TEST

START_TEST(each_host_must_grant_a_request_made_after_healing) {
    static const struct calm calms[] = {{100 * MSEC, 200 * MSEC}};
    history.calms = calms;
    history.calm_count = 1;
    add(110, 120, 1);
    struct hold *earlier = add(130, 140, 2);
    earlier->host = 1;
    earlier->asked = 90 * MSEC;
    add(210, 220, 4)->host = 1;
    expect_only(VIOLATION_PROGRESS);
    add(150, 160, 3)->host = 1;
    expect_clean();
}
END_TEST

START_TEST(record_of_a_client_killed_while_writing_it_is_left_out) {
    add(0, 100, 9);
    add(10, 20, 1);
    expect_clean();
    ck_assert_uint_eq(history_check(&history).grants, 1);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("history");
    TCase *tests = tcase_create("history");
    tcase_add_test(tests, holds_of_one_name_may_touch_but_not_overlap);
    tcase_add_test(tests, hold_counts_until_its_deadline_though_it_was_told);
    tcase_add_test(tests, readers_share_but_not_with_a_writer);
    tcase_add_test(tests, readers_may_join_a_writer_only_after_it_steps_down);
    tcase_add_test(tests, semaphore_has_only_its_places);
    tcase_add_test(tests, kept_name_is_taken_after_its_release);
    tcase_add_test(tests, kept_place_counts_against_the_limit);
    tcase_add_loop_test(tests, keep_outlasts_a_loss_unless_its_daemon_is_absent, 0, COUNT_OF(absences));
    tcase_add_test(tests, keep_needs_no_daemon_until_data_is_lost);
    tcase_add_loop_test(tests, token_must_pass_all_that_it_conflicts_with, 0, 3);
    tcase_add_test(tests, grant_read_after_its_deadline_is_ordered_by_its_request);
    tcase_add_test(tests, notice_after_the_deadline_needs_an_excuse);
    tcase_add_test(tests, each_host_must_grant_a_request_made_after_healing);
    tcase_add_test(tests, record_of_a_client_killed_while_writing_it_is_left_out);
    suite_add_tcase(suite, tests);
    return suite;
}
