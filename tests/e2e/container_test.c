/* The daemon and its clients as containers run them: each is pid 1 of its own namespaces, is not root, has
 * a read-only root, and is set up by variables alone. The tests need root, and are left out without it. */
#include "tests/e2e/reports.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { DAEMON_USER = 9617, CLIENT_USER = 1000 };

/* A lease that no test can wait out. */
#define LEASE "10m"

static const char *socket_folder, *state_folder;
static struct redis *redis;

/* Its arguments: the programs, the socket's folder, how to mount that, the data, a user, and the command. */
static const char enter[] =
    "set -e; mount -t tmpfs -o mode=755 tmpfs /run; mkdir /run/bin /run/lockd /run/data\n"
    "mount --bind -o ro \"$1\" /run/bin; mount --bind -o \"$3\" \"$2\" /run/lockd; mount --bind \"$4\" "
    "/run/data\n"
    "mount -o remount,ro /run; mount -o remount,bind,ro /; cd /run/data; user=$5; shift 5\n"
    "PATH=/run/bin:$PATH exec setpriv --reuid $user --regid $user --clear-groups --no-new-privs \"$@\"";

static struct child *container_start(int user, const char *data, const char *const *env,
                                     const char *const *command) {
    const char *const *argv =
        WORDS("unshare", "--pid", "--kill-child", "--mount-proc", "--uts", "--ipc", "sh", "-c", enter, "sh",
              program_path("."), socket_folder, user == DAEMON_USER ? "rw" : "ro", data, text("%d", user));
    return child_spawn(words_join(argv, command), &(struct child_options){.env = env});
}

static void container_signal(const struct child *container, int signal) {
    const char *children = file_read(text("/proc/%d/task/%d/children", container->pid, container->pid));
    pid_t first = (pid_t)strtol(children, NULL, 10);
    ck_assert(first > 0 && kill(first, signal) == 0);
}

static const char *volume_make(int user) {
    const char *folder = scratch_folder("volume");
    ck_assert(chown(folder, (uid_t)user, (gid_t)user) == 0 && chmod(folder, 0755) == 0);
    return folder;
}

static bool daemon_answers(const struct host *host) {
    ck_assert_msg(child_running(host->child), "%s", child_err(host->child));
    return ctl_run(host, "ping").status == 0;
}

static struct host *daemon_start(void) {
    struct host *host = rig_alloc(sizeof *host);
    *host = (struct host){.name = "node", .socket = text("%s/lockd.sock", socket_folder)};
    host->child =
        container_start(DAEMON_USER, state_folder,
                        WORDS(text("LOCKD_REDIS=%s", redis->url), text("LOCKD_LEASE=%s", LEASE),
                              "LOCKD_SOCKET_MODE=0666", "LOCKD_STATE_DIR=/run/data", "LOCKD_SOCKET="),
                        WORDS("lockd", "-c", "/dev/null"));
    WAIT_UNTIL(daemon_answers(host));
    return host;
}

static struct host *node_start(void) {
    redis = redis_start();
    socket_folder = volume_make(DAEMON_USER);
    state_folder = volume_make(DAEMON_USER);
    return host_await_ready(daemon_start());
}

/* Its job writes the token to `data`/token, and runs until there is a file `data`/finish. */
static struct child *worker_start(const char *name, const char *data) {
    return container_start(CLIENT_USER, data,
                           WORDS(text("LOCKD_CLIENT=%s", name), "LOCKD_SOCKET=/run/lockd/lockd.sock"),
                           WORDS("lockctl", "run", "job", "sh", "-c",
                                 "echo $LOCKD_TOKEN >token; until [ -e finish ]; do sleep 0.05; done"));
}

static int64_t worker_await_token(const char *data) {
    WAIT_UNTIL(strchr(file_read(text("%s/token", data)), '\n'));
    return strtoll(file_read(text("%s/token", data)), NULL, 10);
}

START_TEST(rollout_keeps_the_holder_and_the_waiter) {
    struct host *node = node_start(), *other = host_start(redis->url, "--lease", LEASE);
    const char *holder_data = volume_make(CLIENT_USER), *waiter_data = volume_make(CLIENT_USER);
    struct child *holder = worker_start("shop/holder", holder_data);
    int64_t token = worker_await_token(holder_data);
    struct child *waiter = worker_start("shop/waiter", waiter_data);
    WAIT_UNTIL(strstr(reply_fetch(other, "SHOW job"), "client=shop/waiter"));

    container_signal(node->child, _i ? SIGKILL : SIGTERM);
    ck_assert(child_finish(node->child).status == 0 || _i);
    talk_ask(talk_open(other->socket), "TRY job", "BUSY");
    node = daemon_start();

    talk_ask(talk_open(node->socket), "SHOW job",
             text("ROW state=holding pid=0 client=shop/holder token=%" PRId64, token));
    talk_ask(talk_open(other->socket), "TRY job", "BUSY");
    ck_assert(!file_exists(text("%s/token", waiter_data)));
    file_write(text("%s/finish", holder_data), "");
    ck_assert_int_eq(child_finish(holder).status, 0);
    ck_assert_int_gt(worker_await_token(waiter_data), token);
    file_write(text("%s/finish", waiter_data), "");
    ck_assert_int_eq(child_finish(waiter).status, 0);
}
END_TEST

START_TEST(holder_that_dies_during_a_rollout_frees_its_lock_without_a_lease) {
    struct host *node = node_start();
    const char *data = volume_make(CLIENT_USER);
    struct child *holder = worker_start("shop/holder", data);
    int64_t token = worker_await_token(data);
    container_signal(node->child, SIGTERM);
    ck_assert_int_eq(child_finish(node->child).status, 0);
    container_signal(holder, SIGKILL);
    child_wait(holder);
    ck_assert_int_gt(grant_ask(talk_open(daemon_start()->socket), "LOCK job").token, token);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("container");
    TCase *tests = tcase_create("container");
    if (geteuid() == 0 && child_run("unshare", "--pid", "--fork", "--mount-proc", "true").status == 0) {
        tcase_add_loop_test(tests, rollout_keeps_the_holder_and_the_waiter, 0, 2);
        tcase_add_test(tests, holder_that_dies_during_a_rollout_frees_its_lock_without_a_lease);
    }
    suite_add_tcase(suite, tests);
    return suite;
}
