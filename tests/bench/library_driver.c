/* liblockd's blocking calls, with a handle for each thread. Its rows use plain exclusive locks. */
#include "client/lib/lockd.h"
#include "tests/bench/driver.h"

static void expect_ok(enum lockd_status status) {
    if (status != LOCKD_OK)
        rig_fail("liblockd: %s: %s", lockd_status_name(status), lockd_error());
}

static void *library_open(const struct site *site, int host) {
    struct lockd *lockd;
    expect_ok(lockd_open(site->hosts[host]->socket, &lockd));
    return lockd;
}

static bool library_take(void *lockd, const struct want *want, int64_t *token) {
    struct lockd_grant grant;
    expect_ok(lockd_lock(lockd, want->names[0], LOCKD_FOREVER, NULL, &grant));
    *token = (int64_t)grant.token;
    return true;
}

static void library_release(void *lockd, const struct want *want) {
    expect_ok(lockd_unlock(lockd, want->names[0], NULL));
}

static void library_close(void *lockd) {
    lockd_close(lockd);
}

const struct driver library_driver = {"liblockd", library_open, library_take, library_release, library_close};
