/* Redis's work follows what changes, and not how many hosts, holders, waiters or foreign keys there are. */
#include "tests/e2e/reports.h"
#include "tests/e2e/work.h"

#include <poll.h>
#include <string.h>

enum { HOSTS_MAX = 32, BEATS_PER_LEASE = 60, FIELD_SIZE_MAX = 17 * 1024 };

/* So long that heartbeats add nothing to a count. */
#define LONG_LEASE "10m"

static struct redis *redis;
static int host_count;
static struct host *hosts[HOSTS_MAX];
static struct talk *talks[HOSTS_MAX];

static void hosts_grow_to(int count, const char *lease) {
    if (!redis)
        redis = work_redis_start();
    for (; host_count < count; host_count++) {
        hosts[host_count] = host_start(redis->url, "--lease", lease);
        talks[host_count] = talk_open(hosts[host_count]->socket);
    }
}

static int64_t largest_field_size(void) {
    return redis_number(redis, "EVAL %s 1 " STATE_KEY,
                        "local most = 0 for _, value in ipairs(redis.call('HVALS', KEYS[1])) do "
                        "most = math.max(most, #value) end return most");
}

/* Idle hosts and waiting hosts */

enum { WAITING_HOSTS = 6, NAMES = 200 };
#define WAITING_LEASE (4 * SEC)

static struct work work_in_half_a_lease(void) {
    struct work before = work_total(redis);
    rig_sleep(WAITING_LEASE / 2);
    return work_since(redis, before);
}

/* A slow machine sends fewer heartbeats, so sizes are compared call by call. */
static bool as_calm_as(struct work idle) {
    usec start = rig_now();
    struct work work = work_in_half_a_lease();
    int64_t beats = WAITING_HOSTS * ((rig_now() - start) * BEATS_PER_LEASE / WAITING_LEASE + 1);
    return work.scripts > 0 && 2 * work.scripts <= 3 * beats &&
           2 * work.commands * idle.scripts <= 3 * idle.commands * work.scripts &&
           2 * work.bytes * idle.scripts <= 3 * idle.bytes * work.scripts;
}

START_TEST(holding_and_waiting_cost_nothing_even_after_every_link_drops) {
    hosts_grow_to(WAITING_HOSTS, text("%dms", (int)(WAITING_LEASE / MSEC)));
    struct work idle = work_in_half_a_lease(), before = work_total(redis);
    for (int name = 0; name < NAMES; name++)
        talk_ask(talks[0], text("LOCK x%d", name), "OK");
    for (int i = 1; i < host_count; i++) {
        for (int name = 0; name < NAMES; name++)
            talk_send(talks[i], "@%d LOCK x%d", name, name);
        talk_ask(talks[i], "LOCK own wait=10s mode=shared", "OK");
    }
    WAIT_UNTIL(as_calm_as(idle));
    struct work queueing = work_since(redis, before);

    before = work_total(redis);
    redis_do(redis, "CLIENT KILL TYPE pubsub");
    redis_do(redis, "CLIENT KILL TYPE normal");
    WAIT_UNTIL(as_calm_as(idle));
    work_expect_within(work_since(redis, before), 1.5, queueing);

    for (int i = 0; i < host_count; i++)
        talk_ask(talks[i], text("TRY unrelated%d", i), "OK");
    for (int name = 0; name < NAMES; name++)
        talk_ask(talks[0], text("CHECK x%d", name), "OK");
    for (int i = 0; i + 1 < host_count; i++) {
        talk_close(talks[i]);
        for (int name = 0; name < NAMES; name++)
            talk_expect(talks[i + 1], "@* OK");
    }
}
END_TEST

/* One name that all hosts want */

static int granted_host_await(void) {
    struct pollfd fds[HOSTS_MAX];
    for (int i = 0; i < host_count; i++) {
        if (talks[i]->start < talks[i]->end)
            return i;
        fds[i] = (struct pollfd){.fd = talks[i]->fd, .events = POLLIN};
    }
    ck_assert_int_gt(poll(fds, (nfds_t)host_count, PATIENCE / MSEC), 0);
    int first = 0;
    while (!fds[first].revents)
        first++;
    return first;
}

enum kind { EXCLUSIVE, SEMAPHORE, READERS_AND_WRITERS, KINDS };

static void ask_in_turn(int host, enum kind kind) {
    bool reads = kind == READERS_AND_WRITERS && host % 2;
    talk_send(talks[host], "LOCK x%d %s", kind, kind == SEMAPHORE ? "limit=2" : reads ? "mode=shared" : "");
}

static void let_next_hold(enum kind kind, bool asks_again) {
    int host = granted_host_await();
    talk_expect(talks[host], "OK count=1");
    rig_sleep(6 * MSEC); /* more than a host's turn, so that the name moves on */
    talk_ask(talks[host], text("UNLOCK x%d", kind), "OK count=0");
    if (asks_again)
        ask_in_turn(host, kind);
}

static struct work work_of_grants(enum kind kind) {
    enum { GRANTS = 2 * HOSTS_MAX };
    for (int i = 0; i < host_count; i++)
        ask_in_turn(i, kind);
    for (int i = 0; i < host_count; i++)
        let_next_hold(kind, true);
    struct work before = work_total(redis);
    for (int i = 0; i < GRANTS; i++)
        let_next_hold(kind, true);
    struct work work = work_since(redis, before);
    for (int i = 0; i < host_count; i++)
        let_next_hold(kind, false);
    return work;
}

/* The factor allows for hosts that wait long enough to tell operators who their clients are. */
START_TEST(grant_costs_the_same_on_many_hosts_as_on_few) {
    struct work few[KINDS];
    hosts_grow_to(4, LONG_LEASE);
    for (enum kind kind = 0; kind < KINDS; kind++)
        few[kind] = work_of_grants(kind);
    hosts_grow_to(HOSTS_MAX, LONG_LEASE);
    for (enum kind kind = 0; kind < KINDS; kind++)
        work_expect_within(work_of_grants(kind), 2.5, few[kind]);
}
END_TEST

/* Semaphores, keeps and readers */

enum { WORKERS_PER_HOST = 20, PLACES_PER_HOST = 4 };

struct place {
    int host, worker;
};

static struct place place_await(void) {
    int host = granted_host_await();
    return (struct place){host, (int)strtol(talk_expect(talks[host], "@* OK") + 1, NULL, 10)};
}

/* Each holder lets go only once every place is in use, so a place that stays empty stops the test. */
static struct work work_of_a_full_pool(void) {
    enum { GRANTS = 100 };
    int limit = PLACES_PER_HOST * host_count;
    struct place held[PLACES_PER_HOST * HOSTS_MAX];
    for (int worker = 0; worker < WORKERS_PER_HOST; worker++)
        for (int i = 0; i < host_count; i++)
            talk_send(talks[i], "@%d LOCK pool%d limit=%d owner=%d", worker, limit, limit, worker);
    for (int i = 0; i < limit; i++)
        held[i] = place_await();
    struct work before = work_total(redis);
    for (int i = 0; i < GRANTS; i++) {
        struct place done = held[i % limit];
        rig_sleep(6 * MSEC); /* more than a host's turn, so that the place moves on */
        talk_send(talks[done.host], "UNLOCK pool%d owner=%d\n@%d LOCK pool%d limit=%d owner=%d", limit,
                  done.worker, done.worker, limit, limit, done.worker);
        for (int answers = 0; answers < 2; answers++) {
            int host = granted_host_await();
            const char *line = talk_expect(talks[host], "[@O]* [Oc]*");
            if (*line == '@')
                held[i % limit] = (struct place){host, (int)strtol(line + 1, NULL, 10)};
        }
    }
    struct work work = work_since(redis, before);
    ck_assert_int_le(largest_field_size(), FIELD_SIZE_MAX);
    for (int i = 0; i < host_count; i++)
        talk_ask(talks[i], text("TRY pool%d limit=%d", limit, limit), "BUSY");
    for (int i = 0; i < host_count; i++) {
        talk_close(talks[i]);
        talks[i] = talk_open(hosts[i]->socket);
    }
    return work;
}

/* Bytes are not compared: most are lists of clients, which each host writes up to ten times a second. */
START_TEST(semaphore_stays_full_and_a_place_costs_the_same_in_a_large_one) {
    hosts_grow_to(5, LONG_LEASE);
    struct work small = work_of_a_full_pool();
    hosts_grow_to(25, LONG_LEASE);
    ck_assert_int_le(work_of_a_full_pool().commands, 2 * small.commands);
}
END_TEST

static struct work work_of_kept_places(int count) {
    struct work before = work_total(redis);
    for (int i = 0; i < count; i++) {
        talk_ask(talks[0], "TRY pool limit=1500 keep=1h", "OK");
        talk_ask(talks[0], "UNLOCK pool", "OK");
    }
    return work_since(redis, before);
}

START_TEST(kept_place_costs_the_same_however_many_there_are) {
    enum { SAMPLE = 150, LIMIT = 1500 };
    hosts_grow_to(2, LONG_LEASE);
    struct work first = work_of_kept_places(SAMPLE);
    work_of_kept_places(LIMIT - 2 * SAMPLE);
    usec start = rig_now();
    struct work last = work_of_kept_places(SAMPLE);
    /* The host also sends, and Redis writes, a list of its clients up to ten times a second. */
    last.bytes -= ((rig_now() - start) / (100 * MSEC) + 1) * 2 * FIELD_SIZE_MAX;
    work_expect_within(last, 1.5, first);
    ck_assert_int_le(largest_field_size(), FIELD_SIZE_MAX);
    talk_ask(talks[0], "TRY pool limit=1500", "BUSY");
    talk_ask(talks[1], "TRY pool limit=1500", "BUSY");
}
END_TEST

START_TEST(crowd_of_readers_is_listed_from_a_bounded_record) {
    enum { READERS = 5000, BURST = 250 };
    hosts_grow_to(2, LONG_LEASE);
    for (int first = 0; first < READERS; first += BURST) {
        for (int i = first; i < first + BURST; i++)
            talk_send(talks[0], "LOCK x mode=shared owner=%d note=%0256d", i, i);
        for (int i = 0; i < BURST; i++)
            talk_expect(talks[0], "OK");
    }
    WAIT_UNTIL(strstr(reply_fetch(hosts[1], "SHOW x"), text("\nOK holders=%d ", READERS)));
    const char *rows = reply_fetch(hosts[1], "LIST"), *rest = strstr(rows, " count=");
    ck_assert_int_eq(text_count(rows, " count="), 1);
    ck_assert_int_eq(text_count(rows, "ROW ") - 1 + line_integer(rest, "count"), READERS);
    assert_contains(rows, text("note=%0256d ", 0));
    ck_assert_int_le(largest_field_size(), FIELD_SIZE_MAX);
    assert_contains(output_of(ctl_run(hosts[1], "list"), 0), hosts[0]->name);
}
END_TEST

/* Other people's keys */

START_TEST(listing_does_not_walk_through_foreign_keys) {
    hosts_grow_to(2, LONG_LEASE);
    redis_do(redis, "EVAL %s 0", "for i = 1, 50000 do redis.call('SET', 'foreign' .. i, '') end");
    talk_ask(talks[0], "LOCK x", "OK");
    WAIT_UNTIL(strstr(reply_fetch(hosts[1], "SHOW x"), "cost_test"));
    struct work before = work_total(redis);
    reply_expect(hosts[1], "LIST", "ROW name=x", "OK holders=1");
    ck_assert_int_le(work_since(redis, before).commands, 30);
    ck_assert_int_eq(work_calls(redis, "scan"), 0);
}
END_TEST

static const char *const policies[] = {"volatile-lru", "volatile-ttl", "volatile-random", "allkeys-lru",
                                       "allkeys-lfu"};

/* They come with an age, as in a cache that has been in use for longer than this test. */
static void cache_add_keys(struct redis *cache, int round) {
    redis_do(
        cache, "EVAL %s 0 %d",
        "redis.call('SET', 'sample', string.rep('x', 2000)) local dump = redis.call('DUMP', 'sample') "
        "for i = 1, 100 do redis.call('RESTORE', ARGV[1] .. ':' .. i, 3600000, dump, 'IDLETIME', 60) end",
        round);
}

START_TEST(eviction_of_foreign_keys_goes_unnoticed) {
    struct fleet fleet =
        fleet_start_on(redis_start("--maxmemory", "6mb", "--maxmemory-policy", policies[_i]), NULL);
    struct grant grant = grant_ask(fleet.a, "LOCK held keep=1h");
    for (int round = 0; strtol(redis_info(fleet.redis, "evicted_keys"), NULL, 10) < 6000; round++) {
        cache_add_keys(fleet.redis, round);
        talk_ask(round % 2 ? fleet.a : fleet.b, text("TRY x%d", round), "OK");
        talk_ask(fleet.b, "TRY held", "BUSY");
    }
    grant_expect_kept(fleet.a, "held", grant);
    ck_assert_ptr_null(strstr(host_log(fleet.host_b), "evict"));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("cost");
    TCase *tests = tcase_create("cost");
    tcase_add_test(tests, holding_and_waiting_cost_nothing_even_after_every_link_drops);
    tcase_add_test(tests, grant_costs_the_same_on_many_hosts_as_on_few);
    tcase_add_test(tests, semaphore_stays_full_and_a_place_costs_the_same_in_a_large_one);
    tcase_add_test(tests, kept_place_costs_the_same_however_many_there_are);
    tcase_add_test(tests, crowd_of_readers_is_listed_from_a_bounded_record);
    tcase_add_test(tests, listing_does_not_walk_through_foreign_keys);
    tcase_add_loop_test(tests, eviction_of_foreign_keys_goes_unnoticed, 0,
                        sizeof policies / sizeof *policies);
    suite_add_tcase(suite, tests);
    return suite;
}
