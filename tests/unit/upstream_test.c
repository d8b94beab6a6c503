/* What the upstream promises its caller and lock clients cannot see: whom it trusts, and since when. */
#include "conf/conf.h"
#include "daemon/base/timer.h"
#include "tests/support/resolver.h"
#include "tests/support/support.h"

/* The rig has types of these names too. */
#define outcome call_outcome
#define topology topology_kind
#include "daemon/redis/upstream.h"
#undef topology

#include <check.h>
#include <stdio.h>
#include <stdlib.h>

#define LOOP_UNTIL(condition) WAIT_UNTIL((event_base_loop(base, EVLOOP_NONBLOCK), (condition)))

static struct event_base *base;
static struct conf conf;
static usec lease = 4 * SEC;
static struct upstream *upstream;
static bool listening;
static const char *heard;

struct result {
    int outcomes;
    const char *reply, *cause;
    usec trusted_at;
};

static void on_changed(void *context) {
    (void)context;
}

static void on_listening(void *context, const char *cause) {
    (void)context;
    listening = !cause;
}

static void on_message(void *context, const char *channel, const char *payload) {
    (void)context;
    heard = text("%s %s", channel, payload);
}

static void on_outcome(void *context, const struct outcome *ended) {
    struct result *result = context;
    result->outcomes++;
    result->trusted_at = ended->trusted_at;
    if (ended->reply)
        result->reply = text("%s", ended->reply->str ? ended->reply->str : "");
    else
        result->cause = text("%s", ended->cause);
}

static void upstream_open(const char *const *flags) {
    const char *const *argv = words_join(WORDS("lockd", "-c", "/dev/null"), flags);
    int count = 0;
    while (argv[count])
        count++;
    char error[CONF_ERROR_SIZE];
    ck_assert_msg(conf_load(&conf, count, (char *const *)argv, error) == CONF_RUN, "%s", error);
    conf.lease = lease;
    base = event_base_new();
    upstream = upstream_new(base, &conf, &(struct subscriptions){"news", .patterns = WORDS("more:*")},
                            &(struct upstream_hooks){NULL, on_changed, on_listening, on_message, NULL}, error,
                            sizeof error);
    ck_assert_ptr_nonnull(upstream);
}

static void upstream_close(void) {
    if (!base)
        return;
    upstream_free(upstream);
    event_base_free(base);
    base = NULL;
    conf_free(&conf);
}

static void loop_for(usec duration) {
    usec end = rig_now() + duration;
    LOOP_UNTIL(rig_now() > end);
}

/* Adds `suffix` to the key, and answers with all that it holds. */
static struct result *append_start(const char *key, const char *suffix) {
    static const char script[] = "redis.call('APPEND', KEYS[1], ARGV[1]) return redis.call('GET', KEYS[1])";
    struct result *result = rig_alloc(sizeof *result);
    struct command arguments = {2, (const char *[]){key, suffix}, (size_t[]){strlen(key), strlen(suffix)}};
    upstream_script(upstream, upstream_slot(key, strlen(key)), script, 1, &arguments, on_outcome, result);
    ck_assert_int_eq(result->outcomes, 0);
    return result;
}

static struct result *append(const char *key, const char *suffix) {
    struct result *result = append_start(key, suffix);
    LOOP_UNTIL(result->outcomes);
    return result;
}

static void await_route(const char *key) {
    LOOP_UNTIL(!upstream_trouble(upstream, upstream_slot(key, strlen(key))) && listening);
}

static bool trouble_says(const char *part) {
    const char *trouble = upstream_trouble(upstream, 0);
    return trouble && strstr(trouble, part);
}

/* Calls for as long as that works. */
static void expect_no_trust_after(usec moment) {
    for (struct result *result; (result = append("k", ""))->reply; loop_for(20 * MSEC)) {
        ck_assert_int_le(result->trusted_at, moment);
        ck_assert_int_lt(rig_now(), moment + PATIENCE);
    }
}

static void await_trust_after(usec moment) {
    LOOP_UNTIL(append("k", "")->trusted_at > moment);
}

/* Each server's key "who" holds its name. The old one may be used, but not trusted, after the move. */
static void expect_move(struct redis *old, struct redis *heir, usec moved_at) {
    for (;; loop_for(5 * MSEC)) {
        struct result *result = append("who", "");
        if (result->reply && strcmp(result->reply, "heir") == 0)
            break;
        if (result->reply)
            ck_assert_int_le(result->trusted_at, moved_at);
        ck_assert_int_lt(rig_now(), moved_at + PATIENCE);
    }
    await_trust_after(moved_at);
    LOOP_UNTIL(*redis_do(heir, "PUBSUB CHANNELS") && !*redis_do(old, "PUBSUB CHANNELS"));
}

static void servers_label(struct redis *old, struct redis *heir) {
    redis_do(old, "SET who old");
    redis_do(heir, "SET who heir");
}

static void upstream_open_named(const struct redis *redis) {
    upstream_open(WORDS("--redis", text("redis://redis.test:%d", redis->port)));
    await_route("k");
    ck_assert(upstream_uses_dns(upstream));
}

START_TEST(slots_are_those_of_redis) {
    struct redis *redis = cluster_start(.primaries = 1)->nodes[0];
    const char *const *keys =
        WORDS("", "a", "123456789", "{a}b", "a{}b", "{}{a}", "{{a}}", "a{b", "}a{b}", "é{ü}");
    for (const char *const *key = keys; *key; key++)
        ck_assert_int_eq(upstream_slot(*key, strlen(*key)), redis_number(redis, "CLUSTER KEYSLOT %s", *key));
}
END_TEST

START_TEST(calls_made_before_the_first_connection_wait_for_it) {
    struct redis *redis = redis_start();
    upstream_open(WORDS("--redis", redis->url));
    ck_assert_str_eq(upstream_trouble(upstream, 0), "");
    struct result *result = append("k", "a");
    ck_assert_pstr_eq(result->reply, "a");
    ck_assert(result->trusted_at > 0 && result->trusted_at < rig_now());
    ck_assert(!upstream_uses_dns(upstream));
    ck_assert_int_eq(upstream_topology(upstream), TOPOLOGY_SINGLE);

    await_route("k");
    redis_do(redis, "PUBLISH more:x hello");
    LOOP_UNTIL(heard);
    ck_assert_str_eq(heard, "more:x hello");
}
END_TEST

START_TEST(call_that_may_have_run_is_never_repeated) {
    struct redis *redis = redis_start();
    struct relay *relay = relay_start(redis->port);
    upstream_open(WORDS("--redis", relay->url));
    ck_assert_pstr_eq(append("k", "a")->reply, "a");
    relay_drop_reply(relay, "EVALSHA");
    ck_assert_ptr_nonnull(append("k", "b")->cause);
    await_route("k");
    redis_do(redis, "SCRIPT FLUSH");
    ck_assert_pstr_eq(append("k", "c")->reply, "abc");
}
END_TEST

START_TEST(calls_larger_than_the_socket_arrive_whole) {
    enum { SIZE = 1 << 20 };
    struct redis *redis = redis_start();
    upstream_open(WORDS("--redis", text("unix://%s", redis->socket)));
    char *large = memset(rig_alloc(SIZE + 1), 'x', SIZE);
    ck_assert_int_eq(append("warm", "")->trusted_at, NEVER);
    struct result *first = append_start("k", large);
    ck_assert_pstr_eq(append("other", "b")->reply, "b");
    ck_assert(first->reply && strcmp(first->reply, large) == 0);
}
END_TEST

START_TEST(standing_still_is_not_blamed_on_redis) {
    struct redis *redis = redis_start();
    upstream_open(WORDS("--redis", redis->url));
    append("k", "a");
    /* The reply comes only once this process runs again, as when the whole machine was paused. */
    child_signal(redis->child, SIGSTOP);
    struct result *result = append_start("k", "b");
    rig_sleep(1500 * MSEC);
    event_base_loop(base, EVLOOP_NONBLOCK);
    child_signal(redis->child, SIGCONT);
    LOOP_UNTIL(result->outcomes);
    ck_assert_pstr_eq(result->reply, "ab");
}
END_TEST

START_TEST(closing_ends_each_call_once) {
    bool sent = _i;
    upstream_open(WORDS("--redis", redis_start()->url));
    if (sent)
        await_route("k");
    struct result *result = append_start("k", "a");
    upstream_free(upstream);
    upstream = NULL;
    ck_assert_int_eq(result->outcomes, 1);
    ck_assert_ptr_nonnull(result->cause);
}
END_TEST

START_TEST(proxy_that_moves_is_followed_while_old_connections_work) {
    struct redis *old = redis_start();
    struct redis *heir = redis_start();
    servers_label(old, heir);
    struct relay *proxy = relay_start(old->port);
    upstream_open(WORDS("--redis", proxy->url));
    await_trust_after(rig_now());
    await_route("k");
    relay_retarget(proxy, heir->port);
    expect_move(old, heir, rig_now());
}
END_TEST

START_TEST(trust_ends_when_new_connections_fail) {
    bool full = _i;
    struct redis *redis = redis_start();
    struct relay *proxy = relay_start(redis->port);
    upstream_open(WORDS("--redis", proxy->url));
    await_route("k");
    redisContext *admin = redis_connect(redis);
    if (full)
        freeReplyObject(redisCommand(admin, "CONFIG SET maxclients 1"));
    else
        relay_retarget(proxy, port_reserve());
    expect_no_trust_after(rig_now());
    LOOP_UNTIL(trouble_says(full ? "maxclients" : "lockd needs new connections"));

    freeReplyObject(redisCommand(admin, "CONFIG SET maxclients 100"));
    redisFree(admin);
    relay_retarget(proxy, redis->port);
    await_trust_after(rig_now());
}
END_TEST

START_TEST(verifying_brings_the_next_check_forward) {
    lease = 3600 * SEC; /* no check is due during the test */
    upstream_open(WORDS("--redis", redis_start()->url));
    await_route("k");
    for (int i = 0; i < 3; i++) {
        usec asked_at = rig_now();
        upstream_verify(upstream);
        await_trust_after(asked_at);
    }
}
END_TEST

START_TEST(primary_is_trusted_only_while_its_replica_names_it) {
    struct redis *primary = redis_start();
    struct redis *replica = replica_start(primary);
    upstream_open(WORDS("--redis", replica->url));
    await_trust_after(rig_now());
    /* For all that the daemon can see, it has been promoted. */
    if (_i)
        redis_kill(replica);
    else
        child_signal(replica->child, SIGSTOP);
    expect_no_trust_after(rig_now());
}
END_TEST

START_TEST(name_that_moves_is_followed_while_old_connections_work) {
    resolver_start();
    struct redis *old = redis_start();
    struct redis *heir = redis_start_twin(old);
    servers_label(old, heir);
    upstream_open_named(old);
    resolver_answer("127.0.0.3 127.0.0.2");
    expect_move(old, heir, rig_now());
}
END_TEST

START_TEST(trust_waits_out_a_dns_outage) {
    resolver_start();
    upstream_open_named(redis_start());
    resolver_answer("");
    expect_no_trust_after(rig_now());
    LOOP_UNTIL(trouble_says("resolve"));
    resolver_answer("127.0.0.1");
    await_trust_after(rig_now());
}
END_TEST

START_TEST(name_with_two_primaries_is_refused_and_with_a_replica_is_not) {
    resolver_start();
    struct redis *first = redis_start();
    struct redis *second = redis_start_twin(first);
    upstream_open_named(first);
    resolver_answer("127.0.0.1 127.0.0.2");
    LOOP_UNTIL(trouble_says("two primaries"));
    redis_do(first, "CLIENT KILL TYPE normal");
    ck_assert_ptr_nonnull(append("k", "")->cause);

    redis_do(first, "REPLICAOF 127.0.0.1 %d", port_reserve());
    await_trust_after(rig_now());
    ck_assert_int_eq(redis_number(second, "EXISTS k"), 1);
}
END_TEST

START_TEST(silent_address_is_passed_over_before_its_time_out) {
    resolver_start();
    struct redis *silent = redis_start("--tcp-backlog", "0", "--bind", "127.0.0.1", "127.0.0.3");
    redis_start_twin(silent);
    /* Once its backlog is full, the kernel drops each SYN. */
    child_signal(silent->child, SIGSTOP);
    ck_assert_int_ge(port_connect(silent->port), 0);
    redisContext *filler = redisConnect("127.0.0.3", silent->port);
    resolver_set_hosts("127.0.0.1 redis.test\n127.0.0.3 redis.test\n127.0.0.2 redis.test\n");
    lease = 30 * SEC;
    upstream_open(WORDS("--redis", text("redis://redis.test:%d", silent->port)));
    ck_assert_pstr_eq(append("k", "a")->reply, "a");
    redisFree(filler);
}
END_TEST

START_TEST(script_that_is_refused_info_says_why_it_needs_it) {
    static const char *const scripts[] = {
        "local unused\nreturn redis.call('INFO')",
        /* As Redis Cloud words it. */
        "if true then return {err = 'ERR @user_script:2: This Redis command is not allowed from scripts'} "
        "end\n"
        "return redis.call('INFO')",
    };
    struct redis *redis = redis_start();
    upstream_open(WORDS("--redis", redis->url));
    await_route("k");
    if (_i == 0)
        redis_do(redis, "ACL SETUSER default -info");
    struct result result = {0};
    upstream_script(upstream, 0, scripts[_i], 0, &(struct command){0}, on_outcome, &result);
    LOOP_UNTIL(result.outcomes);
    ck_assert_msg(result.cause && strstr(result.cause, _i ? "not let scripts call INFO" : "ACL lacks") &&
                      strstr(result.cause, "lockd needs INFO to notice"),
                  "%s", result.cause);
}
END_TEST

START_TEST(trust_ends_with_the_last_poll_that_a_majority_answered) {
    struct topology *topology = sentinel_start(.failure_timeout = 30 * SEC);
    upstream_open(
        WORDS("--sentinels", text("127.0.0.1:%d", topology->sentinels[0]->port), "--sentinel-name", "main"));
    await_route("k");
    child_signal(topology->sentinels[1]->child, SIGSTOP);
    usec one_stopped_at = rig_now();
    LOOP_UNTIL(append("k", "")->trusted_at > one_stopped_at);

    /* The one that the config names goes on answering, and so does the primary. */
    child_signal(topology->sentinels[2]->child, SIGSTOP);
    expect_no_trust_after(rig_now());
    LOOP_UNTIL(trouble_says("only 1 of the 3 sentinels"));
}
END_TEST

START_TEST(sentinel_with_two_addresses_has_one_vote) {
    struct topology *topology = sentinel_start(.failure_timeout = 30 * SEC);
    int port = topology->sentinels[0]->port;
    redis_kill(topology->sentinels[1]);
    redis_kill(topology->sentinels[2]);
    upstream_open(WORDS("--sentinels", text("127.0.0.1:%d,127.0.0.1:%d", port, relay_start(port)->port),
                        "--sentinel-name", "main"));
    loop_for(600 * MSEC);
    LOOP_UNTIL(trouble_says("only 1 of the 3 sentinels"));
    ck_assert_ptr_nonnull(append("k", "a")->cause);
}
END_TEST

START_TEST(cluster_primary_is_not_trusted_on_its_own_word) {
    struct topology *topology = cluster_start(.failure_timeout = 30 * SEC);
    upstream_open(topology->flags);
    await_route("k");
    ck_assert_int_eq(upstream_topology(upstream), TOPOLOGY_CLUSTER);
    struct redis *owner = cluster_owner(topology, cluster_slot(topology, "k"));
    for (int i = 0; i < topology->node_count; i++)
        if (topology->nodes[i] != owner)
            child_signal(topology->nodes[i]->child, SIGSTOP);
    expect_no_trust_after(rig_now());
    LOOP_UNTIL(trouble_says("only 1 of the 3 Cluster"));
}
END_TEST

/* Has the others reach this node's bus through one relay for each node across the split, which the id in a
 * link's first message singles out. */
static void bus_relays_insert(struct redis *node, struct redis *const *across, int count,
                              struct relay **relays) {
    int port = node->port + CLUSTER_BUS_OFFSET;
    for (int i = 0; i < count; i++) {
        relays[i] = relay_start(port);
        relay_single_out(relays[i], redis_do(across[i], "CLUSTER MYID"));
        port = relays[i]->port;
    }
    redis_do(node, "CONFIG SET cluster-announce-bus-port %d", port);
    for (int i = 0; i < count; i++)
        WAIT_UNTIL(strstr(redis_do(across[i], "CLUSTER NODES"), text("@%d", port)));
}

static void nodes_signal(struct redis *const *nodes, int count, int signal) {
    for (int i = 0; i < count; i++)
        child_signal(nodes[i]->child, signal);
}

/* The old primary and one other are two of the three primaries that they know. So are the heir and the third.
 * Each daemon reaches one side only. */
START_TEST(split_cluster_has_one_trusted_primary) {
    enum { FEW = 2, MANY = 4, RELAYS = 2 * FEW * MANY };
    struct topology *topology = cluster_start(.replicas = 1, .failure_timeout = 3 * SEC);
    struct redis **nodes = topology->nodes;
    struct redis *const few[FEW] = {nodes[0], nodes[2]};
    struct redis *const many[MANY] = {nodes[3], nodes[1], nodes[4], nodes[5]};
    struct relay *relays[RELAYS];
    struct relay **next = relays;
    for (int i = 0; i < FEW; i++, next += MANY)
        bus_relays_insert(few[i], many, MANY, next);
    for (int i = 0; i < MANY; i++, next += FEW)
        bus_relays_insert(many[i], few, FEW, next);
    for (int i = 0; i < topology->node_count; i++) {
        WAIT_UNTIL(!strstr(redis_do(nodes[i], "CLUSTER NODES"), "fail") &&
                   strstr(redis_do(nodes[i], "CLUSTER INFO"), "cluster_state:ok"));
        redis_do(nodes[i], "CONFIG SET cluster-node-timeout 600000");
    }
    for (int i = 0; i < RELAYS; i++)
        relay_hold(relays[i], RELAY_BOTH);
    redis_do(many[0], "CLUSTER FAILOVER TAKEOVER");
    const char *key = "b"; /* in the first shard */

    nodes_signal(few, FEW, SIGSTOP);
    upstream_open(WORDS("--redis", many[0]->url));
    LOOP_UNTIL(append(key, "")->reply && *redis_do(many[0], "KEYS b"));
    upstream_close();

    nodes_signal(many, MANY, SIGSTOP);
    nodes_signal(few, FEW, SIGCONT);
    upstream_open(WORDS("--redis", few[0]->url));
    LOOP_UNTIL(trouble_says("only 2 of the 6 Cluster nodes") || !upstream_trouble(upstream, 0));
    ck_assert_pstr_eq(append(key, "x")->reply, NULL);
    ck_assert_str_eq(redis_do(few[0], "SET b writable"), "OK");
}
END_TEST

START_TEST(cluster_rides_out_the_loss_of_one_primary_of_three) {
    struct topology *topology =
        cluster_start(.failure_timeout = 2 * SEC, .server = WORDS("--cluster-require-full-coverage", "no"));
    struct redis *owner = cluster_owner(topology, cluster_slot(topology, "k"));
    redis_kill(topology->nodes[owner == topology->nodes[0]]);
    upstream_open(WORDS("--redis", owner->url));
    await_trust_after(rig_now());
    ck_assert_uint_eq(upstream_voter_count(upstream), 3);
}
END_TEST

/* It is named by its primary, which dies. A lone survivor cannot tell that from a split. */
START_TEST(one_shard_is_followed_where_a_majority_sees_its_failover) {
    int replicas = _i;
    struct topology *topology = cluster_start(.primaries = 1, .replicas = replicas);
    struct redis *old = topology->nodes[0];
    struct redis *heir = topology->nodes[1];
    upstream_open(topology->flags);
    await_route("k");
    redis_kill(old);
    redis_do(heir, "CLUSTER FAILOVER TAKEOVER");
    if (replicas == 1) {
        LOOP_UNTIL(trouble_says("only 1 of the 2 Cluster nodes"));
        redis_boot(old);
    }
    LOOP_UNTIL(append("new", "")->reply && *redis_do(heir, "KEYS new"));
    LOOP_UNTIL(*redis_do(heir, "PUBSUB CHANNELS"));
}
END_TEST

START_TEST(calls_follow_a_slot_through_its_move) {
    struct topology *topology = cluster_start(.failure_timeout = 30 * SEC);
    upstream_open(topology->flags);
    await_route("k");
    int slot = cluster_slot(topology, "k");
    struct redis *from = cluster_owner(topology, slot);
    struct redis *to = topology->nodes[from == topology->nodes[0]];
    ck_assert_pstr_eq(append("k", "a")->reply, "a");
    cluster_move_begin(slot, from, to);
    ck_assert_pstr_eq(append("k", "b")->reply, "ab");

    struct result *split = rig_alloc(sizeof *split);
    struct command both = {3, (const char *[]){"MGET", "k", "{k}absent"}, (size_t[]){4, 1, 9}};
    upstream_call(upstream, (unsigned)slot, &both, on_outcome, split);
    LOOP_UNTIL(split->outcomes);
    ck_assert_msg(split->cause && strstr(split->cause, "slot is moving"), "%s", split->cause);

    cluster_move_keys(slot, from, to, 1);
    struct result *asked = append("k", "c");
    ck_assert_pstr_eq(asked->reply, "abc");
    ck_assert(asked->trusted_at > 0 && asked->trusted_at < rig_now());
    cluster_move_end(topology, slot, from, to);
    ck_assert_pstr_eq(append("k", "d")->reply, "abcd");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("upstream");
    TCase *tests = tcase_create("upstream");
    tcase_add_checked_fixture(tests, NULL, upstream_close);
    tcase_add_test(tests, slots_are_those_of_redis);
    tcase_add_test(tests, calls_made_before_the_first_connection_wait_for_it);
    tcase_add_test(tests, call_that_may_have_run_is_never_repeated);
    tcase_add_test(tests, calls_larger_than_the_socket_arrive_whole);
    tcase_add_test(tests, standing_still_is_not_blamed_on_redis);
    tcase_add_loop_test(tests, closing_ends_each_call_once, 0, 2);
    tcase_add_test(tests, proxy_that_moves_is_followed_while_old_connections_work);
    tcase_add_loop_test(tests, trust_ends_when_new_connections_fail, 0, 2);
    tcase_add_test(tests, verifying_brings_the_next_check_forward);
    tcase_add_loop_test(tests, primary_is_trusted_only_while_its_replica_names_it, 0, 2);
    if (resolver_is_possible()) {
        tcase_add_test(tests, name_that_moves_is_followed_while_old_connections_work);
        tcase_add_test(tests, trust_waits_out_a_dns_outage);
        tcase_add_test(tests, name_with_two_primaries_is_refused_and_with_a_replica_is_not);
        tcase_add_test(tests, silent_address_is_passed_over_before_its_time_out);
    } else {
        puts("skipped: the DNS tests, which need user namespaces");
    }
    tcase_add_loop_test(tests, script_that_is_refused_info_says_why_it_needs_it, 0, 2);
    tcase_add_test(tests, trust_ends_with_the_last_poll_that_a_majority_answered);
    tcase_add_test(tests, sentinel_with_two_addresses_has_one_vote);
    tcase_add_test(tests, cluster_primary_is_not_trusted_on_its_own_word);
    tcase_add_test(tests, split_cluster_has_one_trusted_primary);
    tcase_add_test(tests, cluster_rides_out_the_loss_of_one_primary_of_three);
    tcase_add_loop_test(tests, one_shard_is_followed_where_a_majority_sees_its_failover, 1, 3);
    tcase_add_test(tests, calls_follow_a_slot_through_its_move);
    suite_add_tcase(suite, tests);
    return suite;
}
