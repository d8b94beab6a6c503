/* Passwords and ACLs: the documented one is enough, and whatever is wrong or missing is named. */
#include "daemon/base/memory.h"
#include "tests/e2e/holder.h"
#include "tests/support/fleet.h"

#include <check.h>

#define SECRET "s3cr3t"

/* The rules in the manual that follow `start`, up to `end`. */
static const char *documented(const char *start, const char *end) {
    const char *found = strstr(file_read("docs/deployment.md"), start);
    ck_assert_ptr_nonnull(found);
    found += strlen(start);
    char *rules = text("%.*s", (int)strcspn(found, end), found);
    for (char *escape; (escape = strchr(rules, '\\'));)
        memmove(escape, escape + 1, strlen(escape));
    return rules;
}

static const char *smallest_acl(void) {
    return documented("ACL SETUSER lockd on >PASSWORD ", "\n");
}

static void user_set(struct redis *redis, const char *rules) {
    redis_do(redis, text("ACL SETUSER lockd on >" SECRET " %s", rules));
}

static const char *user_url(const struct redis *redis) {
    return text("redis://lockd:" SECRET "@127.0.0.1:%d", redis->port);
}

static void expect_no_secret(struct host *host) {
    const char *const *const commands[] = {WORDS("status"), WORDS("status", "--json"), WORDS("doctor"),
                                           WORDS("metrics"), WORDS("list")};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        struct outcome shown = child_finish(ctl_spawn(host, commands[i]));
        ck_assert_msg(!strstr(shown.out, SECRET) && !strstr(shown.err, SECRET), "%s%s", shown.out, shown.err);
    }
    ck_assert_ptr_null(strstr(host_log(host), SECRET));
}

START_TEST(documented_acl_is_enough_and_all_of_it_is_used) {
    struct redis *redis = redis_start();
    user_set(redis, smallest_acl());
    struct host *a = host_launch(user_url(redis), "--lease", "3s");
    struct host *b = host_launch(user_url(redis), "--lease", "3s");
    struct holder *holder = holder_start(host_await_ready(a), "x");
    redis_do(redis, "CONFIG SET maxmemory 1");
    holder_await_renewal(holder);
    redis_do(redis, "CONFIG SET maxmemory 0");
    ck_assert_ptr_nonnull(strstr(ctl_run(host_await_ready(b), "list").out, a->name));
    ck_assert_ptr_nonnull(strstr(ctl_run(b, "show", "x").out, a->name));
    ck_assert_int_eq(ctl_run(b, "status").status, 0);
    holder_hand_over(holder, b);
    holder_start(a, "y");
    ck_assert_int_eq(ctl_run(b, "break", "--now", "y").status, 0);

    ck_assert_str_eq(redis_do(redis, "ACL LOG"), "");
    for (const char *rule = smallest_acl(); (rule = strchr(rule, '+'));) {
        rule++;
        const char *field = text("cmdstat_%.*s", (int)strcspn(rule, " "), rule);
        ck_assert_msg(*redis_info(redis, field), "there is no %s", field);
    }
    expect_no_secret(a);
}
END_TEST

START_TEST(documented_additions_are_enough) {
    struct redis *redis = redis_start();
    user_set(redis, smallest_acl());
    user_set(redis, documented("other than 0 | `", "`"));
    user_set(redis, documented("`redisson_names = jobs:` | `", "`"));
    redis_try(redis, "ACL SETUSER lockd %s", documented("Redis 7 or later | `", "`"));
    struct host *a = host_launch(text("%s/3", user_url(redis)), "--redisson-names", "jobs:");

    struct topology *cluster = cluster_start(.primaries = 2, .failure_timeout = 5 * SEC);
    struct redis **nodes = cluster->nodes;
    for (int i = 0; i < 2; i++)
        user_set(nodes[i], text("%s +%s", smallest_acl(), documented("| Cluster | `+", "`")));
    struct host *b = host_start(user_url(nodes[0]), "--lease", "3s");
    struct holder *holder = holder_start(b, "x");
    bool first = lock_is_stored(nodes[0], "x");
    int slot = cluster_slot(cluster, lock_key(nodes[!first], "x"));
    cluster_move_begin(slot, nodes[!first], nodes[first]);
    cluster_move_keys(slot, nodes[!first], nodes[first], 10);
    holder_await_renewal(holder);

    holder = holder_start(host_await_ready(a), "jobs:1");
    ck_assert_str_ne(redis_info(redis, "db3"), "");
    ck_assert_str_eq(redis_info(redis, "db0"), "");
    talk_ask(holder->talk, "UNLOCK jobs:1", "OK");
    ck_assert_str_eq(text("%s%s%s", redis_do(redis, "ACL LOG"), redis_do(nodes[0], "ACL LOG"),
                          redis_do(nodes[1], "ACL LOG")),
                     "");
}
END_TEST

START_TEST(missing_permission_is_named) {
    static const struct {
        const char *rule, *cause;
    } gaps[] = {
        {"-evalsha", "command evalsha"}, {"-info", "command info"}, {"-hset", "command hset"},
        {"-hmget", "command hmget"},     {"-get", "command get"},   {"-eval", "command eval"},
        {"resetkeys", "key pattern"},    {"off", "disabled user"},
    };
    struct redis *redis = redis_start();
    user_set(redis, smallest_acl());
    struct host *a = host_start(user_url(redis), "--lease", "1s");
    for (size_t i = 0; i < COUNT_OF(gaps); i++) {
        user_set(redis, gaps[i].rule);
        redis_do(redis, "SCRIPT FLUSH");
        if (strcmp(gaps[i].rule, "off") == 0)
            redis_do(redis, "CLIENT KILL USER lockd");
        host_await_refusal(a, gaps[i].cause);
        user_set(redis, smallest_acl());
        host_await_grants(a);
    }
}
END_TEST

START_TEST(locks_work_without_channels_and_use_them_once_allowed) {
    struct redis *redis = redis_start();
    user_set(redis, text("%s resetchannels -ping", smallest_acl()));
    struct host *a = host_launch(user_url(redis), "--lease", "2s");
    struct host *b = host_launch(user_url(redis), "--lease", "2s");
    holder_hand_over(holder_start(host_await_ready(a), "x"), host_await_ready(b));
    ck_assert_int_eq(text_count(host_log(a), "the ACL lacks a channel pattern"), 1);
    user_set(redis, "&lockd:*");
    WAIT_UNTIL(text_count(redis_do(redis, "PUBSUB CHANNELS"), ":host:") == 2);
}
END_TEST

START_TEST(password_mistakes_are_named_and_the_password_is_not) {
    const struct {
        const char *const *server;
        const char *login, *cause;
    } mistakes[] = {
        {WORDS("--requirepass", "right"), ":" SECRET "@", "wrong password"},
        {WORDS("--requirepass", "right"), "nobody:" SECRET "@", "wrong password"},
        {WORDS("--requirepass", "right"), "", "requires a password"},
        {NULL, ":" SECRET "@", "has none configured"},
        /* This one quotes the arguments of the command that it doesn't know. */
        {WORDS("--rename-command", "AUTH", "OTHER"), ":" SECRET "@", "refuses the AUTH command"},
    };
    struct redis *redis = redis_boot(redis_prepare(mistakes[_i].server));
    struct host *a =
        host_launch(text("redis://%s127.0.0.1:%d", mistakes[_i].login, redis->port), "--log-level", "debug");
    ck_assert_ptr_null(strstr(host_await_refusal(a, mistakes[_i].cause), SECRET));
    expect_no_secret(a);
}
END_TEST

START_TEST(password_file_is_read_again_at_a_reconnect) {
    struct redis *redis = redis_start("--requirepass", "first " SECRET);
    const char *path = scratch_path("password");
    file_write(path, "first " SECRET "\n");
    struct host *a =
        host_start(text("unix://%s", redis->socket), "--redis-password-file", path, "--lease", "3s");
    struct holder *holder = holder_start(a, "x");
    file_write(path, "second " SECRET "\n");
    redis_do(redis, "CONFIG SET requirepass %s", "second " SECRET);
    redis->password = "second " SECRET;
    redis_do(redis, "CLIENT KILL TYPE normal");
    holder_await_renewal(holder);
    expect_no_secret(a);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("redis_login");
    TCase *tests = tcase_create("redis_login");
    tcase_add_test(tests, documented_acl_is_enough_and_all_of_it_is_used);
    tcase_add_test(tests, documented_additions_are_enough);
    tcase_add_test(tests, missing_permission_is_named);
    tcase_add_test(tests, locks_work_without_channels_and_use_them_once_allowed);
    tcase_add_loop_test(tests, password_mistakes_are_named_and_the_password_is_not, 0, 5);
    tcase_add_test(tests, password_file_is_read_again_at_a_reconnect);
    suite_add_tcase(suite, tests);
    return suite;
}
