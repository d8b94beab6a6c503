/* What the relay's process shares with the test that steers it. */
#ifndef LOCKD_TESTS_RELAY_LOOP_H
#define LOCKD_TESTS_RELAY_LOOP_H

#include "tests/support/rig.h"

enum relay_action { ACTION_NONE, ACTION_CUT, ACTION_FORGET, ACTION_TRAP, ACTION_HEAL };

struct relay_rules {
    int target_port;
    usec delay;
    bool refusing;
    int held;
    char part[256], singled_out[64];
    int held_from_part;
    bool drop_reply;
};

/* In shared memory. The test edits `rules`, sends an action as one byte, and waits for a byte in return;
 * the relay reads the rules only in between. */
struct relay_state {
    struct relay_rules rules;
    _Atomic int64_t links, matches;
};

_Noreturn void relay_loop(int port, int control, struct relay_state *state);

#endif
