/* The log: one line an event, whatever users put in it. */
#include "daemon/base/log.h"
#include "tests/support/rig.h"

#include <check.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *path;

static void capture_stderr(void) {
    path = scratch_path("log");
    dup2(open(path, O_WRONLY | O_CREAT, 0600), STDERR_FILENO);
}

START_TEST(text_cannot_forge_a_line_or_steer_a_terminal) {
    log_line(LOG_WARNING, "lost %s", "a\n<0>b\033[2J\xc2\x9b");
    ck_assert_str_eq(strchr(file_read(path), ' '), " warning: lost a%0A<0>b%1B[2J%C2%9B\n");
}

START_TEST(overlong_event_is_still_one_line) {
    log_line(LOG_ERR, "%0100000d\n", 1);
    ck_assert_int_eq(text_count(file_read(path), "\n"), 1);
}

START_TEST(events_below_the_level_are_dropped) {
    log_set_level(LOG_WARNING);
    log_line(LOG_NOTICE, "dull");
    ck_assert_str_eq(file_read(path), "");
}

START_TEST(only_the_journal_itself_gets_level_prefixes) {
    struct stat stream;
    fstat(STDERR_FILENO, &stream);
    setenv("JOURNAL_STREAM", text("%ju:%ju", (uintmax_t)stream.st_dev, (uintmax_t)stream.st_ino), true);
    log_line(LOG_ERR, "one");
    ck_assert_str_eq(file_read(path), "<3>one\n");
    setenv("JOURNAL_STREAM", "0:0", true);
    log_line(LOG_ERR, "two");
    ck_assert_int_eq(text_count(file_read(path), "Z error: two\n"), 1);
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("log");
    tcase_add_checked_fixture(tests, capture_stderr, NULL);
    tcase_add_test(tests, text_cannot_forge_a_line_or_steer_a_terminal);
    tcase_add_test(tests, overlong_event_is_still_one_line);
    tcase_add_test(tests, events_below_the_level_are_dropped);
    tcase_add_test(tests, only_the_journal_itself_gets_level_prefixes);
    Suite *suite = suite_create("log");
    suite_add_tcase(suite, tests);
    return suite;
}
