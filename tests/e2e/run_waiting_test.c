/* How long `lockctl run` waits when Redis or the daemon is away, and what it says meanwhile. */
#include "tests/e2e/job.h"

#include <check.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

/* Returns once the run has been turned away for the first time. */
static struct child *refused_start(const struct host *host, const char *const *arguments) {
    struct child *run = ctl_spawn(host, words_join(WORDS("run", "--verbose"), arguments));
    WAIT_UNTIL(strstr(child_err(run), "waiting: "));
    return run;
}

START_TEST(one_host_runs_a_job_that_fires_while_redis_is_down) {
    struct fleet fleet = fleet_start_on(redis_start(), WORDS("--lease", "5s"));
    redis_kill(fleet.redis);
    WAIT_UNTIL(!host_ready(fleet.host_a) && !host_ready(fleet.host_b));
    const char *const *job = WORDS("-n", "--min-hold", "1m", "x", "true");
    struct child *a = refused_start(fleet.host_a, job), *b = refused_start(fleet.host_b, job);
    redis_boot(fleet.redis);
    int first = child_finish(a).status, second = child_finish(b).status;
    ck_assert_msg(first + second == 1, "they exited with %d and %d", first, second);
}
END_TEST

START_TEST(nonblock_waits_for_redis_but_not_for_the_holder_it_then_finds) {
    struct fleet fleet = fleet_start();
    talk_ask(fleet.b, "LOCK x", "OK");
    relay_refuse(fleet.relay);
    WAIT_UNTIL(!host_ready(fleet.host_a));
    struct child *run = refused_start(fleet.host_a, WORDS("-n", "x", "true"));
    relay_heal(fleet.relay);
    outcome_expect(child_finish(run), 1, "x is busy");
}
END_TEST

START_TEST(nonblock_gives_up_on_redis_that_stays_away) {
    struct fleet fleet = fleet_start("--lease", "2s");
    relay_refuse(fleet.relay);
    WAIT_UNTIL(!host_ready(fleet.host_a));
    outcome_expect(ctl_run(fleet.host_a, "run", "-n", "-E", "0", "x", "true"), 69, "Redis");
}
END_TEST

START_TEST(wait_covers_a_daemon_that_starts_late) {
    struct host *host = host_prepare(WORDS("--redis", fleet_redis()->url));
    struct child *patient = refused_start(host, WORDS("-w", "1m", "x", "true"));
    /* By the time that these have given up, the patient one is past their limit. */
    struct child *others[] = {refused_start(host, WORDS("-n", "x", "true")),
                              refused_start(host, WORDS("x", "true")),
                              refused_start(host, WORDS("-w", "0.2", "x", "true"))};
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        outcome_expect(child_finish(others[i]), 69, "cannot reach");
    host_await_ready(host_boot(host));
    outcome_expect(child_finish(patient), 0, "got x");
}
END_TEST

START_TEST(other_forms_try_the_socket_again) {
    struct fleet fleet = fleet_start();
    const char *link = scratch_path("link");
    struct child *run = refused_start(fleet.host_a, _i ? WORDS("--socket", link, "-n", "x", "true")
                                                       : WORDS("--socket", link, "x", "true"));
    ck_assert_int_eq(symlink(fleet.host_a->socket, link), 0);
    outcome_expect(child_finish(run), 0, "got x");
}
END_TEST

static const struct {
    const char *fields, *message;
} holders[] = {
    {"host=web1 pid=812 user=app command=import note=nightly held_ms=5000",
     "x, held for 5s by app on web1 (import, pid 812): nightly"},
    {"host=web1 pid=812 user=app command= note= held_ms=5000", "x, held for 5s by app on web1 (pid 812)"},
    /* In another container. */
    {"host=web1 pid=0 user=app command= note= held_ms=5000", "x, held for 5s by app on web1"},
    /* Not yet described by its host. */
    {"host=web1 pid=0 user= command= note= held_ms=0", "x, held on web1"},
    {"host= pid=0 user= command= note= held_ms=0", "x"},
    /* Redisson. */
    {"host= pid=0 user= command= note=outside%20lockd held_ms=0", "x: outside lockd"},
};

/* Starts a run for x, and returns the daemon's end of its connection, for the test to play. */
static struct talk *daemon_play(struct child **run) {
    struct host host = {.socket = scratch_path("sock")};
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    snprintf(address.sun_path, sizeof address.sun_path, "%s", host.socket);
    int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 1))
        rig_fail("cannot listen on %s", host.socket);
    *run = ctl_start(&host, "run", "--verbose", "x", "true");
    WAIT_UNTIL(poll(&(struct pollfd){.fd = listener, .events = POLLIN}, 1, 0) == 1);
    struct talk *talk = rig_alloc(sizeof *talk);
    talk->fd = accept(listener, NULL, NULL);
    close(listener);
    return talk;
}

static const char *tag_await(struct talk *talk, const char *verb) {
    const char *line = talk_skip_to(talk, text("@* %s", verb));
    return text("%.*s", (int)strcspn(line, " "), line);
}

START_TEST(waiting_message_leaves_out_what_is_unknown_of_the_holder) {
    struct child *run;
    struct talk *daemon = daemon_play(&run);
    talk_send(daemon, "%s BUSY", tag_await(daemon, "LOCK"));
    const char *tag = tag_await(daemon, "SHOW");
    talk_send(daemon, "%s ROW state=holding name=x %s", tag, holders[_i].fields);
    talk_send(daemon, "%s OK", tag);
    talk_send(daemon, "%s BUSY", tag_await(daemon, "LOCK"));
    outcome_expect(child_finish(run), 1, text("waiting for %s\n", holders[_i].message));
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("run_waiting");
    TCase *tests = tcase_create("run_waiting");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_test(tests, one_host_runs_a_job_that_fires_while_redis_is_down);
    tcase_add_test(tests, nonblock_waits_for_redis_but_not_for_the_holder_it_then_finds);
    tcase_add_test(tests, nonblock_gives_up_on_redis_that_stays_away);
    tcase_add_test(tests, wait_covers_a_daemon_that_starts_late);
    tcase_add_loop_test(tests, other_forms_try_the_socket_again, 0, 2);
    tcase_add_loop_test(tests, waiting_message_leaves_out_what_is_unknown_of_the_holder, 0,
                        sizeof holders / sizeof *holders);
    suite_add_tcase(suite, tests);
    return suite;
}
