/* Works in steps under a lock, and stops if the lock is lost.
 *
 *     cc worker.c -o worker $(pkg-config --cflags --libs lockd)
 *     ./worker NAME STEPS
 */
#include <inttypes.h>
#include <lockd.h>
#include <stdio.h>
#include <stdlib.h>
#include <sysexits.h>

static int work(struct lockd *lockd, const char *name, long steps) {
    struct lockd_grant grant;
    enum lockd_status status = lockd_lock(lockd, name, 60 * 1000, NULL, &grant);
    if (status != LOCKD_OK)
        return status == LOCKD_BUSY ? EXIT_FAILURE : EX_UNAVAILABLE;
    printf("working with token %" PRIu64 "\n", grant.token);
    fflush(stdout);

    for (long step = 0; step < steps; step++) {
        /* One short step of the work goes here. Then look for a loss: lockd_next() hears the daemon's
         * notice, and keeps the safe deadline itself in case the daemon hangs. Real work would pass 0
         * for the 50 ms that stand in for it here. */
        struct lockd_event loss;
        if (lockd_next(lockd, 50, &loss) != LOCKD_TIMEOUT)
            return EX_TEMPFAIL;
    }
    return lockd_unlock(lockd, name, NULL) == LOCKD_OK ? EXIT_SUCCESS : EX_TEMPFAIL;
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: worker NAME STEPS\n");
        return EX_USAGE;
    }
    struct lockd *lockd;
    int code = lockd_open(NULL, &lockd) == LOCKD_OK ? work(lockd, argv[1], strtol(argv[2], NULL, 10))
                                                    : EX_UNAVAILABLE;
    if (code == EXIT_SUCCESS)
        puts("done");
    else
        fprintf(stderr, "worker: %s\n", lockd_error());
    lockd_close(lockd); /* only now that the work has stopped, as this frees the lock */
    return code;
}
