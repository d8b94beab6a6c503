/* Any host can tell who holds each lock and who waits, for every kind of lock and whatever its name. */
#include "tests/e2e/reports.h"

#include <string.h>
#include <sysexits.h>
#include <unistd.h>

/* A busy machine can hold up a host's news for longer than a listing waits. */
static void await_rows(struct host *host, const char *request, const char *part, int count) {
    WAIT_UNTIL(text_count(reply_fetch(host, request), part) == count);
}

static void take_many(struct talk *talk, const char *prefix, int count) {
    enum { BURST = 500 };
    for (int first = 0; first < count; first += BURST) {
        for (int i = first; i < first + BURST && i < count; i++)
            talk_send(talk, "@%d LOCK %s%d", i, prefix, i);
        for (int i = first; i < first + BURST && i < count; i++)
            talk_expect(talk, "@* OK");
    }
}

START_TEST(list_names_the_holder_on_another_host) {
    struct fleet fleet = fleet_start();
    ck_assert_str_eq(output_of(ctl_run(fleet.host_b, "list", "--json"), 0), "[]\n");
    usec start = rig_now();
    struct grant grant = grant_ask(fleet.a, "LOCK job note=nightly%20import owner=me");
    json_t *list = json_of(ctl_run(fleet.host_b, "list", "--json"), 0), *holder = json_array_get(list, 0);
    ck_assert_uint_eq(json_array_size(list), 1);
    ck_assert_str_eq(member_text(holder, "name"), "job");
    ck_assert_str_eq(member_text(holder, "mode"), "exclusive");
    ck_assert_str_eq(member_text(holder, "host"), fleet.host_a->name);
    ck_assert_int_eq(member_number(holder, "pid"), getpid());
    ck_assert_str_eq(text("%s\n", member_text(holder, "user")), child_run("id", "-un").out);
    ck_assert_str_eq(member_text(holder, "command"), "listing_test");
    ck_assert_str_eq(member_text(holder, "note"), "nightly import");
    ck_assert_str_eq(member_text(holder, "owner"), "me");
    ck_assert_int_eq(member_number(holder, "token"), grant.token);
    ck_assert_int_eq(member_number(holder, "waiters"), 0);
    ck_assert_int_ge(member_number(holder, "held_ms"), 50);
    ck_assert_int_le(member_number(holder, "held_ms") * MSEC, rig_now() - start);
}
END_TEST

START_TEST(what_a_client_says_it_is_shows_beside_what_the_kernel_says) {
    struct fleet fleet = fleet_start();
    struct talk *watcher = talk_open(fleet.host_a->socket);
    talk_ask(watcher, "WATCH", "ROW event=start");
    talk_ask(fleet.a, text("HELLO client=shop/web%%20%0117d\u00e9cut", 7), "OK protocol=1");
    const char *who = text("ROW pid=%d command=listing_test client=shop/web%%20%0117d", getpid(), 7);
    talk_ask(talk_open(fleet.host_a->socket), "UPGRADE", "OK");
    talk_ask(fleet.a, "LOCK job", "OK");
    talk_skip_to(watcher, who);
    await_rows(fleet.host_b, "LIST", "client=", 1);
    reply_expect(fleet.host_b, "SHOW job", who, "OK");
    assert_contains(output_of(ctl_run(fleet.host_b, "list"), 0), "listing_test  shop/web 0");

    host_signal(fleet.host_a, SIGKILL);
    reply_expect(host_boot(fleet.host_a), "LIST local=1", who, "OK");
}
END_TEST

START_TEST(idle_lease_is_never_listed) {
    struct fleet fleet = fleet_start();
    for (int round = 0; round < 2; round++) {
        talk_ask(fleet.a, "LOCK x", "OK");
        if (round)
            await_rows(fleet.host_b, "LIST", "name=x", 1);
        talk_ask(fleet.a, "UNLOCK x", "OK");
        reply_expect(fleet.host_b, "LIST", "OK holders=0");
    }
}
END_TEST

START_TEST(list_follows_a_lock_from_client_to_client) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x owner=first", "OK");
    talk_send(fleet.a, "@2 LOCK x owner=second");
    await_rows(fleet.host_b, "LIST", "waiters=1", 1);
    talk_send(fleet.a, "UNLOCK x owner=first");
    const char *token = line_field(talk_skip_to(fleet.a, "@2 OK"), "token");
    await_rows(fleet.host_b, "LIST", "owner=second", 1);
    reply_expect(fleet.host_b, "LIST", text("ROW owner=second token=%s waiters=0", token), "OK");
}
END_TEST

START_TEST(every_kind_of_lock_is_listed_with_all_its_holders) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK read mode=shared owner=1", "OK");
    talk_ask(fleet.a, "LOCK read mode=shared owner=2", "OK");
    talk_ask(fleet.b, "LOCK read mode=shared owner=3", "OK");
    talk_ask(fleet.a, "LOCK pool limit=3 owner=1", "OK");
    talk_ask(fleet.b, "LOCK pool limit=3 owner=2", "OK");
    const char *tokens = line_field(talk_ask(fleet.a, "LOCK both1 and=both2", "OK"), "token");
    talk_ask(fleet.a, "LOCK fixed lease=20s", "OK");
    talk_ask(fleet.a, "LOCK down", "OK");
    talk_ask(fleet.a, "DOWNGRADE down", "OK");
    struct grant cron = grant_ask(fleet.a, "LOCK cron keep=1m note=hourly");
    talk_ask(fleet.a, "UNLOCK cron", "OK");

    struct host *host = _i ? fleet.host_b : fleet.host_a;
    const char *a = fleet.host_a->name, *b = fleet.host_b->name;
    await_rows(host, "LIST", "state=holding", 9);
    const char *readers = reply_fetch(host, "LIST read"), *places = reply_fetch(host, "LIST pool");
    ck_assert_int_eq(text_count(readers, text("mode=shared host=%s ", a)), 2);
    ck_assert_int_eq(text_count(readers, text("mode=shared host=%s ", b)), 1);
    ck_assert_int_eq(text_count(places, text("mode=semaphore limit=3 host=%s ", a)), 1);
    ck_assert_int_eq(text_count(places, text("mode=semaphore limit=3 host=%s ", b)), 1);
    reply_expect(host, "LIST both2", text("ROW name=both2 token=%s", strchr(tokens, ',') + 1), "OK");
    reply_expect(host, "LIST down", "ROW state=holding mode=shared", "OK");
    reply_expect(host, "SHOW cron",
                 text("ROW state=kept host=%s note=hourly token=%lld expires_ms=*", a, (long long)cron.token),
                 "OK holders=0 kept=1");
    const char *table = output_of(ctl_run(host, "list"), 0);
    assert_contains(table, "limit=3");
    assert_contains(table, "(free in ");
}
END_TEST

START_TEST(show_gives_the_queue_of_all_hosts_in_order) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK x note=holder", "OK");
    const char *const waits[] = {"note=w1", "note=w2 mode=shared", "note=w3", "note=w4"};
    for (int i = 0; i < 4; i++) {
        talk_send(talk_open((i % 2 ? fleet.host_a : fleet.host_b)->socket), "LOCK x %s", waits[i]);
        await_rows(i % 2 ? fleet.host_b : fleet.host_a, "SHOW x", text("note=w%d", i + 1), 1);
    }
    for (int i = 0; i < 2; i++)
        reply_expect(i ? fleet.host_b : fleet.host_a, "SHOW x", "ROW state=holding note=holder waiters=4",
                     "ROW state=waiting note=w1 waited_ms=*", "ROW state=waiting mode=shared note=w2",
                     "ROW note=w3", "ROW note=w4", "OK holders=1 waiters=4 trouble=");
    json_t *lock = json_of(ctl_run(fleet.host_b, "show", "--json", "x"), 0);
    ck_assert_uint_eq(json_array_size(json_object_get(lock, "holders")), 1);
    ck_assert_str_eq(member_text(json_array_get(json_object_get(lock, "waiters"), 3), "note"), "w4");
    assert_contains(output_of(ctl_run(fleet.host_b, "show", "x"), 0), "x: 1 holding, 4 waiting\nSTATE ");
    ck_assert_str_eq(output_of(ctl_run(fleet.host_b, "show", "y"), 0), "y is free\n");
}
END_TEST

START_TEST(long_queue_is_counted_in_full) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK x", "OK");
    for (int i = 0; i < 1100; i++)
        talk_send(fleet.a, "@%d LOCK x owner=%d", i, i);
    await_rows(fleet.host_b, "LIST", "waiters=1100", 1);
    assert_contains(reply_fetch(fleet.host_b, "SHOW x"), "count=1036\nOK holders=1 kept=0 waiters=1100 ");
    assert_contains(reply_fetch(fleet.host_a, "SHOW x"), "count=100\nOK holders=1 kept=0 waiters=1100 ");
}
END_TEST

START_TEST(prefix_is_text_and_not_a_pattern) {
    static const char *const names[] = {"a*b", "a?b", "a[b]", "a\\b", "axb", "}:lock:a*"};
    struct fleet fleet = fleet_start();
    for (int i = 0; i < 6; i++)
        talk_ask(fleet.a, text("LOCK %s", names[i]), "OK");
    for (int i = 0; i < 4; i++) {
        const char *prefix = text("%.2s", names[i]);
        for (int local = 0; local < 2; local++) {
            json_t *list =
                json_of(ctl_run(fleet.host_a, "list", "--json", local ? "--local" : "--", prefix), 0);
            ck_assert_uint_eq(json_array_size(list), 1);
            ck_assert_ptr_nonnull(element_with(list, "name", names[i]));
        }
    }
}
END_TEST

static void expect_harmless(const char *output, int lines) {
    for (const unsigned char *at = (const unsigned char *)output; *at; at++)
        ck_assert_msg(*at == '\n' || (*at >= ' ' && *at != 0x7f && !(*at == 0xc2 && at[1] < 0xa0)),
                      "a control character in: %s", output);
    ck_assert_ptr_null(strstr(output, "\xe2\x80\xae"));
    ck_assert_int_eq(text_count(output, "\n"), lines);
}

START_TEST(names_and_notes_stay_text) {
    static const char name[] = "\x1b[2J\n\t\x7f\xc2\x9b\xe2\x80\xae%s\" x=1\xe2\x80\xac";
    static const char wire[] = "%1B[2J%0A%09%7F%C2%9B%E2%80%AE%25s\"%20x=1%E2%80%AC";
    struct fleet fleet = fleet_start();
    struct child *watchers[] = {ctl_start(fleet.host_a, "watch"), ctl_start(fleet.host_a, "watch", "--json")};
    WAIT_UNTIL(*child_err(watchers[0]) && *child_err(watchers[1]));
    talk_ask(fleet.a, text("LOCK %s owner=%s note=%s%%09state=holding%%20pid=1", wire, wire, wire), "OK");
    struct outcome listed = ctl_run(fleet.host_b, "list", "--json");
    json_t *holder = json_array_get(json_of(listed, 0), 0);
    ck_assert_str_eq(member_text(holder, "name"), name);
    ck_assert_str_eq(member_text(holder, "note"), text("%s\tstate=holding pid=1", name));
    expect_harmless(listed.out, 3);
    expect_harmless(output_of(ctl_run(fleet.host_b, "list"), 0), 2);
    expect_harmless(output_of(ctl_run(fleet.host_b, "show", name), 0), 3);
    expect_harmless(output_of(ctl_run(fleet.host_b, "top"), 0), 7);
    for (int i = 0; i < 2; i++) {
        WAIT_UNTIL(strstr(child_out(watchers[i]), "grant"));
        expect_harmless(child_out(watchers[i]), 1 + text_count(child_out(watchers[i]), "wait ") +
                                                    text_count(child_out(watchers[i]), "\"wait\""));
    }
    int log_lines = text_count(host_log(fleet.host_b), "\n");
    expect_harmless(output_of(ctl_run(fleet.host_b, "break", name), 0), 3);
    expect_harmless(host_log(fleet.host_b), log_lines + 1);
}
END_TEST

START_TEST(table_is_sorted_and_lines_up_wide_characters) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK 日本語 and=é and=abcdefg", "OK");
    const char *table = output_of(ctl_run(fleet.host_a, "list", "--local"), 0);
    const char *const starts[] = {"NAME     MODE ", "\nabcdefg  exclusive", "\né        exclusive",
                                  "\n日本語   exclusive"};
    for (int i = 0; i < 4; i++) {
        assert_contains(table, starts[i]);
        table = strstr(table, starts[i]);
    }
}
END_TEST

START_TEST(top_ranks_by_waiters_and_by_age) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK oldest", "OK");
    await_rows(fleet.host_b, "LIST", "name=oldest", 1);
    take_many(fleet.a, "n", 150);
    talk_send(fleet.b, "@1 LOCK n7\n@2 LOCK n9 owner=1\n@3 LOCK n9 owner=2");
    await_rows(fleet.host_b, "LIST", "state=holding", 151);
    const char *view = output_of(ctl_run(fleet.host_b, "top"), 0);
    assert_contains(view, "locks: 151  holders: 151  waiters: 3\n");
    const char *const order[] = {"Most contended\n", "\nn9 ", "\nn7 ", "\n\nLongest held\n",
                                 "COMMAND\noldest "};
    for (int i = 0; i < 5; i++) {
        assert_contains(view, order[i]);
        view = strstr(view, order[i]);
    }
}
END_TEST

START_TEST(dead_hosts_holder_is_listed_until_its_lease_ends) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS("--lease", "4s"));
    talk_ask(fleet.a, "LOCK x", "OK");
    await_rows(fleet.host_b, "LIST", "name=x", 1);
    host_signal(fleet.host_a, SIGKILL);
    reply_expect(fleet.host_b, "LIST", text("ROW host=%s expires_ms=*", fleet.host_a->name), "OK");
    await_rows(fleet.host_b, "LIST", "name=x", 0);
    talk_ask(fleet.b, "TRY x", "OK");
}
END_TEST

START_TEST(without_redis_only_this_hosts_locks_are_shown) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK mine", "OK");
    talk_ask(fleet.b, "LOCK theirs", "OK");
    relay_refuse(fleet.relay);
    reply_expect(fleet.host_a, "LIST local=1", "ROW name=mine", "OK");
    ck_assert_str_eq(output_of(ctl_run(fleet.host_a, "list", "--json"), EX_UNAVAILABLE), "");
    assert_contains(output_of(ctl_run(fleet.host_a, "show", "mine"), 0), "may be incomplete");
    reply_expect(fleet.host_a, "SHOW theirs", "ERR unavailable");
    reply_expect(fleet.host_a, "BREAK theirs", "ERR unavailable");
}
END_TEST

START_TEST(listing_keeps_pace_with_its_reader_and_can_be_left) {
    enum { COUNT = 4000 };
    struct fleet fleet = fleet_start();
    const char *prefix = text("%0500d", 0);
    take_many(fleet.a, prefix, COUNT);
    await_rows(fleet.host_a, "LIST local=1", "state=holding", COUNT);
    relay_watch(fleet.relay, "MATCH");
    struct talk *reader = talk_open(fleet.host_a->socket);
    talk_ask(reader, "LIST", "ROW");
    talk_ask(fleet.a, "SHOW other", "OK");
    int64_t scans_unread = relay_matches(fleet.relay);
    int rows = 1;
    while (strncmp(talk_read(reader, PATIENCE), "ROW", 3) == 0)
        rows++;
    ck_assert_int_eq(rows, COUNT);
    ck_assert_int_lt(scans_unread, relay_matches(fleet.relay));

    /* Left while it waits to begin, for its reader, and for Redis. */
    talk_ask(reader, "@1 LIST\nCANCEL 1", "@1 ERR cancelled");
    talk_expect(reader, "OK cancelled=1");
    talk_ask(reader, "LIST", "ROW");
    talk_close(reader);
    relay_hold_from(fleet.relay, "MATCH", RELAY_REPLIES);
    int64_t scans = relay_matches(fleet.relay);
    talk_send(fleet.a, "@2 LIST");
    WAIT_UNTIL(relay_matches(fleet.relay) > scans);
    talk_ask(fleet.a, "CANCEL 2", "@2 ERR cancelled");
    relay_heal(fleet.relay);
    await_rows(fleet.host_b, "LIST", "state=holding", COUNT);
}
END_TEST

START_TEST(fields_that_lockd_did_not_write_do_no_harm) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.a, "LOCK real", "OK");
    const char *const *junk =
        WORDS("", "x", "h x\ni y\nw\nk 1\n\t=%", "1 2 3 4 5 6 7 8 9\n\tentry=keep\tpid=x");
    for (int i = 0; junk[i]; i++)
        for (const char *const *field = WORDS("n:noise", "e:noise", "e:nobody:noise", "other"); *field;
             field++)
            redis_do(fleet.redis, "HSET " STATE_KEY " %s%d %s", *field, i, junk[i]);
    redis_do(fleet.redis, "HSET " STATE_KEY " %s x %s x", lock_field(""), lock_field("\xff"));
    reply_expect(fleet.host_b, "LIST r", "ROW name=real", "OK");
    assert_contains(reply_fetch(fleet.host_b, "LIST"), "\nOK ");
}
END_TEST

START_TEST(show_sees_a_holder_outside_lockd) {
    struct fleet fleet = fleet_start("--redisson-names", "java:");
    redis_do(fleet.redis, "HSET java:a some-uuid:12 1");
    redis_do(fleet.redis, "PEXPIRE java:a 60000");
    redis_do(fleet.redis, "SET java:b uuid PX 60000");
    talk_ask(fleet.a, "LOCK java:c", "OK");
    reply_expect(fleet.host_b, "SHOW java:a", "ROW state=holding owner=some-uuid:12 note=*Redisson*", "OK");
    reply_expect(fleet.host_b, "SHOW java:b", "ROW state=holding note=*Redisson* expires_ms=*", "OK");
    reply_expect(fleet.host_b, "SHOW java:c", "ROW command=listing_test", "OK");
    reply_expect(fleet.host_b, "BREAK java:a", "ERR not-held");
}
END_TEST

START_TEST(cluster_is_listed_from_every_node) {
    struct topology *cluster = cluster_start(.failure_timeout = 15 * SEC);
    struct host *a = host_boot(host_prepare(cluster->flags)), *b = host_start_with(cluster->flags);
    struct talk *talk = talk_open(host_await_ready(a)->socket);
    take_many(talk, "n", 600);
    await_rows(b, "LIST", "state=holding", 600);
    json_t *list = json_of(ctl_run(b, "list", "--json"), 0);
    for (int i = 0; i < 600; i++)
        ck_assert_ptr_nonnull(element_with(list, "name", text("n%d", i)));
    ck_assert_int_eq(text_count(reply_fetch(b, "LIST n59"), "state=holding"), 11);
    for (int i = 0; i < 4; i++) {
        reply_expect(b, text("BREAK n%d", i), text("ROW name=n%d", i), "OK holders=1");
        talk_expect(talk, text("* LOST n%d reason=broken", i));
    }
    await_rows(b, "STATUS", "item=daemon", 2);
    ck_assert_int_eq(text_count(reply_fetch(b, "STATUS"), "item=node"), 3);
    const char *findings = output_of(ctl_run(b, "doctor"), 0);
    ck_assert_int_eq(text_count(findings, "has no replica"), 3);
    assert_contains(findings, "or lower cluster-node-timeout");
}
END_TEST

START_TEST(wrong_usage_is_refused_before_connecting) {
    struct host *nobody = host_prepare(NULL);
    const char *const *const lines[] = {WORDS("show"),          WORDS("show", ""),
                                        WORDS("show", "\xff"),  WORDS("list", "a", "b"),
                                        WORDS("list", "--now"), WORDS("list", text("%01025d", 0)),
                                        WORDS("status", "x"),   WORDS("break", "--token", "0", "x"),
                                        WORDS("top", "-d", "0")};
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        ck_assert_str_eq(output_of(child_finish(ctl_spawn(nobody, lines[i])), EX_USAGE), "");
    ck_assert_str_eq(output_of(ctl_run(nobody, "list", "--json"), EX_UNAVAILABLE), "");
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("listing");
    TCase *tests = tcase_create("listing");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, list_names_the_holder_on_another_host);
    tcase_add_test(tests, what_a_client_says_it_is_shows_beside_what_the_kernel_says);
    tcase_add_test(tests, idle_lease_is_never_listed);
    tcase_add_test(tests, list_follows_a_lock_from_client_to_client);
    tcase_add_loop_test(tests, every_kind_of_lock_is_listed_with_all_its_holders, 0, 2);
    tcase_add_test(tests, show_gives_the_queue_of_all_hosts_in_order);
    tcase_add_test(tests, long_queue_is_counted_in_full);
    tcase_add_test(tests, prefix_is_text_and_not_a_pattern);
    tcase_add_test(tests, names_and_notes_stay_text);
    tcase_add_test(tests, table_is_sorted_and_lines_up_wide_characters);
    tcase_add_test(tests, top_ranks_by_waiters_and_by_age);
    tcase_add_test(tests, dead_hosts_holder_is_listed_until_its_lease_ends);
    tcase_add_test(tests, without_redis_only_this_hosts_locks_are_shown);
    tcase_add_test(tests, listing_keeps_pace_with_its_reader_and_can_be_left);
    tcase_add_test(tests, fields_that_lockd_did_not_write_do_no_harm);
    tcase_add_test(tests, show_sees_a_holder_outside_lockd);
    tcase_add_test(tests, cluster_is_listed_from_every_node);
    tcase_add_test(tests, wrong_usage_is_refused_before_connecting);
    suite_add_tcase(suite, tests);
    return suite;
}
