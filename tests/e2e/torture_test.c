/* A short torture run on each topology. */
#include "tests/support/support.h"

#include <check.h>
#include <stdio.h>

START_TEST(promises_hold_under_random_faults) {
    struct child *run =
        child_start(program_path("torture"), "--faults", "24", "--grants", "3000", "--verbose");
    while (child_running(run))
        rig_sleep(50 * MSEC);
    struct outcome outcome = child_finish(run);
    printf("%s%s", outcome.out, outcome.err);
    ck_assert_int_eq(outcome.status, 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("torture");
    TCase *tests = tcase_create("torture");
    tcase_add_test(tests, promises_hold_under_random_faults);
    suite_add_tcase(suite, tests);
    return suite;
}
