/* Finding a single primary: through swapped roles, replicas and names that move. */
#include "tests/e2e/holder.h"

#include <arpa/inet.h>
#include <check.h>
#include <event2/dns.h>
#include <event2/dns_struct.h>
#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

START_TEST(holds_survive_a_swap_of_roles) {
    struct redis *first = redis_start();
    struct redis *second = replica_start(first);
    struct host *a = host_launch(first->url, "--lease", "4s");
    struct host *b = host_launch(second->url, "--lease", "4s");
    struct holder *holder = holder_start(host_await_ready(a), "x");
    talk_ask(talk_open(host_await_ready(b)->socket), "TRY x", "BUSY");

    redis_do(second, "REPLICAOF NO ONE");
    redis_do(first, "REPLICAOF 127.0.0.1 %d", second->port);
    holder_await_renewal(holder);
    holder_expect_exclusion(holder, b);

    /* The server that A was configured with has shown the way, and is not needed any more. */
    redis_kill(first);
    holder_await_renewal(holder);
    holder_hand_over(holder, b);
}
END_TEST

START_TEST(replica_without_a_primary_is_unavailable_until_promoted) {
    struct redis *redis = redis_start();
    struct host *a = host_start(redis->url, "--lease", "1s");
    int nowhere = port_reserve();
    redis_do(redis, "REPLICAOF 127.0.0.1 %d", nowhere);
    host_await_refusal(a, text("127.0.0.1:%d", nowhere));
    redis_do(redis, "REPLICAOF NO ONE");
    host_await_grants(a);
}
END_TEST

/* The resolver answers with the address in this file, and holds its answers while the file is empty. */
static const char *zone_path, *hosts_path, *queries_path;

static void on_query(struct evdns_server_request *request, void *context) {
    (void)context;
    struct in_addr address;
    file_write(queries_path, "asked");
    while (inet_pton(AF_INET, file_read(zone_path), &address) != 1)
        rig_sleep(10 * MSEC);
    if (request->questions[0]->type == EVDNS_TYPE_A)
        evdns_server_request_add_a_reply(request, request->questions[0]->name, 1, &address, 3600);
    evdns_server_request_respond(request, 0);
}

static int resolver_start(void) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    ck_assert_int_eq(bind(fd, (struct sockaddr *)&address, sizeof address), 0);
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address});
    if (child_fork())
        return ntohs(address.sin_port);
    struct event_base *base = event_base_new();
    evdns_add_server_port_with_base(base, fd, 0, on_query, NULL);
    event_base_dispatch(base);
    _exit(0);
}

/* A daemon in a mount namespace, where it sees this test's resolver and hosts file. */
static struct host *host_launch_named(int port, const char *hosts, const char *lease) {
    const char *resolv_path = scratch_path("resolv.conf");
    zone_path = scratch_path("zone");
    queries_path = scratch_path("queries");
    hosts_path = scratch_path("hosts");
    file_write(zone_path, "127.0.0.1");
    file_write(hosts_path, hosts);
    file_write(resolv_path, text("nameserver 127.0.0.1:%d\n", resolver_start()));
    struct host *host = host_prepare(WORDS("--redis", text("redis://redis.test:%d", port), "--lease", lease));
    const char *script = "mount --bind \"$0\" /etc/resolv.conf && mount --bind \"$1\" /etc/hosts && shift && "
                         "exec \"$@\"";
    host->argv = words_join(WORDS("unshare", "-rm", "sh", "-c", script, resolv_path, hosts_path), host->argv);
    return host_boot(host);
}

static struct redis *twin_start(const struct redis *redis) {
    return redis_start("--bind", "127.0.0.2", "--port", text("%d", redis->port));
}

START_TEST(moved_name_is_resolved_afresh_while_timers_run) {
    struct redis *first = redis_start();
    struct redis *second = twin_start(first);
    struct host *a = host_launch_named(first->port, "", "9s");
    struct holder *holder = holder_start(host_await_ready(a), "x");
    struct talk *brief = talk_open(a->socket);
    talk_ask(brief, "LOCK y lease=700ms", "OK");

    file_write(zone_path, "");
    file_write(queries_path, "");
    redis_kill(first);
    WAIT_UNTIL(*file_read(queries_path));
    talk_expect(brief, "* LOST y");
    talk_ask(brief, "TRY z", "ERR unavailable");

    file_write(zone_path, "127.0.0.2");
    holder_await_renewal(holder);
    ck_assert_str_ne(redis_do(second, "KEYS *:lock:x"), "");
}
END_TEST

START_TEST(demoted_primary_is_left_for_where_its_name_now_points) {
    struct redis *first = redis_start();
    struct redis *second = twin_start(first);
    struct host *a = host_launch_named(first->port, "127.0.0.1 redis.test\n", "6s");
    struct holder *holder = holder_start(host_await_ready(a), "x");
    /* In place, since the mount follows the file and not its name. */
    FILE *hosts = fopen(hosts_path, "we");
    ck_assert_ptr_nonnull(hosts);
    fputs("127.0.0.3 redis.test\n127.0.0.2 redis.test\n", hosts);
    fclose(hosts);
    redis_do(first, "REPLICAOF 127.0.0.1 %d", port_reserve());
    holder_await_renewal(holder);
    WAIT_UNTIL(*redis_do(second, "PUBSUB CHANNELS") && !*redis_do(first, "PUBSUB CHANNELS"));
    ck_assert_str_eq(file_read(queries_path), "");
}
END_TEST

START_TEST(daemon_stops_cleanly_in_the_middle_of_a_lookup) {
    struct host *a = host_launch_named(port_reserve(), "", "1s");
    host_await_refusal(a, "Connection refused");
    file_write(zone_path, "");
    host_await_refusal(a, "resolver is slow");
    host_stop(a);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("redis_primary");
    TCase *tests = tcase_create("redis_primary");
    tcase_add_test(tests, holds_survive_a_swap_of_roles);
    tcase_add_test(tests, replica_without_a_primary_is_unavailable_until_promoted);
    if (system("unshare -rm mount --bind /dev/null /etc/hosts") == 0) { /* NOLINT(cert-env33-c) */
        tcase_add_test(tests, moved_name_is_resolved_afresh_while_timers_run);
        tcase_add_test(tests, demoted_primary_is_left_for_where_its_name_now_points);
        tcase_add_test(tests, daemon_stops_cleanly_in_the_middle_of_a_lookup);
    } else {
        puts("skipped: the DNS tests, which need a mount namespace");
    }
    suite_add_tcase(suite, tests);
    return suite;
}
