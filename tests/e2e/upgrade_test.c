/* The daemon replaces itself with the installed binary, and its clients notice only a pause. */
#include "tests/support/fleet.h"

#include <check.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *installed;
static struct relay *relay;
static struct host *host;
static struct talk *a, *b, *admin;

/* As a package manager does it: the running file loses its name. */
static void install(const char *source) {
    const char *draft = scratch_path("draft");
    ck_assert_int_eq(child_run("cp", source, draft).status, 0);
    ck_assert(chmod(draft, 0755) == 0 && rename(draft, installed) == 0);
}

static void install_script(const char *body) {
    file_write(scratch_path("script"), text("#!/bin/sh\n%s\n", body));
    install(scratch_path("script"));
}

static void configure(const char *settings) {
    file_write(host->config, text("redis = %s\n%s\n", relay->url, settings));
}

static void start_with(const char *settings) {
    installed = scratch_path("lockd");
    install(program_path("lockd"));
    relay = relay_start(fleet_redis()->port);
    host = host_prepare(WORDS());
    host->argv = words_join(WORDS(installed), host->argv + 1);
    configure(settings);
    host_await_ready(host_boot(host));
    a = talk_open(host->socket);
    b = talk_open(host->socket);
    admin = talk_open(host->socket);
}

static void start(void) {
    start_with("");
}

static void upgrade(void) {
    talk_ask(admin, "UPGRADE", text("OK version=%s pause_ms=*", LOCKD_VERSION));
}

static struct talk *elsewhere(void) {
    return talk_open(host_start(fleet_redis()->url)->socket);
}

static bool runs_installed_file(void) {
    struct stat running, file;
    return stat(text("/proc/%d/exe", host->child->pid), &running) == 0 && stat(installed, &file) == 0 &&
           running.st_ino == file.st_ino;
}

START_TEST(installed_binary_takes_over_and_holds_survive) {
    start();
    struct grant grant = grant_ask(a, "LOCK x note=hello");
    talk_ask(a, "LOCK x", "OK count=2");
    talk_ask(a, "LOCK r mode=shared owner=t", "OK");
    talk_ask(b, "LOCK s limit=1 and=s2", "OK");
    talk_ask(b, "LOCK f lease=1h", "OK");
    talk_ask(b, "LOCK gone lease=50ms", "OK");
    talk_expect(b, "* LOST gone");
    int descriptors = process_descriptors(host->child->pid);

    install(program_path("lockd"));
    ck_assert(!runs_installed_file());
    upgrade();
    ck_assert(runs_installed_file());
    upgrade();

    grant_expect_kept(a, "x", grant);
    talk_ask(a, "SHOW x", text("ROW note=hello pid=%d command=upgrade_test", getpid()));
    talk_skip_to(a, "OK");
    talk_ask(b, "CHECK gone", "ERR lost");
    talk_ask(b, "EXTEND f lease=2h", "OK");
    talk_ask(a, "DOWNGRADE r owner=t", "ERR conflict");
    WAIT_UNTIL(process_descriptors(host->child->pid) <= descriptors);
    struct talk *rival = elsewhere();
    talk_ask(rival, "TRY s limit=1", "BUSY");
    talk_ask(rival, "TRY r mode=shared", "OK");
    talk_ask(a, "UNLOCK x", "OK count=1");
    talk_ask(rival, "TRY x", "BUSY");
    talk_close(a);
    ck_assert_int_gt(grant_ask(rival, "LOCK x").token, grant.token);
}
END_TEST

START_TEST(waiters_keep_their_places) {
    start();
    struct talk *remote = elsewhere();
    struct talk *late = elsewhere();
    struct fleet fleet = {.redis = fleet_redis()};
    talk_ask(remote, "LOCK x", "OK");
    fleet_enqueue(&fleet, a, "x", "");
    talk_ask(b, "@1 LOCK x\n@2 LOCK x owner=2\nPING", "OK");
    rig_sleep(20 * MSEC); /* as in fleet_enqueue() */
    fleet_enqueue(&fleet, late, "x", "");
    upgrade();
    talk_ask(b, "CANCEL 2", "@2 ERR cancelled");
    talk_expect(b, "OK cancelled=1");
    talk_ask(remote, "UNLOCK x", "OK");
    talk_expect(a, "OK count=1");
    talk_ask(a, "UNLOCK x", "OK");
    talk_expect(b, "@1 OK count=1");
    talk_close(b);
    talk_expect(late, "OK count=1");
}
END_TEST

START_TEST(deadlines_run_on) {
    start();
    talk_ask(a, "LOCK x", "OK");
    talk_ask(a, "LOCK f lease=1500ms", "OK");
    talk_send(b, "LOCK x wait=1500ms");
    upgrade();
    talk_expect(b, "BUSY");
    talk_expect(a, "* LOST f reason=expired");
}
END_TEST

START_TEST(unfinished_input_and_unread_output_survive) {
    enum { HELPS = 300 };
    start();
    struct talk *deaf = talk_open(host->socket);
    struct talk *bore = talk_open(host->socket);
    struct talk *mute = talk_open(host->socket);
    struct talk *watcher = talk_open(host->socket);
    talk_ask(b, "LOCK y", "OK");
    talk_write(a, "LOCK ha", 7);
    for (int i = 0; i < HELPS; i++)
        talk_send(deaf, "@%d HELP", i);
    talk_write(bore, text("%20000s", "x"), 20000);
    talk_expect(bore, "ERR too-long");
    talk_send(mute, "LOCK y\nCHECK y");
    talk_half_close(mute);
    talk_ask(watcher, "@w WATCH half", "@w ROW event=start");
    upgrade();

    talk_ask(a, "lf", "OK count=1");
    talk_skip_to(watcher, "@w ROW event=grant name=half");
    for (int i = 0; i < HELPS; i++)
        talk_skip_to(deaf, text("@%d OK", i));
    talk_ask(bore, "rest\nPING", "OK");
    talk_ask(b, "UNLOCK y", "OK");
    talk_expect(mute, "OK count=1");
    talk_expect(mute, "OK count=1");
    talk_close(mute);
    talk_ask(b, "LOCK y", "OK");
}
END_TEST

/* A slow link makes sure that the exec cuts operations off. */
START_TEST(busy_clients_see_no_error) {
    start();
    relay_delay(relay, 3 * MSEC);
    int64_t token = 0;
    for (int upgrades = 0, round = 0; upgrades < 4; upgrades++) {
        talk_send(admin, "UPGRADE");
        const char *outcome;
        while (!(outcome = talk_read(admin, 0))) {
            talk_send(b, "TRY new%d\nUNLOCK new%d", round, round);
            round++;
            talk_send(a, "TRY x lease=10\nEXTEND x lease=20\nUNLOCK x\nLIST none");
            int64_t next = line_integer(talk_expect(a, "OK count=1"), "token");
            ck_assert_int_gt(next, token);
            token = next;
            for (int i = 0; i < 3; i++)
                talk_expect(a, "OK");
            talk_expect(b, "OK count=1");
            talk_expect(b, "OK count=0");
        }
        ck_assert_msg(line_matches(outcome, "OK"), "%s", outcome);
    }
    fleet_await_no_locks(&(struct fleet){.redis = fleet_redis()});
}
END_TEST

START_TEST(overlapping_queries_are_all_answered) {
    start();
    relay_delay(relay, 50 * MSEC);
    talk_send(admin, "UPGRADE");
    int sent = 0;
    const char *outcome;
    for (; !(outcome = talk_read(admin, 40 * MSEC)); sent++)
        talk_send(a, "@l LIST none");
    ck_assert_msg(line_matches(outcome, "OK"), "%s", outcome);
    while (sent--)
        talk_expect(a, "@l OK");
}
END_TEST

START_TEST(sighup_rereads_the_config) {
    start();
    struct grant grant = grant_ask(a, "LOCK x");
    configure("max_locks = 1");
    host_signal(host, SIGHUP);
    WAIT_UNTIL(strstr(host_log(host), "upgraded with"));
    talk_ask(a, "LOCK y", "ERR limit");
    grant_expect_kept(a, "x", grant);
}
END_TEST

START_TEST(shorter_lease_honours_what_was_promised) {
    start_with("lease = 6s");
    struct talk *rival = elsewhere();
    struct grant grant = grant_ask(a, "LOCK x");
    configure("lease = 2s");
    upgrade();
    if (_i) /* the new length takes over as the old promises run out */
        WAIT_UNTIL(line_integer(talk_ask(a, "CHECK x", "OK"), "valid_ms") < 2000);
    rig_sleep(SEC);
    ck_assert(!_i || line_integer(talk_ask(a, "LOCK y", "OK"), "valid_ms") < 2000);
    grant_expect_kept(a, "x", grant);
    host_signal(host, SIGKILL);
    talk_ask(rival, "LOCK x", "OK");
    ck_assert_int_ge(rig_now(), grant.deadline);
}
END_TEST

START_TEST(longer_lease_costs_no_lock) {
    start_with("lease = 4s");
    struct grant grant = grant_ask(a, "LOCK x");
    configure("lease = 60s");
    upgrade();
    WAIT_UNTIL(line_integer(talk_ask(a, "CHECK x", "OK"), "valid_ms") > 50000);
    grant_expect_kept(a, "x", grant);
}
END_TEST

static void expect_refusal(const char *reason) {
    struct grant grant = grant_ask(a, "LOCK x");
    const char *reply = talk_ask(admin, "UPGRADE", "ERR unavailable");
    ck_assert_msg(strstr(reply, reason), "%s", reply);
    grant_expect_kept(a, "x", grant);
    talk_ask(talk_open(host->socket), "TRY x", "BUSY");
}

START_TEST(bad_settings_are_refused_with_the_reason) {
    start();
    configure("leese = 3s");
    expect_refusal("lockd.conf:2");
    configure("namespace = other");
    expect_refusal("namespace cannot change while locks are held");
    configure("redisson_names = x");
    expect_refusal("redisson_names cannot change");
    configure(text("socket_group = %d", getgid()));
    expect_refusal("needs a restart");
    configure("socket_mode = 0666");
    expect_refusal("socket_mode needs a restart");
    configure(text("metrics_listen = 127.0.0.1:%d", relay->port));
    expect_refusal("metrics_listen");
    file_write(host->config, text("redis = redis://nobody:wrong@127.0.0.1:%d\n", relay->port));
    expect_refusal("could not use Redis");
    configure("");
    upgrade();
}
END_TEST

START_TEST(binary_that_cannot_take_over_is_refused) {
    start();
    install_script("exit 0");
    expect_refusal("is not a lockd");
    install_script("echo libfoo.so is missing >&2; exit 127");
    expect_refusal("libfoo.so is missing");
    install_script("kill -KILL $$");
    expect_refusal(installed);
    file_write(installed, "rubbish");
    expect_refusal("Exec format error");
    unlink(installed);
    expect_refusal("No such file");
    install(program_path("lockd"));
    upgrade();
}
END_TEST

START_TEST(binary_that_hangs_stalls_nobody_and_is_ended) {
    start();
    const char *pid_file = scratch_path("pid");
    install_script(text("echo $$ >%s; exec sleep 60", pid_file));
    talk_send(admin, "UPGRADE");
    WAIT_UNTIL(*file_read(pid_file));
    talk_ask(a, "LOCK x", "OK");
    talk_ask(a, "UNLOCK x", "OK");
    if (_i)
        host_stop(host);
    talk_expect(admin, _i ? "ERR unavailable shutting" : "ERR unavailable time");
    ck_assert(!process_alive((pid_t)strtol(file_read(pid_file), NULL, 10)));
}
END_TEST

START_TEST(settings_broken_during_the_preflight_are_checked_again) {
    start();
    install_script(
        text("%s \"$@\"; status=$?; echo leese=1 >%s; exit $status", program_path("lockd"), host->config));
    expect_refusal("leese");
}
END_TEST

START_TEST(settings_broken_in_the_pause_cost_no_lock) {
    start();
    struct grant grant = grant_ask(a, "LOCK x");
    install_script(text("[ -z \"$LOCKD_UPGRADE\" ] || echo leese=1 >%s; exec %s \"$@\"", host->config,
                        program_path("lockd")));
    talk_ask(admin, "UPGRADE", "ERR unavailable *leese*");
    ck_assert_ptr_nonnull(strstr(host_log(host), "upgraded with"));
    grant_expect_kept(a, "x", grant);
}
END_TEST

START_TEST(idle_daemon_can_move_to_another_namespace) {
    start();
    talk_ask(a, "LOCK x", "OK");
    talk_ask(a, "UNLOCK x", "OK");
    configure("namespace = moved");
    upgrade();
    host_await_ready(host);
    talk_ask(a, "LOCK x", "OK");
    ck_assert_int_eq(redis_number(fleet_redis(), "HEXISTS moved:{0}:state %s", lock_field("x")), 1);
    fleet_await_no_locks(&(struct fleet){.redis = fleet_redis()});
}
END_TEST

START_TEST(upgrade_in_an_outage_keeps_holders_and_waiters) {
    start();
    struct grant grant = grant_ask(a, "LOCK x");
    relay_refuse(relay);
    WAIT_UNTIL(!host_ready(host));
    talk_send(b, "LOCK y");
    upgrade();
    talk_ask(a, "TRY z", "ERR unavailable");
    relay_heal(relay);
    talk_expect(b, "OK count=1");
    grant_expect_kept(a, "x", grant);
}
END_TEST

START_TEST(standalone_daemon_keeps_its_redis_and_still_removes_its_socket) {
    host = host_start_with(WORDS("--standalone"));
    a = admin = talk_open(host->socket);
    struct grant grant = grant_ask(a, "LOCK x");
    upgrade();
    talk_ask(a, "TRY y", "OK");
    grant_expect_kept(a, "x", grant);
    talk_close(a);
    host_stop(host);
    ck_assert(!file_exists(host->socket));
}
END_TEST

START_TEST(holds_survive_under_sentinel_and_on_a_cluster) {
    enum { NAMES = 40 };
    struct topology *topology = _i ? cluster_start() : sentinel_start();
    host = host_start_with(topology->flags);
    a = admin = talk_open(host->socket);
    struct grant grants[NAMES];
    for (int i = 0; i < NAMES; i++)
        grants[i] = grant_ask(a, text("LOCK x%d", i));
    upgrade();
    struct talk *rival = talk_open(host_start_with(topology->flags)->socket);
    for (int i = 0; i < NAMES; i++) {
        talk_ask(a, text("TRY y%d", i), "OK");
        grant_expect_kept(a, text("x%d", i), grants[i]);
        talk_ask(rival, text("TRY x%d", i), "BUSY");
        talk_ask(a, text("UNLOCK x%d", i), "OK");
        talk_ask(rival, text("LOCK x%d", i), "OK");
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("upgrade");
    TCase *tests = tcase_create("upgrade");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, installed_binary_takes_over_and_holds_survive);
    tcase_add_test(tests, waiters_keep_their_places);
    tcase_add_test(tests, deadlines_run_on);
    tcase_add_test(tests, unfinished_input_and_unread_output_survive);
    tcase_add_test(tests, busy_clients_see_no_error);
    tcase_add_test(tests, overlapping_queries_are_all_answered);
    tcase_add_test(tests, sighup_rereads_the_config);
    tcase_add_loop_test(tests, shorter_lease_honours_what_was_promised, 0, 2);
    tcase_add_test(tests, longer_lease_costs_no_lock);
    tcase_add_test(tests, bad_settings_are_refused_with_the_reason);
    tcase_add_test(tests, binary_that_cannot_take_over_is_refused);
    tcase_add_loop_test(tests, binary_that_hangs_stalls_nobody_and_is_ended, 0, 2);
    tcase_add_test(tests, settings_broken_during_the_preflight_are_checked_again);
    tcase_add_test(tests, settings_broken_in_the_pause_cost_no_lock);
    tcase_add_test(tests, idle_daemon_can_move_to_another_namespace);
    tcase_add_test(tests, upgrade_in_an_outage_keeps_holders_and_waiters);
    tcase_add_test(tests, standalone_daemon_keeps_its_redis_and_still_removes_its_socket);
    tcase_add_loop_test(tests, holds_survive_under_sentinel_and_on_a_cluster, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
