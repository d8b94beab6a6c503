/* Four clients on three pretend hosts, for tests that play one story each. */
#ifndef LOCKD_TESTS_SCENE_H
#define LOCKD_TESTS_SCENE_H

#include "tests/unit/sim/actor.h"

#define LEASE (30 * SEC)
#define ROUND_TRIP 500

/* `a` and `a2` share a host. */
extern struct actor a, a2, b, c;

void scene_start(void);
void scene_start_with(usec lease);
/* Both return how long the answer took. */
usec await(struct actor *actor, enum answer_kind kind);
usec ask(struct actor *actor, const char *line, enum answer_kind kind);
void ask_in_vain(struct actor *actor, const char *line, enum error_code error);

#endif
