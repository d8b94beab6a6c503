/* What the operators' tools make of facts that a test cannot bring about in a real Redis. */
#include "conf/conf.h"
#include "daemon/admin/diagnosis.h"
#include "daemon/redis/inspect/client_row.h"
#include "daemon/redis/inspect/seen.h"

#include <check.h>
#include <string.h>

struct worst {
    const char *check;
    int level; /* the worst of that check, or -1 */
};

static void note(void *context, const struct finding *finding) {
    struct worst *worst = context;
    ck_assert_msg(finding->level < LEVEL_WARNING || *finding->remedy, "no remedy for: %s", finding->text);
    if (strcmp(finding->check, worst->check) == 0 && (int)finding->level > worst->level)
        worst->level = (int)finding->level;
}

static int level_of(const char *check, struct server_facts server, enum topology topology) {
    static char namespace[] = "lockd", folder[] = "/state";
    struct conf conf = {
        .namespace = namespace, .state_dir = folder, .lease = 30 * SEC, .max_connections = 100};
    struct worst worst = {check, -1};
    diagnose(&(struct facts){.conf = &conf,
                             .topology = topology,
                             .servers = &server,
                             .server_count = 1,
                             .fleet_trouble = "",
                             .report = note,
                             .context = &worst});
    return worst.level;
}

static int clock_level(usec ahead, usec round_trip) {
    return level_of(
        "clock", (struct server_facts){.clock_known = true, .clock_ahead = ahead, .round_trip = round_trip},
        TOPOLOGY_SINGLE);
}

START_TEST(clock_difference_is_judged_against_the_delay) {
    ck_assert_int_eq(clock_level(900 * MSEC, 0), LEVEL_OK);
    ck_assert_int_eq(clock_level(2 * SEC, 0), LEVEL_WARNING);
    ck_assert_int_eq(clock_level(-2 * SEC, 0), LEVEL_WARNING);
    ck_assert_int_eq(clock_level(-31 * SEC, 0), LEVEL_WARNING);
    ck_assert_int_eq(clock_level(1500 * MSEC, 1800 * MSEC), LEVEL_OK);
}
END_TEST

static void remedy_note(void *context, const struct finding *finding) {
    if (strcmp(finding->check, "daemon") == 0)
        ck_assert_msg(strstr(finding->remedy, context), "the remedy is: %s", finding->remedy);
}

static void expect_remedy(struct facts facts, const char *part) {
    static char folder[] = "/state";
    char sought[64];
    snprintf(sought, sizeof sought, "%s", part);
    facts.conf = &(struct conf){.state_dir = folder, .lease = 30 * SEC};
    facts.trouble = "grace, password, replica";
    facts.fleet_trouble = "";
    facts.report = remedy_note;
    facts.context = sought;
    diagnose(&facts);
}

START_TEST(remedy_follows_the_cause_and_not_its_wording) {
    expect_remedy((struct facts){.reason = REASON_REDIS, .failure = FAILURE_NETWORK}, "that Redis runs");
    expect_remedy((struct facts){.reason = REASON_REDIS, .failure = FAILURE_NO_QUORUM}, "sentinels");
    expect_remedy((struct facts){.reason = REASON_FULL}, "maxmemory");
    char missing[] = "1 host-b";
    struct session session = {.state = SESSION_REPORTED, .status.cause = GRACE_EMPTIED};
    struct facts grace = {.reason = REASON_GRACE, .paused = &session};
    expect_remedy(grace, "resume by themselves");
    session.missing = missing;
    expect_remedy(grace, "start lockd on that host");
    session.status.cause = GRACE_OLD_FORMAT;
    expect_remedy(grace, "lockctl upgrade");
}
END_TEST

START_TEST(what_redis_hides_is_unknown_and_not_fine) {
    struct server_facts hidden = {.node_timeout = -1, .replicas = -1, .max_memory = -1};
    ck_assert_int_eq(level_of("eviction", hidden, TOPOLOGY_SINGLE), LEVEL_UNKNOWN);
    ck_assert_int_eq(level_of("failover", hidden, TOPOLOGY_CLUSTER), LEVEL_UNKNOWN);
    ck_assert_int_eq(level_of("failover", hidden, TOPOLOGY_SENTINEL), LEVEL_UNKNOWN);
}
END_TEST

START_TEST(redis_that_is_slow_or_nearly_full_gets_a_warning) {
    struct server_facts server = {.eviction_policy = "noeviction", .max_memory = 1000, .used_memory = 800};
    ck_assert_int_eq(level_of("eviction", server, TOPOLOGY_SINGLE), LEVEL_OK);
    ck_assert_int_eq(level_of("redis", server, TOPOLOGY_SINGLE), LEVEL_OK);
    server.used_memory = 950;
    server.round_trip = 6 * SEC;
    ck_assert_int_eq(level_of("eviction", server, TOPOLOGY_SINGLE), LEVEL_WARNING);
    ck_assert_int_eq(level_of("redis", server, TOPOLOGY_SINGLE), LEVEL_WARNING);
}
END_TEST

static void client_row_print(void *out, const struct client_row *client_row) {
    const struct claim_view *claim = &client_row->claim;
    fprintf(out, "[%s pid %d token %d x%u]", client_row->state == CLIENT_HOLDING ? "holds" : "waits",
            claim->peer->pid, (int)claim->token, client_row->count);
}

/* `rows` are another host's, as inspect.lua gives them. */
static void expect_roster(const char *rows, bool only_complete, const char *expected) {
    char copy[512], seen[512] = "";
    snprintf(copy, sizeof copy, "session=other clock=0 host=h\t%s", rows);
    redisReply host = {.type = REDIS_REPLY_STRING, .str = copy};
    redisReply hosts = {.type = REDIS_REPLY_ARRAY, .elements = 1, .element = (redisReply *[]){&host}};
    struct store store = {
        .core = core_new(&(struct core_config){.timing = timing_for(SEC), .member = "0123456789ab"},
                         &(struct core_sink){0}),
        .keys = &(struct keys){.host_name = "here", .bucket_count = 1}};
    struct client_rows client_rows = {0};
    FILE *out = fmemopen(seen, sizeof seen, "w");
    if (!client_rows_visit(&client_rows, &store,
                           &(struct client_rows_request){"x", &hosts, true, only_complete}, client_row_print,
                           out))
        fputs("later", out);
    fclose(out);
    ck_assert_str_eq(seen, expected);
    client_rows_destroy(&client_rows);
    core_free(store.core);
}

START_TEST(lease_that_may_be_idle_is_read_again_and_never_taken_for_a_holder) {
    const char *bare = "entry=hold count=1 token=5 sure=0";
    const char *described =
        "entry=hold count=1 token=5 sure=0\tentry=info host=h holders=1\tstate=holding token=6 pid=9";
    expect_roster(bare, true, "later");
    expect_roster(bare, false, "");
    expect_roster(described, true, "later");
    expect_roster(described, false, "[holds pid 9 token 6 x1]");
}
END_TEST

START_TEST(lease_of_a_host_that_died_before_it_said_who_holds_it_is_shown) {
    expect_roster("entry=hold count=2 token=5 sure=1", true, "later");
    expect_roster("entry=hold count=2 token=5 sure=1", false, "[holds pid 0 token 5 x2]");
}
END_TEST

START_TEST(waiters_that_redis_has_granted_are_holders) {
    expect_roster("entry=hold mode=semaphore count=2 token=5 sure=1\tentry=info host=h waiters=3\t"
                  "state=waiting mode=semaphore pid=1\tstate=waiting mode=semaphore pid=2\t"
                  "state=waiting mode=semaphore pid=3",
                  true, "[holds pid 1 token 5 x1][holds pid 2 token 6 x1][waits pid 3 token 0 x1]");
}
END_TEST

START_TEST(lock_between_holders_is_read_again_and_its_last_holder_not_shown) {
    const char *rows = "entry=want count=1\tentry=info host=h holders=1 waiters=1\tstate=holding token=4 "
                       "pid=1\tstate=waiting pid=2";
    expect_roster(rows, true, "later");
    expect_roster(rows, false, "[waits pid 2 token 0 x1]");
}
END_TEST

START_TEST(key_that_scan_repeats_is_known_however_the_set_has_grown) {
    enum { COUNT = 50000 };
    struct seen seen = {.seed = 1};
    int fresh[2] = {0};
    for (int i = 0; i < 2 * COUNT; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i % COUNT);
        fresh[i / COUNT] += seen_add(&seen, name, strlen(name));
    }
    ck_assert_int_eq(fresh[0], COUNT);
    ck_assert_int_eq(fresh[1], 0);
    seen_destroy(&seen);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("inspect");
    TCase *tests = tcase_create("inspect");
    tcase_add_test(tests, clock_difference_is_judged_against_the_delay);
    tcase_add_test(tests, remedy_follows_the_cause_and_not_its_wording);
    tcase_add_test(tests, what_redis_hides_is_unknown_and_not_fine);
    tcase_add_test(tests, redis_that_is_slow_or_nearly_full_gets_a_warning);
    tcase_add_test(tests, lease_that_may_be_idle_is_read_again_and_never_taken_for_a_holder);
    tcase_add_test(tests, lease_of_a_host_that_died_before_it_said_who_holds_it_is_shown);
    tcase_add_test(tests, waiters_that_redis_has_granted_are_holders);
    tcase_add_test(tests, lock_between_holders_is_read_again_and_its_last_holder_not_shown);
    tcase_add_test(tests, key_that_scan_repeats_is_known_however_the_set_has_grown);
    suite_add_tcase(suite, tests);
    return suite;
}
