/* Replays the fuzzers' seeds, and every input with which they have found a fault. */
#include "tests/fuzz/fuzz.h"
#include "tests/support/rig.h"

#include <check.h>
#include <glob.h>

static const struct {
    const char *name;
    fuzz_target *run;
} targets[] = {{"request", fuzz_request},
               {"reply", fuzz_reply},
               {"config", fuzz_config},
               {"state", fuzz_state},
               {"journal", fuzz_journal}};

START_TEST(parser_keeps_its_rules_on_every_saved_input) {
    glob_t found;
    ck_assert_int_eq(glob(text("tests/fuzz/corpus/%s/*", targets[_i].name), 0, NULL, &found), 0);
    for (char **path = found.gl_pathv; *path; path++) {
        static uint8_t data[1 << 20];
        FILE *file = fopen(*path, "r");
        ck_assert_ptr_nonnull(file);
        fprintf(stderr, "%s\n", *path);
        targets[_i].run(data, fread(data, 1, sizeof data, file));
        fclose(file);
    }
    globfree(&found);
}

Suite *test_suite(void) {
    TCase *tests = tcase_create("fuzz");
    tcase_add_loop_test(tests, parser_keeps_its_rules_on_every_saved_input, 0, COUNT_OF(targets));
    Suite *suite = suite_create("fuzz");
    suite_add_tcase(suite, tests);
    return suite;
}
