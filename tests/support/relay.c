/* Steers the relay's process. */
#include "tests/support/relay.h"

#include "tests/support/port.h"
#include "tests/support/relay_loop.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

static void apply(struct relay *relay, enum relay_action action) {
    char byte = (char)action;
    if (send(relay->control, &byte, 1, MSG_NOSIGNAL) != 1 ||
        TEMP_FAILURE_RETRY(read(relay->control, &byte, 1)) != 1)
        rig_fail("the relay on port %d has ended", relay->port);
}

struct relay *relay_start(int target_port) {
    struct relay *relay = rig_alloc(sizeof *relay);
    int ends[2];
    relay->port = port_reserve();
    relay->url = text("redis://127.0.0.1:%d", relay->port);
    relay->state =
        mmap(NULL, sizeof *relay->state, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (relay->state == MAP_FAILED || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        rig_fail("cannot start a relay: %s", strerror(errno));
    relay->child = child_fork();
    if (!relay->child) {
        dup2(ends[1], STDIN_FILENO);
        closefrom(STDERR_FILENO + 1);
        relay_loop(relay->port, STDIN_FILENO, relay->state);
    }
    close(ends[1]);
    relay->control = ends[0];
    relay_retarget(relay, target_port);
    return relay;
}

void relay_retarget(struct relay *relay, int target_port) {
    relay->state->rules.target_port = target_port;
    apply(relay, ACTION_NONE);
}

void relay_delay(struct relay *relay, usec one_way) {
    relay->state->rules.delay = one_way;
    apply(relay, ACTION_NONE);
}

void relay_single_out(struct relay *relay, const char *greeting) {
    snprintf(relay->state->rules.singled_out, sizeof relay->state->rules.singled_out, "%s", greeting);
    apply(relay, ACTION_NONE);
}

void relay_cut(struct relay *relay) {
    apply(relay, ACTION_CUT);
}

void relay_refuse(struct relay *relay) {
    relay->state->rules.refusing = true;
    apply(relay, ACTION_CUT);
}

void relay_hold(struct relay *relay, int directions) {
    relay->state->rules.held = directions;
    apply(relay, ACTION_NONE);
}

void relay_forget_links(struct relay *relay) {
    apply(relay, ACTION_FORGET);
}

static void set_trap(struct relay *relay, const char *part, int directions, bool drop_reply) {
    struct relay_rules *rules = &relay->state->rules;
    snprintf(rules->part, sizeof rules->part, "%s", part);
    rules->held_from_part = directions;
    rules->drop_reply = drop_reply;
    apply(relay, ACTION_TRAP);
}

void relay_watch(struct relay *relay, const char *part) {
    set_trap(relay, part, 0, false);
}

void relay_hold_from(struct relay *relay, const char *part, int directions) {
    set_trap(relay, part, directions, false);
}

void relay_drop_reply(struct relay *relay, const char *part) {
    set_trap(relay, part, 0, true);
}

void relay_heal(struct relay *relay) {
    struct relay_rules *rules = &relay->state->rules;
    rules->refusing = rules->drop_reply = false;
    rules->held = rules->held_from_part = 0;
    rules->singled_out[0] = '\0';
    apply(relay, ACTION_HEAL);
}

int64_t relay_matches(const struct relay *relay) {
    return relay->state->matches;
}

int64_t relay_links(const struct relay *relay) {
    return relay->state->links;
}
