/* Four clients on three pretend hosts. */
#include "tests/unit/sim/scene.h"

#include <check.h>

struct actor a, a2, b, c;

void scene_start(void) {
    scene_start_with(LEASE);
}

void scene_start_with(usec lease) {
    world_start((struct setup){.seed = 1, .lease = lease, .sites = 3, .sink = &actor_sink});
    world_run(50 * MSEC);
    a = a2 = b = c = (struct actor){0};
    actor_connect(&a, &world.sites[0]);
    actor_connect(&a2, &world.sites[0]);
    actor_connect(&b, &world.sites[1]);
    actor_connect(&c, &world.sites[2]);
}

usec await(struct actor *actor, enum answer_kind kind) {
    usec began = world.now;
    while (actor->pending && world.now < began + 6 * LEASE)
        world_step(began + 6 * LEASE);
    ck_assert(!actor->pending);
    ck_assert_int_eq(actor->answer.kind, kind);
    return world.now - began;
}

usec ask(struct actor *actor, const char *line, enum answer_kind kind) {
    actor_send(actor, "%s", line);
    return await(actor, kind);
}

void ask_in_vain(struct actor *actor, const char *line, enum error_code error) {
    ask(actor, line, ANSWER_ERROR);
    ck_assert_int_eq(actor->answer.error, error);
}
