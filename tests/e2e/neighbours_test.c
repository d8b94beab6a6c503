/* One client cannot hurt another. In each test a quiet client holds a lock on a short lease while a
 * neighbour misbehaves; the daemon's memory is capped, and the lock must outlive it all. */
#include "tests/support/fleet.h"

#include <check.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#define LEASE (3 * SEC)
enum { MIB = 1 << 20, CHUNK_SIZE = 60000 };

static struct host *host;
static struct talk *quiet;
static struct grant grant;

static void start(void) {
    host = host_prepare(WORDS("--redis", fleet_redis()->url, "--lease", "3s"));
    host->env = WORDS("ASAN_OPTIONS=hard_rss_limit_mb=256:quarantine_size_mb=8");
    host_await_ready(host_boot(host));
    quiet = talk_open(host->socket);
    grant = grant_ask(quiet, "LOCK quiet");
}

static void expect_unhurt(void) {
    grant_expect_kept(quiet, "quiet", grant);
    talk_ask(quiet, "LOCK other", "OK");
    talk_ask(quiet, "UNLOCK other", "OK");
}

static const char *chunk_of(const char *piece) {
    char *chunk = rig_alloc(CHUNK_SIZE + 1);
    for (char *end = chunk; end + strlen(piece) <= chunk + CHUNK_SIZE;)
        end = stpcpy(end, piece);
    return chunk;
}

/* Repeats `piece` until the daemon stops reading, and returns the bytes sent. */
static size_t send_until_stalled(int fd, const char *piece) {
    const char *chunk = chunk_of(piece);
    size_t size = strlen(chunk);
    size_t total = 0;
    for (int idle_turns = 0; idle_turns < 200;) {
        ssize_t sent = send(fd, chunk + total % size, size - total % size, MSG_DONTWAIT);
        ck_assert(sent > 0 || errno == EAGAIN);
        total += sent > 0 ? (size_t)sent : 0;
        idle_turns = sent > 0 ? 0 : idle_turns + 1;
        ck_assert_msg(total < 16 * MIB, "the daemon reads without bound");
        talk_ask(quiet, "PING", "OK");
    }
    return total;
}

START_TEST(client_that_never_reads_keeps_its_locks_and_loses_no_reply) {
    struct talk *deaf = talk_open(host->socket);
    talk_ask(deaf, "LOCK x", "OK");
    size_t requests = send_until_stalled(deaf->fd, "HELLO\n") / strlen("HELLO\n");
    talk_ask(quiet, "TRY x", "BUSY");
    expect_unhurt();
    while (requests--)
        if (strncmp(talk_read(deaf, PATIENCE), "OK protocol=1 ", 14) != 0)
            ck_abort_msg("a reply is damaged");
}
END_TEST

START_TEST(death_of_a_client_that_never_read_frees_its_locks) {
    struct talk *deaf = talk_open(host->socket);
    talk_ask(deaf, "LOCK x", "OK");
    send_until_stalled(deaf->fd, "HELP\n");
    talk_close(deaf);
    talk_ask(quiet, "LOCK x", "OK");
}
END_TEST

/* Unbounded, their replies would take 600 MiB. */
START_TEST(many_that_never_read_share_one_budget) {
    const char *helps = chunk_of("HELP\n");
    for (int i = 0; i < 600; i++)
        talk_write(talk_open(host->socket), helps, 5000);
    for (int turns = 0; turns < 1000; turns++)
        talk_ask(quiet, "PING", "OK");
    struct talk *wordy = talk_open(host->socket);
    talk_ask(wordy, text("@1 %*s", LINE_SIZE_MAX / 2, "PING"), "@1 ERR limit");
    talk_ask(wordy, text("LOCK %01024d", 0), "OK");
    expect_unhurt();
}
END_TEST

START_TEST(endless_line_takes_no_memory) {
    struct talk *bore = talk_open(host->socket);
    const char *chunk = chunk_of("x");
    for (size_t sent = 0; sent < 300 * MIB; sent += CHUNK_SIZE)
        talk_write(bore, chunk, CHUNK_SIZE);
    expect_unhurt();
    talk_expect(bore, "ERR too-long");
    talk_ask(bore, "\nHELLO", "OK protocol=1");
}
END_TEST

START_TEST(random_bytes_get_errors) {
    struct talk *noise = talk_open(host->socket);
    unsigned short seed[3] = {7, 7, 7};
    for (int round = 0; round < 100; round++) {
        char bytes[20000];
        for (size_t i = 0; i < sizeof bytes; i++)
            bytes[i] = (char)nrand48(seed);
        talk_write(noise, bytes, sizeof bytes);
        talk_send(noise, "\n@end PING");
        for (const char *line; strcmp(line = talk_read(noise, PATIENCE), "@end OK") != 0;)
            ck_assert_msg(strstr(line, "ERR "), "%s", line);
    }
    expect_unhurt();
}
END_TEST

/* Takes and releases ever new names as fast as the daemon will read, until it is killed. */
static _Noreturn void flood(int flooder) {
    static char requests[CHUNK_SIZE + 64];
    static char replies[MIB];
    struct pollfd link = {.fd = unix_connect(host->socket), .events = POLLIN | POLLOUT};
    for (int name = 0, length = 0, sent = 0; poll(&link, 1, -1) == 1 && !(link.revents & POLLHUP);) {
        if (sent == length)
            for (sent = length = 0; length < CHUNK_SIZE; name++)
                length += sprintf(requests + length, "@%d TRY %d:%d\n@u UNLOCK %d:%d\n", name, flooder, name,
                                  flooder, name - 5000);
        if (link.revents & POLLOUT)
            sent += (int)send(link.fd, requests + sent, (size_t)(length - sent), MSG_DONTWAIT);
        recv(link.fd, replies, sizeof replies, MSG_DONTWAIT);
    }
    _exit(0);
}

START_TEST(held_lock_is_renewed_through_a_flood) {
    struct child *flooders[2];
    for (int i = 0; i < 2; i++)
        if (!(flooders[i] = child_fork()))
            flood(i);
    for (usec end = rig_now() + LEASE + LEASE / 3; rig_now() < end; rig_sleep(20 * MSEC))
        expect_unhurt();
    for (int i = 0; i < 2; i++) {
        ck_assert(child_running(flooders[i]));
        child_signal(flooders[i], SIGKILL);
    }
}
END_TEST

START_TEST(storm_of_connects_leaves_nothing_behind) {
    int before = process_descriptors(host->child->pid);
    for (int i = 0; i < 3000; i++) {
        int fd = unix_connect(host->socket);
        if (i % 2)
            ck_assert(dprintf(fd, "LOCK storm%d\nLOCK quiet\n", i % 10) > 0);
        close(fd);
        if (i % 500 == 0)
            expect_unhurt();
    }
    talk_ask(talk_open(host->socket), "LOCK storm1", "OK");
    WAIT_UNTIL(process_descriptors(host->child->pid) <= before + 1);
    expect_unhurt();
}
END_TEST

static void descriptors_cap(rlim_t count) {
    struct rlimit limit;
    ck_assert(prlimit(host->child->pid, RLIMIT_NOFILE, NULL, &limit) == 0);
    limit.rlim_cur = count;
    ck_assert(prlimit(host->child->pid, RLIMIT_NOFILE, &limit, NULL) == 0);
}

START_TEST(clients_cannot_take_the_descriptors_that_redis_needs) {
    descriptors_cap(100);
    struct talk *last = NULL;
    for (int i = 0; i < 120; i++)
        last = talk_open(host->socket);
    talk_expect(last, "ERR limit *descriptors*");
    ck_assert_int_gt(redis_number(fleet_redis(), "CLIENT KILL TYPE normal"), 0);
    expect_unhurt();
}
END_TEST

START_TEST(daemon_with_no_descriptor_left_does_not_spin) {
    descriptors_cap(4);
    struct talk *patient = talk_open(host->socket);
    talk_send(patient, "PING");
    usec cpu = process_cpu(host->child->pid);
    talk_expect_silence(patient, SEC);
    ck_assert_int_lt(process_cpu(host->child->pid) - cpu, 100 * MSEC);
    grant_expect_kept(quiet, "quiet", grant);
    descriptors_cap(256);
    talk_expect(patient, "OK");
}
END_TEST

START_TEST(watchers_and_queries_are_bounded) {
    struct talk *nosy = talk_open(host->socket);
    for (int i = 0; i < 16; i++)
        talk_ask(nosy, "@w WATCH nothing", "@w ROW event=start");
    talk_ask(nosy, "WATCH", "ERR limit");
    redis_do(fleet_redis(), "CLIENT PAUSE 500");
    talk_write(nosy, chunk_of("@l LIST\n"), 300 * strlen("@l LIST\n"));
    talk_skip_to(nosy, "@l ERR limit");
    talk_close(nosy);
    expect_unhurt();
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("neighbours");
    TCase *tests = tcase_create("neighbours");
    tcase_add_unchecked_fixture(tests, fleet_share_redis, NULL);
    tcase_add_checked_fixture(tests, start, NULL);
    tcase_add_test(tests, client_that_never_reads_keeps_its_locks_and_loses_no_reply);
    tcase_add_test(tests, death_of_a_client_that_never_read_frees_its_locks);
    tcase_add_test(tests, many_that_never_read_share_one_budget);
    tcase_add_test(tests, endless_line_takes_no_memory);
    tcase_add_test(tests, random_bytes_get_errors);
    tcase_add_test(tests, held_lock_is_renewed_through_a_flood);
    tcase_add_test(tests, storm_of_connects_leaves_nothing_behind);
    tcase_add_test(tests, clients_cannot_take_the_descriptors_that_redis_needs);
    tcase_add_test(tests, daemon_with_no_descriptor_left_does_not_spin);
    tcase_add_test(tests, watchers_and_queries_are_bounded);
    suite_add_tcase(suite, tests);
    return suite;
}
