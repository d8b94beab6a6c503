/* Lock clients, while one Redis server or the way to it misbehaves. */
#include "daemon/base/memory.h"
#include "tests/e2e/holder.h"
#include "tests/support/fleet.h"

#include <check.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

static struct host *a, *b;

static void hosts_start(const char *url_a, const char *url_b, const char *lease) {
    a = host_launch(url_a, "--lease", lease);
    b = host_launch(url_b, "--lease", lease);
    host_await_ready(a);
    host_await_ready(b);
}

static int subscribers_count(struct redis *redis) {
    return text_count(redis_do(redis, "CLIENT LIST TYPE pubsub"), " addr=");
}

START_TEST(nobody_notices_flushed_scripts) {
    struct redis *redis = redis_start();
    hosts_start(redis->url, redis->url, "3s");
    redis_do(redis, "SCRIPT FLUSH");
    talk_ask(talk_open(a->socket), "TRY y", "OK");
    struct holder *holder = holder_start(a, "x");
    redis_do(redis, "SCRIPT FLUSH");
    holder_await_renewal(holder);
    redis_do(redis, "SCRIPT FLUSH");
    talk_ask(holder->talk, "UNLOCK x", "OK count=0");
    talk_ask(talk_open(b->socket), "TRY x", "OK");
}
END_TEST

START_TEST(links_that_a_middlebox_forgot_are_replaced) {
    struct redis *redis = redis_start();
    struct relay *relay = relay_start(redis->port);
    hosts_start(relay->url, redis->url, "4s");
    WAIT_UNTIL(subscribers_count(redis) == 2);
    struct holder *holder = holder_start(a, "x");
    relay_forget_links(relay);
    WAIT_UNTIL(subscribers_count(redis) == 3); /* Redis still counts the forgotten one */
    holder_await_renewal(holder);
    holder_hand_over(holder, b);
}
END_TEST

START_TEST(full_redis_refuses_new_locks_and_keeps_the_old) {
    struct redis *redis = redis_start("--maxmemory-policy", "noeviction");
    hosts_start(redis->url, redis->url, "3s");
    struct holder *holder = holder_start(a, "x");
    redis_do(redis, "CONFIG SET maxmemory 1");
    host_await_refusal(a, "memory");
    redis_do(redis, "SCRIPT FLUSH");
    holder_await_renewal(holder);
    talk_ask(holder->talk, "UNLOCK x", "OK count=0");
    WAIT_UNTIL(!lock_is_stored(redis, "x")); /* a short hold's lease lingers first */
    redis_do(redis, "CONFIG SET maxmemory 0");
    host_await_grants(b);
    talk_ask(talk_open(b->socket), "TRY x", "OK");
}
END_TEST

START_TEST(slow_redis_is_used_and_a_silent_one_is_reported) {
    struct redis *redis = redis_start();
    struct relay *relay = relay_start(redis->port);
    a = host_start(relay->url, "--lease", "3s");
    struct holder *holder = holder_start(a, "x");
    relay_delay(relay, 60 * MSEC);
    holder_await_renewal(holder);
    talk_ask(holder->talk, "UNLOCK x", "OK count=0");

    relay_hold(relay, RELAY_REPLIES);
    host_await_refusal(a, "no answer within 750 ms");
    relay_heal(relay);
    host_await_grants(a);
}
END_TEST

START_TEST(frozen_daemon_reads_its_replies_before_it_blames_redis) {
    struct redis *redis = redis_start();
    struct relay *relay = relay_start(redis->port);
    a = host_start(relay->url, "--lease", "6s");
    WAIT_UNTIL(subscribers_count(redis) == 1);
    struct talk *talk = talk_open(a->socket);
    relay_hold_from(relay, "frozen", RELAY_REPLIES);
    talk_send(talk, "LOCK frozen");
    WAIT_UNTIL(relay_matches(relay) > 0);
    host_signal(a, SIGSTOP);
    relay_heal(relay);
    rig_sleep(1700 * MSEC);
    host_signal(a, SIGCONT);
    talk_expect(talk, "OK");
    ck_assert_ptr_null(strstr(host_log(a), "no answer"));
}
END_TEST

START_TEST(outage_is_logged_once_and_loading_is_waited_out) {
    struct redis *redis = redis_start("--rdbcompression", "no");
    a = host_start(redis->url, "--lease", "1s");
    /* While it loads, Redis answers once for every 2 MB. */
    redis_do(redis, "EVAL %s 0", "for i = 1, 100 do redis.call('SET', i, string.rep('x', 200000)) end");
    redis_stop(redis);
    host_await_refusal(a, "Connection refused");
    rig_sleep(300 * MSEC);
    ck_assert_int_le(text_count(host_log(a), "Connection refused"), 2);

    redis->argv = words_join(redis->argv, WORDS("--key-load-delay", "10000"));
    redis->child = child_spawn(redis->argv, NULL);
    host_await_refusal(a, "loading");
    host_await_grants(a);
    WAIT_UNTIL(strstr(host_log(a), "is back"));
}
END_TEST

START_TEST(links_are_closed_by_an_exec) {
    struct redis *redis = redis_start();
    a = host_launch(redis->url);
    WAIT_UNTIL(subscribers_count(redis) == 1);
    int sockets = 0;
    for (int fd = 3; fd < 64; fd++) {
        char target[64] = "";
        if (readlink(text("/proc/%d/fd/%d", a->child->pid, fd), target, sizeof target - 1) < 0 ||
            !strstr(target, "socket:"))
            continue;
        const char *flags = strstr(file_read(text("/proc/%d/fdinfo/%d", a->child->pid, fd)), "flags:");
        ck_assert(!flags || strtol(flags + strlen("flags:"), NULL, 8) & O_CLOEXEC);
        sockets++;
    }
    ck_assert_int_ge(sockets, 3);
}
END_TEST

#define NODES_REQUEST "$7\r\nCLUSTER\r\n$5\r\nNODES"

/* Answers INFO with `info`, if given, CLUSTER NODES sanely, and all else with `reply` and then a filler of
 * zeros. */
static int impostor_start(const char *info, const char *reply, size_t filler_size) {
    int port = port_reserve();
    int listener = port_listen(port);
    if (child_fork()) {
        close(listener);
        return port;
    }
    signal(SIGCHLD, SIG_IGN);
    fcntl(listener, F_SETFL, 0);
    int fd;
    while ((fd = accept(listener, NULL, NULL)) < 0 || fork() != 0)
        close(fd);
    static char request[1 << 16];
    static char filler[1 << 16];
    ssize_t size;
    while ((size = read(fd, request, sizeof request - 1)) > 0) {
        request[size] = 0;
        for (const char *at = request; at; at = strstr(at + 1, "\r\n*")) {
            const char *verb = strchr(at, '$');
            const char *answer = info && verb && strncmp(verb, "$4\r\nINFO", 8) == 0 ? info : reply;
            if (verb && strncmp(verb, NODES_REQUEST, strlen(NODES_REQUEST)) == 0)
                answer = "$22\r\n1 :1@2 myself,master -\r\n";
            send(fd, answer, strlen(answer), MSG_NOSIGNAL);
        }
        for (size_t sent = 0; sent < filler_size; sent += sizeof filler)
            send(fd, filler, sizeof filler, MSG_NOSIGNAL);
    }
    _exit(0);
}

#define SANE_INFO "$33\r\n# Server\r\nrun_id:1\r\nrole:master\r\n\r\n"
#define CLUSTER_INFO "$39\r\n# Server\r\nrun_id:1\r\ncluster_enabled:1\r\n\r\n"

static const struct {
    const char *info, *reply;
    size_t filler_size;
    const char *cause;
} nonsense[] = {
    {NULL, "HTTP/1.1 400 Bad Request\r\n\r\n", 0, "nonsense"},
    {NULL, ":1\r\n", 0, "wrong type"},
    {NULL, "*2000000000\r\n", 0, "too many elements"},
    {NULL, "*1\r\n*1\r\n*1\r\n*1\r\n*1\r\n*1\r\n*1\r\n*1\r\n*1\r\n*1\r\n", 0, "nested too deeply"},
    {NULL, "$2000000000\r\n", 40 << 20, "more than 32 MiB"},
    {NULL, "-ERR \033[2J\xff\r\n", 0, "it answered: ERR ?[2J?"},
    {SANE_INFO, "+OK\r\n", 0, ""},
    {SANE_INFO, "$-1\r\n", 0, ""},
    {SANE_INFO, "*0\r\n", 0, ""},
    {SANE_INFO, "*3\r\n$7\r\nmessage\r\n:1\r\n*0\r\n", 0, ""},
    {SANE_INFO, "*6\r\n:1\r\n:1\r\n:1\r\n:1\r\n:1\r\n:1\r\n", 0, ""},
    {SANE_INFO, "-NOSCRIPT again\r\n", 0, "scripts"},
    {SANE_INFO, "-MOVED 1 127.0.0.1:1\r\n", 0, "another node"},
    {SANE_INFO, "-ERR @user_script:1: This Redis command is not allowed from scripts\r\n", 0,
     "lockd needs INFO"},
    {"-ERR unknown command 'INFO'\r\n", "+OK\r\n", 0, "no INFO command; lockd needs INFO"},
    {"$23\r\n# Server\r\nrole:master\r\n\r\n", "+OK\r\n", 0, "neither run_id nor master_replid, so"},
    {"$38\r\n# Server\r\nrun_id:1\r\ngarnet_version:1\r\n\r\n", "+OK\r\n", 0, "not atomic"},
    {"$41\r\n# Server\r\nrun_id:1\r\nrole:active-replica\r\n\r\n", "+OK\r\n", 0, "active replica"},
    {CLUSTER_INFO, "*1\r\n*3\r\n:0\r\n:99999\r\n*2\r\n$0\r\n\r\n:1\r\n", 0, "slot map"},
    {CLUSTER_INFO, "*0\r\n", 0, "no slots"},
};

START_TEST(nonsense_from_redis_grants_nothing_and_is_survived) {
    struct redis *redis = redis_start();
    struct relay *relay =
        relay_start(impostor_start(nonsense[_i].info, nonsense[_i].reply, nonsense[_i].filler_size));
    a = host_launch(relay->url);
    talk_ask(talk_open(a->socket), "TRY x", "ERR unavailable");
    host_await_refusal(a, nonsense[_i].cause);
    if (_i == 0) {
        relay_retarget(relay, redis->port);
        host_await_grants(host_await_ready(a));
    }
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("redis_link");
    TCase *tests = tcase_create("redis_link");
    tcase_add_test(tests, nobody_notices_flushed_scripts);
    tcase_add_test(tests, links_that_a_middlebox_forgot_are_replaced);
    tcase_add_test(tests, full_redis_refuses_new_locks_and_keeps_the_old);
    tcase_add_test(tests, slow_redis_is_used_and_a_silent_one_is_reported);
    tcase_add_test(tests, frozen_daemon_reads_its_replies_before_it_blames_redis);
    tcase_add_test(tests, outage_is_logged_once_and_loading_is_waited_out);
    tcase_add_test(tests, links_are_closed_by_an_exec);
    tcase_add_loop_test(tests, nonsense_from_redis_grants_nothing_and_is_survived, 0, COUNT_OF(nonsense));
    suite_add_tcase(suite, tests);
    return suite;
}
