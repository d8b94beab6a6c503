/* Moving a fleet from storage format 1, starting from the real daemon of that format. */
#include "tests/e2e/data_loss.h"
#include "tests/e2e/reports.h"

#include <stdio.h>
#include <string.h>
#include <sysexits.h>
#include <unistd.h>

#define OLD_DAEMON "lockd-format-1"
#define OLD_ACL                                                                                              \
    "ACL SETUSER lockd on >secret ~lockd:* resetchannels &lockd:* -@all +evalsha +eval +info +time +mget "   \
    "+getrange +set +del +pexpireat +pttl +persist +publish +subscribe +ping +scan"
#define LEASE (3 * SEC)

static void install(const struct host *host, const char *program) {
    const char *draft = scratch_path("draft");
    output_of(child_run("cp", program_path(program), draft), 0);
    ck_assert_int_eq(rename(draft, host->argv[0]), 0);
}

static struct host *old_host_prepare(const char *const *flags) {
    struct host *host = host_prepare(words_join(flags, WORDS("--lease", text("%dms", (int)(LEASE / MSEC)))));
    host->argv = words_join(WORDS(text("%s/lockd", scratch_folder("bin"))), host->argv + 1);
    install(host, OLD_DAEMON);
    return host;
}

static struct host *old_host_start(const char *url) {
    return host_await_ready(host_boot(old_host_prepare(WORDS("--redis", url))));
}

static void move(struct host *host) {
    install(host, "lockd");
    output_of(ctl_run(host, "upgrade"), 0);
}

static void await_old_keys_gone(struct redis *redis) {
    WAIT_UNTIL(!*redis_do(redis, "KEYS lockd:*:lock:*"));
}

static void await_waiters(struct host *host, const char *name, int count) {
    WAIT_UNTIL(text_count(reply_fetch(host, text("SHOW %s", name)), "state=waiting") == count);
}

START_TEST(upgrade_keeps_connections_locks_tokens_waiters_and_keeps) {
    struct redis *redis = redis_start();
    struct host *host = old_host_start(redis->url), *gone = old_host_start(redis->url);
    ck_assert_int_eq(ctl_run(gone, "run", "--min-hold", "1h", "theirs", "true").status, 0);
    host_stop(gone);
    struct talk *holder = talk_open(host->socket), *waiter = talk_open(host->socket);
    const char *const names[] = {"x", "read", "pool", "fixed", "held"};
    const char *const terms[] = {"note=hello", "mode=shared", "limit=1", "lease=1h", "keep=1h"};
    struct grant grants[5];
    for (int i = 0; i < 5; i++)
        grants[i] = grant_ask(holder, text("LOCK %s %s", names[i], terms[i]));
    talk_ask(holder, "LOCK ours keep=1h", "OK");
    talk_ask(holder, "UNLOCK ours", "OK");
    talk_ask(waiter, "@1 LOCK x owner=1\n@2 LOCK x owner=2\nPING", "OK");

    move(host);
    struct host *other = host_launch(redis->url, "--lease", "3s");
    struct talk *rival = talk_open(other->socket);
    ck_assert_int_gt(grant_ask(rival, "LOCK free").token, grants[4].token);
    await_old_keys_gone(redis);
    for (int i = 0; i < 5; i++) {
        grant_expect_kept(holder, names[i], grants[i]);
        talk_ask(rival, text("TRY %s %s", names[i], i == 2 ? terms[i] : ""), "BUSY");
    }
    WAIT_UNTIL(strstr(reply_fetch(other, "SHOW x"), "note=hello"));
    talk_ask(holder, "UNLOCK x and=held", "OK");
    for (const char *const *name = WORDS("held", "ours", "theirs"); *name; name++)
        talk_ask(rival, text("TRY %s", *name), "BUSY");
    ck_assert_int_gt(line_integer(talk_expect(waiter, "@1 OK"), "token"), grants[0].token);
    talk_send(waiter, "UNLOCK x owner=1");
    talk_skip_to(waiter, "@2 OK");
}
END_TEST

/* It keeps its private Redis in LOCKD_STANDALONE, too. */
START_TEST(variables_that_the_old_daemon_ignored_stay_ignored) {
    struct host *host = old_host_prepare(WORDS("--standalone"));
    host->env = words_join(WORDS("LOCKD_NAMESPACE=other"), NULL);
    struct talk *holder = talk_open(host_boot(host)->socket);
    struct grant grant = grant_ask(holder, "LOCK x");
    const char *servers = text("/proc/%d/task/%d/children", host->child->pid, host->child->pid);
    const char *server = file_read(servers);
    move(host);
    move(host);
    grant_expect_kept(holder, "x", grant);
    ck_assert_str_eq(file_read(servers), server);
}
END_TEST

START_TEST(mixed_fleet_keeps_its_locks_and_grants_again_once_all_have_moved) {
    struct redis *redis = redis_start();
    struct host *hosts[] = {old_host_start(redis->url), old_host_start(redis->url)};
    struct talk *holders[2], *waiters[2];
    struct grant grants[2];
    for (int i = 0; i < 2; i++) {
        grants[i] = grant_ask(holders[i] = talk_open(hosts[i]->socket), text("LOCK x%d", i));
        talk_send(waiters[i] = talk_open(hosts[!i]->socket), "LOCK x%d", i);
        await_waiters(hosts[i], text("x%d", i), 1);
    }
    move(hosts[0]);
    talk_ask(holders[0], text("LOCK new wait=%dms", (int)(LEASE / MSEC) * 5 / 4), "ERR unavailable");
    talk_ask(holders[1], "TRY new", "ERR unavailable");
    for (int i = 0; i < 2; i++)
        grant_expect_kept(holders[i], text("x%d", i), grants[i]);

    move(hosts[1]);
    talk_ask(holders[1], "LOCK new", "OK");
    for (int i = 0; i < 2; i++) {
        talk_expect_silence(waiters[i], 50 * MSEC);
        grant_expect_kept(holders[i], text("x%d", i), grants[i]);
        talk_ask(holders[i], text("UNLOCK x%d", i), "OK");
        ck_assert_int_gt(line_integer(talk_expect(waiters[i], "OK"), "token"), grants[i].token);
    }
    await_old_keys_gone(redis);
}
END_TEST

START_TEST(old_daemon_that_is_left_behind_is_told_to_upgrade) {
    struct redis *redis = redis_start();
    struct host *moved = old_host_start(redis->url), *left = old_host_start(redis->url);
    struct talk *new_talk = talk_open(moved->socket), *old_talk = talk_open(left->socket);
    move(moved);
    struct grant grant = grant_ask(new_talk, "LOCK x");
    WAIT_UNTIL(strstr(talk_ask(old_talk, "TRY x", "ERR unavailable"), "upgrade"));

    struct host *late = old_host_prepare(WORDS("--redis", redis->url));
    struct child *daemon = child_spawn(late->argv, NULL);
    WAIT_UNTIL(strstr(child_err(daemon), "upgrade"));

    move(left);
    talk_ask(old_talk, "LOCK free", "OK");
    talk_ask(old_talk, "TRY x", "BUSY");
    grant_expect_kept(new_talk, "x", grant);
}
END_TEST

START_TEST(upgrade_that_the_old_acl_refuses_changes_nothing) {
    struct redis *redis = redis_start();
    redis_do(redis, OLD_ACL);
    const char *url = text("redis://lockd:secret@127.0.0.1:%d", redis->port);
    struct host *host = old_host_start(url), *other = old_host_start(url);
    struct talk *talk = talk_open(host->socket);
    struct grant grant = grant_ask(talk, "LOCK x");
    install(host, "lockd");
    struct outcome refused = ctl_run(host, "upgrade");
    output_of(refused, EX_UNAVAILABLE);
    assert_contains(refused.err, "ACL");
    ck_assert_int_eq(redis_number(redis, "DBSIZE"), 2);
    ck_assert_int_eq(redis_number(redis, "EXISTS lockd:{0}:marker lockd:{0}:lock:x"), 2);
    talk_ask(talk, "TRY y", "OK");
    talk_ask(talk_open(other->socket), "TRY z", "OK");
    grant_expect_kept(talk, "x", grant);

    redis_do(redis, "ACL SETUSER lockd +get +hget +hmget +hset +hdel +hscan");
    move(host);
    move(other);
    talk_ask(talk, "LOCK free", "OK");
    grant_expect_kept(talk, "x", grant);
}
END_TEST

START_TEST(upgrade_that_is_refused_after_a_good_preflight_changes_nothing) {
    struct redis *redis = redis_start();
    struct host *host = old_host_start(redis->url);
    const char *wrapper = scratch_path("wrapper");
    file_write(wrapper, text("#!/bin/sh\n%s \"$@\" && touch %s\nexit 1\n", program_path("lockd"),
                             scratch_path("tried")));
    output_of(child_run("install", wrapper, host->argv[0]), 0);
    output_of(ctl_run(host, "upgrade"), EX_UNAVAILABLE);
    ck_assert(file_exists(scratch_path("tried")));
    ck_assert_str_eq(redis_do(redis, "KEYS *"), "lockd:{0}:marker");
    talk_ask(talk_open(host->socket), "TRY x", "OK");
}
END_TEST

/* True if it was granted, which leaves the client holding it. */
static bool try_won(struct talk *talk, const char *name) {
    talk_send(talk, "TRY %s", name);
    return line_matches(talk_skip_to(talk, "[OBE]*"), "OK");
}

static bool still_held(struct talk *talk, const char *name) {
    talk_send(talk, "CHECK %s", name);
    return line_matches(talk_skip_to(talk, "[OE]*"), "OK");
}

/* One side reaches the emptied Redis first, and the other a moment later. */
START_TEST(old_and_new_never_both_grant_after_a_loss) {
    struct redis *redis = redis_start();
    struct relay *relays[] = {relay_start(redis->port), relay_start(redis->port)};
    struct host *hosts[] = {old_host_start(relays[0]->url), old_host_start(relays[1]->url)};
    struct talk *talks[] = {talk_open(hosts[0]->socket), talk_open(hosts[1]->socket)};
    const char *const held[] = {"of-new", "of-old"};
    int late = _i % 2;
    bool move_is_over = _i / 2;
    talk_ask(talks[0], "LOCK of-new", "OK");
    if (!move_is_over)
        talk_ask(talks[1], "LOCK of-old", "OK");
    move(hosts[0]);
    if (move_is_over)
        talk_ask(talks[0], "LOCK free", "OK");
    else
        WAIT_UNTIL(!host_ready(hosts[1]));

    relay_refuse(relays[late]);
    redis_restart_empty(redis);
    WAIT_UNTIL(redis_number(redis, "DBSIZE") > 0);
    relay_heal(relays[late]);
    bool granted[2] = {false, false};
    for (usec end = rig_now() + LEASE * 3 / 2; rig_now() < end; rig_sleep(20 * MSEC))
        for (int i = 0; i < 2; i++) {
            ck_assert(!(try_won(talks[i], held[!i]) && still_held(talks[!i], held[!i])));
            granted[i] |= try_won(talks[i], "contested");
        }
    ck_assert(!granted[0] || !granted[1]);
    move(hosts[1]);
    talk_send(talks[1], "LOCK last");
    talk_skip_to(talks[1], "OK");
}
END_TEST

START_TEST(new_daemon_waits_for_an_old_holder_that_is_cut_off) {
    struct redis *redis = redis_start();
    struct relay *relay = relay_start(redis->port);
    struct talk *holder = talk_open(old_host_start(relay->url)->socket);
    talk_ask(holder, "LOCK x", "OK");
    relay_refuse(relay);
    struct host *newcomer = host_launch(redis->url, "--lease", "1s");
    reply_expect(newcomer, "INIT", "OK ended=0");
    rival_await_takeover(talk_open(newcomer->socket), holder, "x");
}
END_TEST

START_TEST(state_dir_of_the_old_format_shows_that_redis_was_in_use) {
    struct redis *redis = redis_start();
    struct host *host = old_host_start(redis->url);
    struct grant grant = grant_ask(talk_open(host->socket), "LOCK x");
    host_signal(host, SIGKILL);
    redis_restart_empty(redis);
    install(host, "lockd");
    struct talk *talk = talk_open(host_boot(host)->socket);
    talk_ask(talk, "INIT", "OK ended=0");
    ck_assert_int_gt(grant_ask(talk, "LOCK x").token, grant.token);
    ck_assert_int_ge(rig_now(), grant.deadline);
}
END_TEST

START_TEST(every_bucket_of_a_cluster_moves) {
    enum { NAMES = 60 };
    struct topology *cluster = cluster_start(.failure_timeout = 15 * SEC);
    struct host *host = host_await_ready(host_boot(old_host_prepare(cluster->flags)));
    struct talk *holder = talk_open(host->socket);
    struct grant grants[NAMES];
    for (int i = 0; i < NAMES; i++)
        grants[i] = grant_ask(holder, text("LOCK x%d", i));
    struct host *gone = host_await_ready(host_boot(old_host_prepare(cluster->flags)));
    struct talk *keeper = talk_open(gone->socket);
    for (int i = 0; i < NAMES; i++) {
        talk_ask(keeper, text("LOCK kept%d keep=1h", i), "OK");
        talk_ask(keeper, text("UNLOCK kept%d", i), "OK");
    }
    host_stop(gone);
    move(host);
    struct host *other = host_boot(host_prepare(words_join(cluster->flags, WORDS("--lease", "3s"))));
    WAIT_UNTIL(host_ready(other));
    struct talk *rival = talk_open(other->socket);
    for (int i = 0; i < NAMES; i++) {
        grant_expect_kept(holder, text("x%d", i), grants[i]);
        talk_ask(rival, text("TRY x%d", i), "BUSY");
        talk_ask(rival, text("TRY kept%d", i), "BUSY");
        talk_ask(rival, text("TRY free%d", i), "OK");
    }
    for (int i = 0; i < cluster->node_count; i++)
        await_old_keys_gone(cluster->nodes[i]);
}
END_TEST

START_TEST(job_outlasts_the_lease_of_a_daemon_that_knows_no_sessions_and_then_its_upgrade) {
    struct host *host = old_host_start(redis_start()->url);
    struct child *run =
        ctl_start(host, "run", "x", "sh", "-c", "echo working; until [ -e \"$0\" ]; do sleep 0.05; done",
                  scratch_path("finish"));
    WAIT_UNTIL(*child_out(run));
    struct talk *rival = talk_open(host->socket);
    talk_ask(rival, "LOCK x wait=3.5s", "BUSY");
    move(host);
    talk_ask(rival, "LOCK x wait=3.5s", "BUSY");
    file_write(scratch_path("finish"), "");
    output_of(child_finish(run), 0);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("old format");
    TCase *tests = tcase_create("old format");
    tcase_add_test(tests, upgrade_keeps_connections_locks_tokens_waiters_and_keeps);
    tcase_add_test(tests, variables_that_the_old_daemon_ignored_stay_ignored);
    tcase_add_test(tests, mixed_fleet_keeps_its_locks_and_grants_again_once_all_have_moved);
    tcase_add_test(tests, job_outlasts_the_lease_of_a_daemon_that_knows_no_sessions_and_then_its_upgrade);
    tcase_add_test(tests, old_daemon_that_is_left_behind_is_told_to_upgrade);
    tcase_add_test(tests, upgrade_that_the_old_acl_refuses_changes_nothing);
    tcase_add_test(tests, upgrade_that_is_refused_after_a_good_preflight_changes_nothing);
    tcase_add_loop_test(tests, old_and_new_never_both_grant_after_a_loss, 0, 4);
    tcase_add_test(tests, new_daemon_waits_for_an_old_holder_that_is_cut_off);
    tcase_add_test(tests, state_dir_of_the_old_format_shows_that_redis_was_in_use);
    tcase_add_test(tests, every_bucket_of_a_cluster_moves);
    suite_add_tcase(suite, tests);
    return suite;
}
