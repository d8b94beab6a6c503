/* --standalone: a private Redis that lives exactly as long as its daemon. */
#include "tests/support/support.h"

#include <check.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static struct host *host;
static const char *temporary;

static void start_daemon(void) {
    temporary = scratch_folder("tmp");
    host = host_prepare(WORDS("--standalone", "--lease", "6s"));
    host->env = words_join(WORDS(text("TMPDIR=%s", temporary)), NULL);
    host_await_ready(host_boot(host));
}

/* The one process whose working folder is under `temporary`, or 0. */
static pid_t server_pid(void) {
    glob_t found;
    pid_t pid = 0;
    ck_assert_int_eq(glob("/proc/[0-9]*/cwd", GLOB_NOSORT, NULL, &found), 0);
    for (char **link = found.gl_pathv; *link; link++) {
        char *folder = realpath(*link, NULL);
        if (folder && strstr(folder, temporary)) {
            ck_assert_int_eq(pid, 0);
            pid = atoi(*link + strlen("/proc/"));
        }
        free(folder);
    }
    globfree(&found);
    return pid;
}

START_TEST(server_is_private_and_goes_with_its_folder_at_shutdown) {
    pid_t server = server_pid();
    struct stat folder;
    ck_assert_int_eq(stat(text("/proc/%d/cwd", server), &folder), 0);
    ck_assert_int_eq(folder.st_mode & 0777, 0700);
    redisContext *redis = redisConnectUnix(text("/proc/%d/cwd/redis.sock", server));
    redisReply *reply = redisCommand(redis, "INFO server");
    ck_assert(reply && strstr(reply->str, "tcp_port:0\r"));
    freeReplyObject(reply);
    redisFree(redis);

    host_stop(host);
    ck_assert(!process_alive(server));
    ck_assert_str_eq(child_run("ls", "-A", temporary).out, "");
}

START_TEST(server_ends_when_the_daemon_is_killed) {
    pid_t server = server_pid();
    ck_assert(process_alive(server));
    host_signal(host, SIGKILL);
    WAIT_UNTIL(!process_alive(server));
}

START_TEST(next_daemon_removes_a_killed_ones_folder_but_no_live_ones) {
    ck_assert_int_eq(ctl_run(host, "upgrade").status, 0);
    const char *live = child_run("ls", "-A", temporary).out;
    struct host *other = host_prepare(WORDS("--standalone"));
    other->env = host->env;
    host_signal(host_await_ready(host_boot(other)), SIGKILL);
    ck_assert_str_ne(child_run("ls", "-A", temporary).out, live);
    host_status(host_boot(other));
    host_stop(other);
    ck_assert_str_eq(child_run("ls", "-A", temporary).out, live);
}

START_TEST(restart_after_a_crash_waits_out_the_old_holder) {
    talk_ask(talk_open(host->socket), "LOCK x", "OK");
    usec granted = rig_now();
    host_signal(host, SIGKILL);
    talk_ask(talk_open(host_boot(host)->socket), "LOCK x", "OK");
    ck_assert_int_ge(rig_now() - granted, 5 * SEC);
}

START_TEST(restart_after_a_clean_stop_needs_no_grace) {
    host_stop(host);
    talk_ask(talk_open(host_boot(host)->socket), "TRY x", "OK");
}

START_TEST(dead_server_is_started_again) {
    kill(server_pid(), SIGKILL);
    WAIT_UNTIL(strstr(host_log(host), "starting it again"));
    talk_ask(talk_open(host->socket), "LOCK x", "OK");
}

START_TEST(upgrade_keeps_the_server_and_still_ends_it) {
    pid_t server = server_pid();
    struct talk *holder = talk_open(host->socket);
    talk_ask(holder, "LOCK x", "OK");
    ck_assert_int_eq(ctl_run(host, "upgrade").status, 0);
    talk_ask(holder, "UNLOCK x", "OK count=0");
    ck_assert_int_eq(server_pid(), server);
    host_signal(host, SIGKILL);
    WAIT_UNTIL(!process_alive(server));
}

START_TEST(missing_server_program_is_named) {
    struct host *lacking = host_prepare(WORDS("--standalone"));
    struct outcome outcome =
        child_finish(child_spawn(lacking->argv, &(struct child_options){.env = WORDS("PATH=/nowhere")}));
    ck_assert_int_ne(outcome.status, 0);
    ck_assert_ptr_nonnull(strstr(outcome.err, "redis-server is not on PATH"));
}

Suite *test_suite(void) {
    TCase *running = tcase_create("running"), *starting = tcase_create("starting");
    tcase_add_checked_fixture(running, start_daemon, NULL);
    tcase_add_test(running, server_is_private_and_goes_with_its_folder_at_shutdown);
    tcase_add_test(running, server_ends_when_the_daemon_is_killed);
    tcase_add_test(running, next_daemon_removes_a_killed_ones_folder_but_no_live_ones);
    tcase_add_test(running, restart_after_a_crash_waits_out_the_old_holder);
    tcase_add_test(running, restart_after_a_clean_stop_needs_no_grace);
    tcase_add_test(running, dead_server_is_started_again);
    tcase_add_test(running, upgrade_keeps_the_server_and_still_ends_it);
    tcase_add_test(starting, missing_server_program_is_named);
    Suite *suite = suite_create("standalone");
    suite_add_tcase(suite, running);
    suite_add_tcase(suite, starting);
    return suite;
}
