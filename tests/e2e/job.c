/* A job for tests of `lockctl run`: a tree of processes that is hard to end, and a witness to its end. */
#include "tests/e2e/job.h"

#include <check.h>
#include <stdlib.h>

void output_await(const struct child *child, const char *part) {
    WAIT_UNTIL(strstr(child_out(child), part));
}

void waiter_await(struct host *host, const char *name) {
    struct talk *talk = talk_open(host->socket);
    bool waiting = false;
    for (usec deadline = rig_now() + PATIENCE; !waiting; rig_poll(deadline, __FILE__, __LINE__, "a waiter")) {
        talk_send(talk, "SHOW %s", name);
        for (const char *line; (line = talk_read(talk, PATIENCE)) && line_matches(line, "ROW");)
            waiting = waiting || line_matches(line, "ROW state=waiting");
    }
    talk_close(talk);
}

void outcome_expect(struct outcome outcome, int status, const char *part_of_err) {
    ck_assert_msg(
        outcome.status == status && (*part_of_err ? !!strstr(outcome.err, part_of_err) : !*outcome.err),
        "wanted status %d and '%s', got %d and '%s'", status, part_of_err, outcome.status, outcome.err);
}

struct stubborn stubborn_start(struct host *host, const char *const *options) {
    static const char script[] = "trap '' TERM HUP; exec >>\"$0\"; echo $PPID $$\n"
                                 "sleep 60 & echo $!\n"
                                 "(sleep 60 & echo $!)\n"
                                 "(setsid sh -c 'sleep 60 & echo $$ $!; wait' &)\n"
                                 "wait";
    struct stubborn stubborn = {.pids = text("%s/pids", scratch_folder("job"))};
    stubborn.lockctl = ctl_spawn(
        host, words_join(words_join(WORDS("run"), options), WORDS("x", "sh", "-c", script, stubborn.pids)));
    WAIT_UNTIL(text_count(file_read(stubborn.pids), "\n") == 4);
    char *rest = file_read(stubborn.pids);
    stubborn.guardian = (pid_t)strtol(rest, &rest, 10);
    stubborn.job = (pid_t)strtol(rest, &rest, 10);
    file_write(stubborn.pids, text("%d%s", stubborn.job, rest));
    return stubborn;
}

bool stubborn_alive(const struct stubborn *stubborn) {
    char *rest = file_read(stubborn->pids);
    for (pid_t pid; (pid = (pid_t)strtol(rest, &rest, 10));)
        if (process_alive(pid))
            return true;
    return false;
}

struct child *witness_start(const struct fleet *fleet, const struct stubborn *stubborn) {
    static const char script[] =
        "for pid in $(cat \"$0\"); do [ ! -d /proc/$pid ] || echo $pid lives >&2; done";
    struct child *witness = ctl_start(fleet->host_b, "run", "x", "sh", "-c", script, stubborn->pids);
    waiter_await(fleet->host_b, "x");
    return witness;
}

void witness_expect_content(const struct child *witness) {
    outcome_expect(child_finish(witness), 0, "");
}
