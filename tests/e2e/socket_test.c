/* The socket's file, and what each user may do through it. */
#include "tests/support/fleet.h"

#include <check.h>
#include <grp.h>
#include <pwd.h>
#include <string.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <unistd.h>

enum { STRANGER = 61001, OTHER_STRANGER = 61002, ADMINS = 61100 };

static struct host *host_at(const char *path) {
    return host_prepare(WORDS("--redis", fleet_redis()->url, "--socket", path));
}

static struct child *spawn(const struct host *host) {
    return child_spawn(host->argv, NULL);
}

static void expect_refusal(const struct host *host, const char *reason) {
    struct outcome outcome = child_finish(spawn(host));
    ck_assert_int_ne(outcome.status, 0);
    ck_assert_msg(strstr(outcome.err, reason), "%s", outcome.err);
}

START_TEST(socket_is_made_with_its_folder_and_removed_at_exit) {
    umask(077);
    struct host *host = host_boot(host_at(scratch_path("new/folder/sock")));
    struct stat file;
    ck_assert(stat(host->socket, &file) == 0 && (file.st_mode & 0777) == 0660);
    ck_assert(stat(scratch_path("new/folder"), &file) == 0 && (file.st_mode & 0777) == 0755);
    host_stop(host);
    ck_assert_msg(rmdir(scratch_path("new/folder")) == 0, "something was left in the folder");
}
END_TEST

START_TEST(socket_has_socket_mode) {
    struct host *host = host_launch(fleet_redis()->url, "--socket-mode", "0666");
    struct stat file;
    ck_assert(stat(host->socket, &file) == 0 && (file.st_mode & 0777) == 0666);
}
END_TEST

START_TEST(second_daemon_leaves_a_live_socket_alone) {
    struct host *first = host_boot(host_at(scratch_path("sock")));
    expect_refusal(host_at(first->socket), "already running");
    talk_ask(talk_open(first->socket), "HELLO", text("OK host=%s", first->name));
}
END_TEST

START_TEST(file_in_the_way_is_not_removed) {
    file_write(scratch_path("precious"), "data");
    expect_refusal(host_at(scratch_path("precious")), "not a socket");
    ck_assert_str_eq(file_read(scratch_path("precious")), "data");
}
END_TEST

static int count_running(struct child *const *children, int count) {
    int running = 0;
    for (int i = 0; i < count; i++)
        running += child_running(children[i]);
    return running;
}

START_TEST(one_of_many_daemons_takes_over_a_stale_socket) {
    enum { RIVALS = 5 };
    struct host *dead = host_boot(host_at(scratch_path("sock")));
    host_signal(dead, SIGKILL);
    struct child *rivals[RIVALS];
    for (int i = 0; i < RIVALS; i++)
        rivals[i] = spawn(host_at(dead->socket));
    WAIT_UNTIL(count_running(rivals, RIVALS) == 1);
    int fd;
    WAIT_UNTIL((fd = unix_connect(dead->socket)) >= 0);
    talk_ask(&(struct talk){.fd = fd}, "PING", "OK");
}
END_TEST

START_TEST(daemon_does_not_remove_a_successors_socket) {
    struct host *first = host_boot(host_at(scratch_path("sock")));
    unlink(first->socket);
    struct host *second = host_boot(host_at(first->socket));
    host_stop(first);
    talk_ask(talk_open(second->socket), "PING", "OK");
}
END_TEST

START_TEST(connections_past_the_limit_are_told_so) {
    struct host *host =
        host_launch(fleet_redis()->url, _i ? "--max-connections" : "--max-user-connections", "3");
    struct talk *talks[3];
    for (int i = 0; i < 3; i++)
        talk_ask(talks[i] = talk_open(host->socket), "PING", "OK");
    struct talk *extra = talk_open(host->socket);
    talk_expect(extra, "ERR limit *max_*connections");
    talk_expect_end(extra);
    talk_close(talks[0]);
    talk_ask(talks[1], "PING", "OK");
    talk_ask(talk_open(host->socket), "PING", "OK");
}
END_TEST

/* The rest need root, to connect as others. */

static struct talk *talk_open_as(const struct host *host, uid_t uid, gid_t gid, gid_t other_gid) {
    ck_assert(setgroups(1, &other_gid) == 0 && setegid(gid) == 0 && seteuid(uid) == 0);
    setfsuid(0); /* the scratch folder is root's */
    struct talk *talk = talk_open(host->socket);
    ck_assert(seteuid(0) == 0 && setegid(0) == 0);
    return talk;
}

static struct talk *stranger_open(const struct host *host, uid_t uid) {
    return talk_open_as(host, uid, uid, uid);
}

START_TEST(socket_belongs_to_socket_group) {
    struct host *host = host_launch(fleet_redis()->url, "--socket-group", text("%d", ADMINS));
    struct stat file;
    ck_assert(stat(host->socket, &file) == 0 && file.st_gid == ADMINS);
}
END_TEST

START_TEST(only_administrators_may_break_upgrade_or_init) {
    struct host *host = host_start(fleet_redis()->url, "--admin-group", text("%d", ADMINS));
    struct talk *holder = talk_open(host->socket);
    struct talk *stranger = stranger_open(host, STRANGER);
    struct grant grant = grant_ask(holder, "LOCK x");
    talk_ask(stranger, "BREAK x now=1", "ERR denied");
    talk_ask(stranger, "@1 UPGRADE", "@1 ERR denied");
    talk_ask(stranger, "INIT", "ERR denied");
    talk_ask(stranger, "LOCK y", "OK");
    grant_expect_kept(holder, "x", grant);

    struct talk *admins[] = {talk_open(host->socket), talk_open_as(host, STRANGER, ADMINS, STRANGER),
                             talk_open_as(host, STRANGER, STRANGER, ADMINS)};
    for (int i = 0; i < 3; i++) {
        talk_ask(holder, text("LOCK z%d", i), "OK");
        talk_send(admins[i], "BREAK z%d", i);
        talk_skip_to(admins[i], "OK");
        talk_expect(holder, text("* LOST z%d reason=broken", i));
    }
}
END_TEST

/* The daemon's own user and group are the very ids that the kernel gives for all who are not mapped. */
START_TEST(user_from_outside_the_daemons_namespace_is_no_administrator) {
    struct host *host = host_prepare(WORDS("--redis", fleet_redis()->url, "--admin-group", "65534"));
    host->argv = words_join(WORDS("unshare", "--map-user=65534", "--map-group=65534"), host->argv);
    struct talk *stranger = stranger_open(host_boot(host), STRANGER);
    talk_ask(stranger, "BREAK x", "ERR denied");
}
END_TEST

START_TEST(users_are_shown_by_name_or_else_by_number) {
    struct host *host = host_start(fleet_redis()->url);
    struct talk *watcher = talk_open(host->socket);
    talk_ask(watcher, "WATCH", "ROW event=start");
    talk_ask(stranger_open(host, STRANGER), "LOCK x", "OK");
    talk_skip_to(watcher, text("ROW event=grant name=x user=%d", STRANGER));
    /* A name that is slow to come serves later connections only. */
    const char *pattern = text("ROW user=%s", getpwuid(1)->pw_name);
    WAIT_UNTIL((talk_ask(stranger_open(host, 1), "LOCK y mode=shared", "OK"),
                line_matches(talk_skip_to(watcher, "ROW event=grant name=y"), pattern)));
}
END_TEST

START_TEST(user_at_its_limits_leaves_room_for_others) {
    struct host *host =
        host_start(fleet_redis()->url, "--max-user-connections", "2", "--max-user-locks", "1");
    struct talk *greedy = stranger_open(host, STRANGER);
    talk_ask(greedy, "LOCK x", "OK");
    talk_ask(stranger_open(host, STRANGER), "LOCK y", "ERR limit");
    talk_expect(stranger_open(host, STRANGER), "ERR limit");
    talk_ask(stranger_open(host, OTHER_STRANGER), "LOCK y", "OK");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("socket");
    TCase *tests = tcase_create("socket");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, socket_is_made_with_its_folder_and_removed_at_exit);
    tcase_add_test(tests, socket_has_socket_mode);
    tcase_add_test(tests, second_daemon_leaves_a_live_socket_alone);
    tcase_add_test(tests, file_in_the_way_is_not_removed);
    tcase_add_test(tests, one_of_many_daemons_takes_over_a_stale_socket);
    tcase_add_test(tests, daemon_does_not_remove_a_successors_socket);
    tcase_add_loop_test(tests, connections_past_the_limit_are_told_so, 0, 2);
    if (geteuid() == 0) {
        tcase_add_test(tests, socket_belongs_to_socket_group);
        tcase_add_test(tests, only_administrators_may_break_upgrade_or_init);
        if (child_run("unshare", "--user", "true").status == 0)
            tcase_add_test(tests, user_from_outside_the_daemons_namespace_is_no_administrator);
        tcase_add_test(tests, users_are_shown_by_name_or_else_by_number);
        tcase_add_test(tests, user_at_its_limits_leaves_room_for_others);
    }
    suite_add_tcase(suite, tests);
    return suite;
}
