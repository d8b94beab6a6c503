/* A client that holds one lock while a test does something to Redis. */
#include "tests/e2e/holder.h"

#include <string.h>

struct holder *holder_start(struct host *host, const char *name) {
    struct holder *holder = rig_alloc(sizeof *holder);
    holder->talk = talk_open(host->socket);
    holder->name = name;
    const char *grant = talk_ask(holder->talk, text("LOCK %s", name), "OK count=1");
    holder->token = line_integer(grant, "token");
    holder->validity = line_integer(grant, "valid_ms") * MSEC;
    return holder;
}

usec holder_deadline(struct holder *holder) {
    usec asked_at = rig_now();
    const char *reply = talk_ask(holder->talk, text("CHECK %s", holder->name),
                                 text("OK token=%lld", (long long)holder->token));
    return asked_at + line_integer(reply, "valid_ms") * MSEC;
}

void holder_await_renewal(struct holder *holder) {
    usec since = rig_now();
    usec before = holder_deadline(holder);
    usec goal = since + holder->validity > before + 50 * MSEC ? since + holder->validity : before + 50 * MSEC;
    WAIT_UNTIL(holder_deadline(holder) > goal);
}

static const char *try_once(struct host *host, const char *name) {
    struct talk *talk = talk_open(host->socket);
    talk_send(talk, "TRY %s", name);
    const char *reply = talk_read(talk, PATIENCE);
    if (!reply)
        rig_fail("%s does not answer a TRY", host->name);
    reply = text("%s", reply);
    talk_close(talk);
    return reply;
}

void holder_expect_exclusion(struct holder *holder, struct host *other) {
    const char *reply = try_once(other, holder->name);
    if (!line_matches(reply, "BUSY") && !line_matches(reply, "ERR unavailable"))
        rig_fail("%s is held, yet %s says: %s", holder->name, other->name, reply);
}

void holder_hand_over(struct holder *holder, struct host *other) {
    holder_expect_exclusion(holder, other);
    struct talk *waiter = talk_open(other->socket);
    talk_send(waiter, "LOCK %s", holder->name);
    talk_expect_silence(waiter, 50 * MSEC);
    talk_ask(holder->talk, text("UNLOCK %s", holder->name), "OK count=0");
    if (line_integer(talk_expect(waiter, "OK count=1"), "token") <= holder->token)
        rig_fail("the token of %s did not rise", holder->name);
    talk_ask(waiter, text("UNLOCK %s", holder->name), "OK count=0");
}

static const char *try_until(struct host *host, const char *pattern, const char *part) {
    static int tries;
    for (usec deadline = rig_now() + PATIENCE;; rig_sleep(20 * MSEC)) {
        const char *reply = try_once(host, text("new-%d", ++tries));
        if (line_matches(reply, pattern) && strcasestr(reply, part))
            return reply;
        if (rig_now() > deadline || line_matches(reply, "BUSY"))
            rig_fail("expected \"%s\" with \"%s\", but %s says: %s", pattern, part, host->name, reply);
    }
}

void host_await_grants(struct host *host) {
    try_until(host, "OK", "token=");
}

const char *host_await_refusal(struct host *host, const char *cause) {
    return try_until(host, "ERR unavailable", cause);
}
