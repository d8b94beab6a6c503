/* What every client library must do. tests/conformance/README.md says how one takes part. */
#include "tests/e2e/driver.h"
#include "tests/e2e/meddler.h"
#include "tests/support/fleet.h"

#include <check.h>
#include <dirent.h>
#include <inttypes.h>
#include <stdlib.h>

enum { DRIVERS_MAX = 8 };

static const char *drivers[DRIVERS_MAX];
static int driver_count;

/* The library is on host A. */
struct scene {
    struct fleet fleet;
    struct driver *driver;
    struct talk *other; /* on host B */
};

static struct scene scene_start(int driver) {
    struct fleet fleet = fleet_start();
    talk_close(fleet.a);
    return (struct scene){fleet, driver_start(drivers[driver], fleet.host_a->socket), fleet.b};
}

static void await_counts(struct host *host, int holders, int waiters) {
    WAIT_UNTIL(line_matches(host_status(host), text("OK holders=%d waiters=%d", holders, waiters)));
}

static void expect_taken(struct talk *other, const char *name) {
    talk_ask(other, text("TRY %s", name), "BUSY");
}

/* The wait is shorter than the lease, so a lock that only ran out does not pass. */
static void expect_freed(struct talk *other, const char *name) {
    talk_ask(other, text("LOCK %s wait=15s", name), "OK");
    talk_ask(other, text("UNLOCK %s", name), "OK");
}

static void break_lock(const struct scene *scene, const char *name) {
    talk_send(scene->other, "BREAK %s", name);
    talk_skip_to(scene->other, "OK");
}

static void restart(struct host *host, int signal) {
    host_signal(host, signal);
    host_wait(host);
    host_boot(host);
}

START_TEST(workers_reenter_and_take_turns) {
    struct scene scene = scene_start(_i);
    struct driver *driver = scene.driver;
    int64_t last = 0;
    for (const char *const *pair = WORDS("ab", "ba"); *pair; pair++) {
        char first = (*pair)[0], second = (*pair)[1];
        int64_t token = driver_lock(driver, text("%c lock x", first));
        ck_assert_int_gt(token, last);
        ck_assert_int_eq(driver_lock(driver, text("%c lock x", first)), token);
        driver_ask(driver, text("%c lock x wait=0", second), "busy");
        driver_ask(driver, text("%c lock x wait=20", second), "busy");
        driver_send(driver, "%c lock x", second);
        await_counts(scene.fleet.host_a, 1, 1);
        driver_ask(driver, text("%c unlock x", first), "ok");
        driver_ask(driver, text("%c check x", first), "ok");
        await_counts(scene.fleet.host_a, 1, 1);
        driver_ask(driver, text("%c unlock x", first), "ok");
        last = line_integer(driver_expect(driver, text("%c ok", second)), "token");
        ck_assert_int_gt(last, token);
        expect_taken(scene.other, "x");
        driver_ask(driver, text("%c unlock x", second), "ok");
    }
    expect_freed(scene.other, "x");
}
END_TEST

START_TEST(every_kind_and_option_reaches_the_daemon) {
    struct scene scene = scene_start(_i);
    struct driver *driver = scene.driver;
    driver_lock(driver, "a lock read shared=1");
    driver_lock(driver, "b lock read shared=1 wait=0");
    driver_ask(driver, "c lock read wait=0", "busy");

    driver_lock(driver, "a lock places limit=2");
    driver_lock(driver, "b lock places limit=2 wait=0");
    driver_ask(driver, "c lock places limit=2 wait=0", "busy");

    driver_lock(driver, "a lock one and=two");
    driver_ask(driver, "b lock three and=two wait=0", "busy");
    expect_freed(scene.other, "three");
    driver_ask(driver, "a unlock one", "ok");
    expect_freed(scene.other, "two");

    int64_t token = driver_lock(driver, "b lock kept keep=60000 note=50%25%20done");
    talk_ask(talk_open(scene.fleet.host_a->socket), "LIST kept local=1",
             text("ROW note=50%%25%%20done token=%" PRId64, token));
    driver_ask(driver, "b unlock kept", "ok");
    expect_taken(scene.other, "kept");
}
END_TEST

static int64_t deadlock_count(struct host *host) {
    struct talk *talk = talk_open(host->socket);
    talk_send(talk, "DEADLOCKS");
    int64_t count = line_integer(talk_skip_to(talk, "OK"), "deadlocks");
    talk_close(talk);
    return count;
}

START_TEST(deadlock_is_found_through_each_kind_of_lock_and_the_job_above) {
    static const char *const kinds[] = {"", " limit=1", " shared=1"};
    setenv("LOCKD_JOBS", "outer", true);
    struct scene scene = scene_start(_i);
    struct host *host = scene.fleet.host_a;
    talk_ask(scene.other, "LOCK theirs", "OK");
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++) {
        driver_lock(scene.driver, text("a lock mine%s", kinds[i]));
        talk_send(scene.other, "@1 LOCK mine%s", i == 1 ? " limit=1" : "");
        driver_send(scene.driver, "b lock theirs");
        await_counts(host, 1, 1);
        ck_assert_int_eq(deadlock_count(host), 0);
        driver_send(scene.driver, "a lock theirs");
        WAIT_UNTIL(deadlock_count(host) == 1);
        talk_ask(scene.other, "CANCEL 1", "@1 ERR cancelled");
        talk_expect(scene.other, "OK");
        talk_ask(scene.other, "UNLOCK theirs", "OK");
        driver_expect(scene.driver, "b ok");
        driver_ask(scene.driver, "b unlock theirs", "ok");
        driver_expect(scene.driver, "a ok");
        driver_ask(scene.driver, "a unlock theirs", "ok");
        driver_ask(scene.driver, "a unlock mine", "ok");
        talk_ask(scene.other, "LOCK theirs", "OK");
    }
    struct talk *job = talk_open(host->socket);
    talk_ask(job, "JOB id=outer", "OK");
    talk_ask(job, "LOCK outer", "OK");
    talk_send(scene.other, "LOCK outer");
    driver_send(scene.driver, "a lock theirs");
    WAIT_UNTIL(deadlock_count(host) == 1);
}
END_TEST

START_TEST(each_daemon_is_told_who_the_client_is) {
    setenv("LOCKD_CLIENT", "shop/web 100%", true);
    struct scene scene = scene_start(_i);
    for (const char *const *name = WORDS("before", "after"); *name; name++) {
        driver_lock(scene.driver, text("a lock %s", *name));
        talk_ask(talk_open(scene.fleet.host_a->socket), text("LIST %s local=1", *name),
                 "ROW client=shop/web%20100%25");
        restart(scene.fleet.host_a, SIGKILL);
    }
}
END_TEST

START_TEST(awkward_names_mean_the_same_lock_as_on_the_wire) {
    struct scene scene = scene_start(_i);
    const char *longest = "";
    for (int i = 0; i < 1024; i++)
        longest = text("%s%%20", longest);
    const char *lost = "%C3%A9%20%E2%80%A8%F0%9F%94%92%3D%0A+%25";
    for (const char *const *name = WORDS("wait%3D5s", "a%20b+c", "%2541", "x%0D%0AUNLOCK%20y", "%09%7F", "@1",
                                         "*", "{a},%22b%22%5C", longest, lost);
         *name; name++) {
        driver_lock(scene.driver, text("b lock %s", *name));
        expect_taken(scene.other, *name);
        driver_ask(scene.driver, text("b unlock %s", *name), "ok");
    }
    driver_ask(scene.driver, text("b lock %sx", longest), "error");
    int64_t token = driver_lock(scene.driver, text("b lock %s", lost));
    break_lock(&scene, lost);
    driver_expect_loss(scene.driver, token);
}
END_TEST

START_TEST(child_neither_frees_a_lock_nor_keeps_it) {
    struct scene scene = scene_start(_i);
    driver_lock(scene.driver, "b lock x");
    pid_t child = (pid_t)line_integer(driver_ask(scene.driver, "b fork", "ok"), "pid");
    expect_taken(scene.other, "x");
    driver_ask(scene.driver, "b check x", "ok");
    child_signal(scene.driver->child, SIGKILL);
    expect_freed(scene.other, "x");
    ck_assert(process_alive(child));
}
END_TEST

START_TEST(interrupted_wait_leaves_nothing_behind) {
    struct scene scene = scene_start(_i);
    talk_ask(scene.other, "LOCK x", "OK");
    driver_send(scene.driver, "a lock x");
    await_counts(scene.fleet.host_a, 0, 1);
    driver_ask(scene.driver, "a interrupt", "interrupted");
    await_counts(scene.fleet.host_a, 0, 0);
    talk_ask(scene.other, "UNLOCK x", "OK");
    driver_lock(scene.driver, "a lock x");
    driver_ask(scene.driver, "a unlock x", "ok");
    expect_freed(scene.other, "x");
}
END_TEST

START_TEST(loss_is_told_unasked_and_is_final) {
    struct scene scene = scene_start(_i);
    int64_t token = driver_lock(scene.driver, "b lock x");
    driver_lock(scene.driver, "b lock y");
    break_lock(&scene, "x");
    driver_expect_loss(scene.driver, token);
    driver_ask(scene.driver, "b check x", "lost");
    driver_ask(scene.driver, "b check y", "ok");
    expect_taken(scene.other, "x");
    driver_ask(scene.driver, "b unlock x", "lost");
    expect_freed(scene.other, "x");
    ck_assert_int_gt(driver_lock(scene.driver, "b lock x"), token);
    ck_assert(!driver_has_report(scene.driver));
}
END_TEST

START_TEST(unknown_notices_fields_and_tags_are_skipped) {
    struct fleet fleet = fleet_start();
    struct scene scene = {fleet, driver_start(drivers[_i], meddler_start(fleet.host_a, true).socket),
                          fleet.b};
    int64_t token = driver_lock(scene.driver, "b lock x");
    talk_ask(fleet.a, "LIST x local=1", text("ROW token=%" PRId64, token));
    driver_ask(scene.driver, "b check x", "ok");
    driver_ask(scene.driver, "a lock x wait=0", "busy");
    ck_assert(!driver_has_report(scene.driver));
    break_lock(&scene, "x");
    driver_expect_loss(scene.driver, token);
}
END_TEST

START_TEST(holds_and_waits_outlast_restarts) {
    struct scene scene = scene_start(_i);
    struct driver *driver = scene.driver;
    int64_t token = driver_lock(driver, "b lock x");
    driver_lock(driver, "b lock x");
    talk_ask(scene.other, "LOCK y", "OK");
    driver_send(driver, "a lock y");
    await_counts(scene.fleet.host_a, 1, 1);
    restart(scene.fleet.host_a, SIGKILL);
    driver_lock(driver, "c lock z");
    restart(scene.fleet.host_a, SIGTERM);
    driver_ask(driver, "c unlock z", "ok");

    ck_assert_int_eq(driver_lock(driver, "b lock x"), token);
    driver_ask(driver, "b unlock x", "ok");
    driver_ask(driver, "b unlock x", "ok");
    expect_taken(scene.other, "x");
    ck_assert(!driver_has_report(driver));
    talk_ask(scene.other, "UNLOCK y", "OK");
    driver_expect(driver, "a ok");
    driver_ask(driver, "b unlock x", "ok");
    expect_freed(scene.other, "x");
}
END_TEST

START_TEST(what_ends_while_the_daemon_is_away_is_freed_on_its_return) {
    struct scene scene = scene_start(_i);
    driver_lock(scene.driver, "b lock x");
    driver_lock(scene.driver, "b lock y");
    driver_ask(scene.driver, "b fork", "ok");
    host_signal(scene.fleet.host_a, SIGKILL);
    driver_ask(scene.driver, "b unlock x", "ok");
    host_boot(scene.fleet.host_a);
    expect_freed(scene.other, "x");
    expect_taken(scene.other, "y");

    host_signal(scene.fleet.host_a, SIGKILL);
    child_signal(scene.driver->child, SIGKILL);
    host_boot(scene.fleet.host_a);
    expect_freed(scene.other, "y");
}
END_TEST

START_TEST(grant_that_a_crash_swallowed_is_held_once) {
    struct fleet fleet = fleet_start();
    struct meddler meddler = meddler_start(fleet.host_a, false);
    struct driver *driver = driver_start(drivers[_i], meddler.socket);
    driver_lock(driver, "b lock y");
    meddler_hold(&meddler, true);
    driver_send(driver, "b lock x");
    await_counts(fleet.host_a, 2, 0);
    restart(fleet.host_a, SIGKILL);
    meddler_hold(&meddler, false);
    driver_expect(driver, "b ok");
    expect_taken(fleet.b, "x");
    driver_ask(driver, "b unlock x", "ok");
    expect_freed(fleet.b, "x");
}
END_TEST

/* The rest wait for seconds, so all drivers go through them at once. */

static void start_all(const struct host *host, struct driver **all) {
    for (int i = 0; i < driver_count; i++)
        all[i] = driver_start(drivers[i], host->socket);
}

START_TEST(late_grant_is_given_back_and_answers_nothing_else) {
    struct fleet fleet = fleet_start();
    struct meddler meddlers[DRIVERS_MAX];
    struct driver *all[DRIVERS_MAX];
    talk_ask(fleet.b, "LOCK taken", "OK");
    for (int i = 0; i < driver_count; i++) {
        meddlers[i] = meddler_start(fleet.host_a, false);
        all[i] = driver_start(drivers[i], meddlers[i].socket);
        driver_ask(all[i], "b lock taken wait=0", "busy");
    }
    for (int i = 0; i < driver_count; i++) {
        meddler_hold(&meddlers[i], true);
        driver_send(all[i], "b lock x%d wait=0", i);
    }
    await_counts(fleet.host_a, driver_count, 0);
    for (int i = 0; i < driver_count; i++) {
        driver_expect(all[i], "b unavailable");
        driver_send(all[i], "b lock taken wait=0");
        meddler_hold(&meddlers[i], false);
        driver_expect(all[i], "b busy");
        expect_freed(fleet.b, text("x%d", i));
    }
}
END_TEST

START_TEST(reentry_lengthens_a_fixed_lease_and_its_end_is_a_loss) {
    struct fleet fleet = fleet_start();
    struct driver *all[DRIVERS_MAX];
    int64_t tokens[DRIVERS_MAX];
    start_all(fleet.host_a, all);
    for (int i = 0; i < driver_count; i++) {
        driver_lock(all[i], text("b lock long%d lease=2000", i));
        driver_lock(all[i], text("b lock long%d lease=60000", i));
        driver_lock(all[i], text("b lock long%d lease=1", i));
        tokens[i] = driver_lock(all[i], text("c lock short%d lease=2100", i));
    }
    for (int i = 0; i < driver_count; i++) {
        driver_expect_loss(all[i], tokens[i]);
        expect_freed(fleet.b, text("short%d", i));
        driver_ask(all[i], text("c unlock short%d", i), "lost");
        expect_taken(fleet.b, text("long%d", i));
        driver_ask(all[i], text("b check long%d", i), "ok");
    }
}
END_TEST

/* One daemon freezes, one is killed, and one carries on. */
START_TEST(holder_hears_of_a_silent_daemon_before_another_is_granted) {
    struct fleet fleet = fleet_start("--lease", "5s");
    struct host *frozen = fleet.host_a, *killed = host_start(fleet.redis->url, "--lease", "5s");
    struct driver *healthy[DRIVERS_MAX], *cut_off[2][DRIVERS_MAX];
    int64_t tokens[2][DRIVERS_MAX];
    start_all(fleet.host_b, healthy);
    start_all(frozen, cut_off[0]);
    start_all(killed, cut_off[1]);
    for (int i = 0; i < driver_count; i++) {
        driver_lock(healthy[i], text("b lock healthy%d", i));
        for (int side = 0; side < 2; side++)
            tokens[side][i] = driver_lock(cut_off[side][i], text("b lock x%d-%d", side, i));
    }
    host_signal(frozen, SIGSTOP);
    host_signal(killed, SIGKILL);
    for (int side = 0; side < 2; side++)
        for (int i = 0; i < driver_count; i++) {
            talk_ask(fleet.b, text("LOCK x%d-%d", side, i), "OK");
            ck_assert_msg(driver_has_report(cut_off[side][i]), "%s has not been told", drivers[i]);
            driver_expect_loss(cut_off[side][i], tokens[side][i]);
            driver_ask(cut_off[side][i], text("b check x%d-%d", side, i), "lost");
        }
    /* The answers to what the libraries asked meanwhile come now, and must revive nothing. */
    host_signal(frozen, SIGCONT);
    for (int i = 0; i < driver_count; i++) {
        driver_lock(cut_off[0][i], text("c lock y%d", i));
        driver_ask(cut_off[0][i], text("b check x0-%d", i), "lost");
        for (int side = 0; side < 2; side++)
            driver_ask(cut_off[side][i], text("b unlock x%d-%d", side, i), "lost");
        driver_ask(healthy[i], text("b unlock healthy%d", i), "ok");
        ck_assert(!driver_has_report(healthy[i]));
    }
}
END_TEST

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static void find_drivers(void) {
    struct dirent **entries;
    driver_count = scandir(program_path("drivers"), &entries, is_visible, alphasort);
    if (driver_count < 1 || driver_count > DRIVERS_MAX)
        rig_fail("expected 1 to %d drivers in %s", DRIVERS_MAX, program_path("drivers"));
    for (int i = 0; i < driver_count; i++) {
        drivers[i] = text("%s", entries[i]->d_name);
        free(entries[i]);
    }
    free(entries);
}

static TCase *add_case(Suite *suite, const char *name) {
    TCase *tests = tcase_create(name);
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    suite_add_tcase(suite, tests);
    return tests;
}

Suite *test_suite(void) {
    Suite *suite = suite_create("conformance");
    find_drivers();
    for (int i = 0; i < driver_count; i++) {
        TCase *tests = add_case(suite, drivers[i]);
        tcase_add_loop_test(tests, workers_reenter_and_take_turns, i, i + 1);
        tcase_add_loop_test(tests, every_kind_and_option_reaches_the_daemon, i, i + 1);
        tcase_add_loop_test(tests, deadlock_is_found_through_each_kind_of_lock_and_the_job_above, i, i + 1);
        tcase_add_loop_test(tests, each_daemon_is_told_who_the_client_is, i, i + 1);
        tcase_add_loop_test(tests, awkward_names_mean_the_same_lock_as_on_the_wire, i, i + 1);
        tcase_add_loop_test(tests, child_neither_frees_a_lock_nor_keeps_it, i, i + 1);
        tcase_add_loop_test(tests, interrupted_wait_leaves_nothing_behind, i, i + 1);
        tcase_add_loop_test(tests, loss_is_told_unasked_and_is_final, i, i + 1);
        tcase_add_loop_test(tests, unknown_notices_fields_and_tags_are_skipped, i, i + 1);
        tcase_add_loop_test(tests, holds_and_waits_outlast_restarts, i, i + 1);
        tcase_add_loop_test(tests, what_ends_while_the_daemon_is_away_is_freed_on_its_return, i, i + 1);
        tcase_add_loop_test(tests, grant_that_a_crash_swallowed_is_held_once, i, i + 1);
    }
    TCase *tests = add_case(suite, "together");
    tcase_add_test(tests, late_grant_is_given_back_and_answers_nothing_else);
    tcase_add_test(tests, reentry_lengthens_a_fixed_lease_and_its_end_is_a_loss);
    tcase_add_test(tests, holder_hears_of_a_silent_daemon_before_another_is_granted);
    return suite;
}
