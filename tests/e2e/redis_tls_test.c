/* TLS towards Redis, with good certificates and bad. */
#include "daemon/base/memory.h"
#include "tests/e2e/holder.h"

#include <check.h>

static const char *pem(const char *name) {
    return scratch_path(text("%s.pem", name));
}

static const char *key(const char *name) {
    return scratch_path(text("%s.key", name));
}

/* With no issuer it is a CA. */
static void certificate_make(const char *name, const char *issuer, const char *subject) {
    const char *const *argv =
        WORDS("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
              "-subj", text("/CN=%s", name), "-out", pem(name), "-keyout", key(name));
    const char *const *issued = WORDS("-CA", pem(issuer ? issuer : ""), "-CAkey", key(issuer ? issuer : ""),
                                      "-addext", text("subjectAltName=%s", subject));
    struct outcome made = child_finish(child_spawn(words_join(argv, issuer ? issued : NULL), NULL));
    ck_assert_msg(made.status == 0, "%s", made.err);
}

static void certificates_make(const char *server_subject) {
    certificate_make("ca", NULL, "");
    certificate_make("other-ca", NULL, "");
    certificate_make("server", "ca", server_subject);
    certificate_make("client", "ca", "DNS:client");
    certificate_make("stranger", "other-ca", "DNS:client");
}

/* Its only TCP port speaks TLS, and wants a client certificate. */
static struct redis *tls_redis_prepare(const char *const *options) {
    struct redis *redis = redis_prepare(options);
    redis->argv =
        words_join(redis->argv, WORDS("--port", "0", "--tls-port", text("%d", redis->port), "--tls-cert-file",
                                      pem("server"), "--tls-key-file", key("server"), "--tls-ca-cert-file",
                                      pem("ca"), "--tls-replication", "yes"));
    return redis;
}

static struct host *tls_host_launch(const char *url, const char *ca, const char *client,
                                    const char *const *more) {
    const char *const *flags = words_join(WORDS("--redis", url, "--lease", "3s"), more);
    if (ca)
        flags = words_join(flags, WORDS("--tls-ca-file", pem(ca)));
    if (client)
        flags = words_join(flags, WORDS("--tls-cert-file", pem(client), "--tls-key-file", key(client)));
    return host_boot(host_prepare(flags));
}

START_TEST(checks_of_the_address_work_with_either_version_of_tls) {
    certificates_make("IP:127.0.0.1");
    struct redis *redis = redis_boot(tls_redis_prepare(WORDS("--tls-protocols", _i ? "TLSv1.3" : "TLSv1.2")));
    struct host *a = tls_host_launch(text("rediss://127.0.0.1:%d", redis->port), "ca", "client", NULL);
    struct holder *holder = holder_start(host_await_ready(a), "x");
    usec first_deadline = holder_deadline(holder);
    WAIT_UNTIL(holder_deadline(holder) > first_deadline + 2 * SEC);
}
END_TEST

START_TEST(locks_work_over_tls_by_name_and_by_address) {
    certificates_make("DNS:localhost,IP:127.0.0.1");
    struct redis *redis = redis_boot(tls_redis_prepare(NULL));
    struct host *a = tls_host_launch(text("rediss://localhost:%d", redis->port), "ca", "client", NULL);
    struct host *b = tls_host_launch(text("rediss://127.0.0.1:%d", redis->port), "ca", "client", NULL);
    struct holder *holder = holder_start(host_await_ready(a), "x");

    /* Batches of many TLS records. */
    enum { MANY = 500 };
    struct talk *talk = talk_open(host_await_ready(b)->socket);
    for (int i = 0; i < MANY; i++)
        talk_send(talk, "@%d LOCK %01000d", i, i);
    for (int i = 0; i < MANY; i++)
        talk_expect(talk, "@* OK");

    redis_do(redis, "CLIENT KILL TYPE normal");
    holder_await_renewal(holder);
    holder_hand_over(holder, b);
}
END_TEST

static const struct {
    const char *subject, *url, *ca, *client, *cause;
} mistakes[] = {
    {"DNS:elsewhere.test,IP:127.0.0.1", "rediss://localhost", "ca", "client",
     "for another name than localhost"},
    {"DNS:localhost", "rediss://127.0.0.1", "ca", "client", "for another name than 127.0.0.1"},
    {"DNS:localhost", "rediss://localhost", "other-ca", "client", "certificate is not trusted"},
    {"DNS:localhost", "rediss://localhost", NULL, "client", "certificate is not trusted"},
    {"DNS:localhost", "rediss://localhost", "ca", NULL, "requires a TLS client certificate"},
    {"DNS:localhost", "rediss://localhost", "ca", "stranger", "refuses the TLS client certificate"},
    {"DNS:localhost", "redis://localhost", NULL, NULL, "rediss://"},
};

START_TEST(tls_mistake_is_named_and_nothing_is_sent) {
    certificates_make(mistakes[_i].subject);
    struct redis *redis = redis_boot(tls_redis_prepare(NULL));
    struct host *a = tls_host_launch(text("%s:%d", mistakes[_i].url, redis->port), mistakes[_i].ca,
                                     mistakes[_i].client, NULL);
    host_await_refusal(a, mistakes[_i].cause);
    ck_assert_str_eq(redis_info(redis, "cmdstat_info"), "");
}
END_TEST

START_TEST(tls_to_a_plain_port_is_named) {
    host_await_refusal(host_launch(text("rediss://127.0.0.1:%d", redis_start()->port), "--lease", "1s"),
                       "TLS");
}
END_TEST

START_TEST(key_of_another_certificate_stops_the_start) {
    certificates_make("DNS:localhost");
    struct host *a = host_prepare(WORDS("--redis", text("rediss://localhost:%d", port_reserve()),
                                        "--tls-cert-file", pem("client"), "--tls-key-file", key("stranger")));
    struct outcome ended = child_finish(child_spawn(a->argv, NULL));
    ck_assert_int_ne(ended.status, 0);
    ck_assert_ptr_nonnull(strstr(ended.err, key("stranger")));
}
END_TEST

/* Both announce the IP address, which the certificate lacks. */
START_TEST(announced_servers_may_have_the_configured_name) {
    certificates_make("DNS:localhost");
    struct redis *redis;
    const char *const *flags = NULL;
    if (_i == 0) {
        redis = redis_boot(tls_redis_prepare(NULL));
        struct redis *sentinel = tls_redis_prepare(WORDS("--sentinel"));
        file_write(text("%s/redis.conf", sentinel->folder),
                   text("sentinel monitor main 127.0.0.1 %d 1\n", redis->port));
        flags = words_join(
            WORDS("--sentinels", text("127.0.0.1:%d", redis_boot(sentinel)->port), "--sentinel-name", "main"),
            NULL);
    } else {
        redis = redis_boot(tls_redis_prepare(
            WORDS("--cluster-enabled", "yes", "--tls-cluster", "yes", "--cluster-announce-ip", "127.0.0.1")));
        cluster_add_slots(redis, 0, CLUSTER_SLOTS);
    }
    host_await_grants(tls_host_launch(text("rediss://localhost:%d", redis->port), "ca", "client", flags));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("redis_tls");
    TCase *tests = tcase_create("redis_tls");
    tcase_add_loop_test(tests, checks_of_the_address_work_with_either_version_of_tls, 0, 2);
    tcase_add_test(tests, locks_work_over_tls_by_name_and_by_address);
    tcase_add_loop_test(tests, tls_mistake_is_named_and_nothing_is_sent, 0, COUNT_OF(mistakes));
    tcase_add_test(tests, tls_to_a_plain_port_is_named);
    tcase_add_test(tests, key_of_another_certificate_stops_the_start);
    tcase_add_loop_test(tests, announced_servers_may_have_the_configured_name, 0, 2);
    suite_add_tcase(suite, tests);
    return suite;
}
