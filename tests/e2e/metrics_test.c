/* The metrics count what happened, agree with the manual and the alert rules, and are safe to serve. */
#include "tests/e2e/reports.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyz_"

static double sample(const char *metrics, const char *name) {
    const char *start = text("\n%s ", name);
    assert_contains(metrics, start);
    return strtod(strstr(metrics, start) + strlen(start), NULL);
}

static const char *metrics_of(struct host *host) {
    return output_of(ctl_run(host, "metrics"), 0);
}

/* Sends the bytes, and returns all that comes back before the connection ends. */
static const char *http_ask(int port, const char *request) {
    enum { SIZE = 65536 };
    char *reply = rig_alloc(SIZE);
    int fd = port_connect(port);
    ck_assert_int_ge(fd, 0);
    send(fd, request, strlen(request), MSG_NOSIGNAL);
    ssize_t size = 0, more;
    do
        ck_assert_int_eq(poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, PATIENCE / MSEC), 1);
    while ((more = read(fd, reply + size, SIZE - 1 - (size_t)size)) > 0 && (size += more));
    close(fd);
    return reply;
}

START_TEST(metrics_count_what_happened_and_name_no_lock) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK secret1 and=secret2", "OK");
    talk_ask(fleet.a, "UNLOCK secret1", "OK");
    talk_ask(fleet.a, "TRY secret2 owner=other", "BUSY");
    talk_ask(fleet.a, "UNLOCK secret3", "ERR not-held");
    talk_ask(fleet.a, "LOCK secret4 lease=1s", "OK");
    talk_expect(fleet.a, "* LOST secret4 reason=expired");
    talk_ask(fleet.a, "UNLOCK secret4", "ERR lost");
    const char *metrics = metrics_of(fleet.host_a);
    ck_assert_ptr_null(strstr(metrics, "secret"));
    ck_assert_double_eq(sample(metrics, "lockd_ready"), 1);
    ck_assert_double_eq(sample(metrics, "lockd_holders"), 1);
    ck_assert_double_eq(sample(metrics, "lockd_grants_total"), 3);
    ck_assert_double_eq(sample(metrics, "lockd_busy_total"), 1);
    ck_assert_double_eq(sample(metrics, "lockd_errors_total{code=\"not-held\"}"), 1);
    ck_assert_double_eq(sample(metrics, "lockd_losses_total{reason=\"expired\"}"), 1);
    ck_assert_double_eq(sample(metrics, "lockd_losses_total{reason=\"broken\"}"), 0);
    ck_assert_double_eq(sample(metrics, "lockd_wait_seconds_bucket{le=\"600\"}"), 3);
    ck_assert_double_eq(sample(metrics, "lockd_hold_seconds_count"), 2);
    ck_assert_double_ge(sample(metrics, "lockd_hold_seconds_sum"), 0.5);
    ck_assert_double_gt(sample(metrics, "lockd_redis_latency_seconds_count"), 0);
    relay_refuse(fleet.relay);
    WAIT_UNTIL(sample(metrics_of(fleet.host_a), "lockd_redis_up") == 0);
    ck_assert_double_eq(sample(metrics_of(fleet.host_a), "lockd_ready"), 0);
}
END_TEST

START_TEST(oldest_hold_and_wait_are_those_of_now) {
    struct fleet fleet = fleet_start();
    struct talk *waiter = talk_open(fleet.host_a->socket);
    talk_ask(fleet.a, "LOCK old", "OK");
    talk_send(waiter, "LOCK old");
    WAIT_UNTIL(sample(metrics_of(fleet.host_a), "lockd_oldest_wait_seconds") > 0.3);
    talk_ask(fleet.a, "LOCK new", "OK");
    output_of(ctl_run(fleet.host_a, "upgrade"), 0);
    ck_assert_double_gt(sample(metrics_of(fleet.host_a), "lockd_oldest_hold_seconds"), 0.3);
    usec before = rig_now();
    talk_ask(fleet.a, "UNLOCK old and=new", "OK");
    talk_expect(waiter, "OK");
    const char *metrics = metrics_of(fleet.host_a);
    ck_assert_double_le(sample(metrics, "lockd_oldest_hold_seconds"), (double)(rig_now() - before) / SEC);
    ck_assert_double_eq(sample(metrics, "lockd_oldest_wait_seconds"), 0);
    ck_assert_double_eq(sample(metrics_of(fleet.host_b), "lockd_oldest_hold_seconds"), 0);
}
END_TEST

START_TEST(manual_and_alert_rules_agree_with_the_metrics) {
    const char *metrics = metrics_of(fleet_start().host_a), *manual = file_read("docs/operations.md");
    for (char *rest = text("%s", metrics); (rest = strstr(rest, "# HELP "));) {
        rest += strlen("# HELP ");
        const char *name = strsep(&rest, " "), *help = strsep(&rest, "\n");
        const char *type = strrchr(strsep(&rest, "\n"), ' ') + 1;
        assert_contains(manual, text("\n| `%s` | %s | %s |\n", name, type, help));
    }
    ck_assert_int_eq(text_count(manual, "\n| `lockd_"), text_count(metrics, "# HELP "));
    const char *rules = file_read("conf/lockd-alerts.yml");
    assert_contains(rules, "lockd_");
    for (const char *name = rules; (name = strstr(name, "lockd_")); name++)
        assert_contains(metrics, text("\n%.*s", (int)strspn(name, NAME_LETTERS), name));
}
END_TEST

START_TEST(prometheus_accepts_the_metrics_and_the_alert_rules) {
    struct child_options options = {.input = metrics_of(fleet_start().host_a)};
    output_of(child_finish(child_spawn(WORDS("promtool", "check", "metrics"), &options)), 0);
    output_of(child_run("promtool", "check", "rules", "conf/lockd-alerts.yml"), 0);
}
END_TEST

static struct host *host_start_serving(int port) {
    return host_launch(text("redis://127.0.0.1:%d", port_reserve()), "--metrics-listen",
                       text("127.0.0.1:%d", port));
}

START_TEST(http_serves_the_metrics_and_nothing_else) {
    int port = port_reserve();
    reply_expect(host_start_serving(port), "PING", "OK");
    const char *reply = http_ask(port, "GET /metrics?x=1 HTTP/1.1\r\nHost: h\r\n\r\n");
    assert_contains(reply, "HTTP/1.1 200 OK\r\n");
    assert_contains(reply, "Content-Type: text/plain; version=0.0.4");
    ck_assert_double_eq(sample(reply, "lockd_ready"), 0);
    assert_contains(http_ask(port, "GET /other HTTP/1.0\r\n\r\n"), " 404 ");
    const char *const others[] = {
        "HEAD /metrics HTTP/1.1\r\n\r\n", "POST /metrics HTTP/1.0\r\nContent-Length: 0\r\n\r\n",
        "GET /metrics HTTP/1.0\r\nContent-Length: 99999999\r\n\r\n", "\xff\xfe nonsense\r\n\r\n",
        text("GET /metrics HTTP/1.0\r\nX: %030000d", 0)};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        ck_assert_ptr_null(strstr(http_ask(port, others[i]), "lockd_ready"));
}
END_TEST

START_TEST(liveness_ignores_redis_and_readiness_follows_it) {
    int port = port_reserve();
    struct redis *redis = redis_start();
    struct host *host = host_start(redis->url, "--metrics-listen", text("127.0.0.1:%d", port));
    assert_contains(http_ask(port, "GET /readyz HTTP/1.0\r\n\r\n"), " 200 OK");
    redis_kill(redis);
    WAIT_UNTIL(strstr(http_ask(port, "GET /readyz HTTP/1.0\r\n\r\n"), " 503 "));
    assert_contains(http_ask(port, "GET /readyz HTTP/1.0\r\n\r\n"), "Redis");
    assert_contains(http_ask(port, "GET /healthz HTTP/1.0\r\n\r\n"), " 200 OK");
    ck_assert_int_eq(ctl_run(host, "status").status, 69);
    ck_assert_int_eq(ctl_run(host, "ping").status, 0);
    host_stop(host);
    ck_assert_int_eq(ctl_run(host, "ping").status, 69);
}
END_TEST

START_TEST(idle_http_connections_cannot_pile_up_or_keep_a_scraper_out) {
    int port = port_reserve();
    struct host *host = host_start_serving(port);
    reply_expect(host, "PING", "OK");
    int before = process_descriptors(host->child->pid);
    for (int round = 0; round < 5; round++) {
        for (int i = 0; i < 40; i++)
            ck_assert_int_eq(write(port_connect(port), "GET /met", 8), 8);
        assert_contains(http_ask(port, "GET /metrics HTTP/1.0\r\n\r\n"), "lockd_ready");
        ck_assert_int_le(process_descriptors(host->child->pid), before + 20);
    }
}
END_TEST

START_TEST(taken_metrics_port_stops_the_start) {
    int port = port_reserve();
    port_listen(port);
    struct host *host = host_prepare(WORDS("--redis", text("redis://127.0.0.1:%d", port_reserve()),
                                           "--metrics-listen", text("127.0.0.1:%d", port)));
    struct outcome outcome = child_finish(child_spawn(host->argv, NULL));
    output_of(outcome, 1);
    assert_contains(outcome.err, "metrics_listen: cannot listen");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("metrics");
    TCase *tests = tcase_create("metrics");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, metrics_count_what_happened_and_name_no_lock);
    tcase_add_test(tests, oldest_hold_and_wait_are_those_of_now);
    tcase_add_test(tests, manual_and_alert_rules_agree_with_the_metrics);
    /* NOLINTNEXTLINE(cert-env33-c): a fixed command. Debian's promtool comes only with a whole server. */
    if (system("command -v promtool >/dev/null") == 0)
        tcase_add_test(tests, prometheus_accepts_the_metrics_and_the_alert_rules);
    tcase_add_test(tests, http_serves_the_metrics_and_nothing_else);
    tcase_add_test(tests, liveness_ignores_redis_and_readiness_follows_it);
    tcase_add_test(tests, idle_http_connections_cannot_pile_up_or_keep_a_scraper_out);
    tcase_add_test(tests, taken_metrics_port_stops_the_start);
    suite_add_tcase(suite, tests);
    return suite;
}
