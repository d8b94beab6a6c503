/* The main() of every test program: runs its one suite and prints the count that tests/run.sh adds up. */
#include <check.h>
#include <stdio.h>
#include <stdlib.h>

Suite *test_suite(void);

int main(void) {
    /* A time-out is there to end a hang, so it must be out of reach of a loaded machine. */
    setenv("CK_DEFAULT_TIMEOUT", "120", 0);
    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int run = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    printf("%d passed, %d failed\n", run - failed, failed);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
