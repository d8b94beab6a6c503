/* The search for deadlocks agrees with letting the tasks run, on random graphs. */
#include "daemon/admin/wait_graph.h"
#include "tests/support/dice.h"

#include <check.h>

enum { TASKS = 6, NAMES = 5, EDGES_MAX = TASKS * NAMES * 2, ROUNDS = 20000 };

static bool is_blocked(const struct wait_edge *wait, const struct wait_edge *edges, size_t count,
                       const bool *stuck, bool after_breaks) {
    uint32_t holders = 0, limit = wait->limit;
    for (const struct wait_edge *other = edges; other < edges + count; other++)
        if (other->waiting && other->name == wait->name && !other->limit && other->arrival < wait->arrival)
            limit = 0;
    for (const struct wait_edge *hold = edges; hold < edges + count; hold++)
        holders += !hold->waiting && hold->name == wait->name && stuck[hold->task] &&
                   !(after_breaks && hold->to_break);
    return holders >= (limit ? limit : 1);
}

/* Lets each task finish that can, and returns whether any is left. */
static bool tasks_run(const struct wait_edge *edges, size_t count, bool stuck[TASKS], bool after_breaks) {
    bool any = false;
    for (size_t task = 0; task < TASKS; task++)
        stuck[task] = true;
    for (size_t step = 0; step < TASKS * (TASKS + 1); step++) {
        bool blocked = false;
        for (const struct wait_edge *wait = edges; wait < edges + count; wait++)
            blocked |= wait->waiting && wait->task == step % TASKS &&
                       is_blocked(wait, edges, count, stuck, after_breaks);
        stuck[step % TASKS] &= blocked;
        any |= blocked && step >= TASKS * TASKS;
    }
    return any;
}

static size_t graph_invent(struct dice *dice, struct wait_edge *edges) {
    size_t count = 0;
    for (uint64_t name = 0; name < NAMES; name++) {
        enum mode mode = (enum mode)dice_below(dice, 3);
        uint32_t limit = mode == MODE_SEMAPHORE ? 1 + (uint32_t)dice_below(dice, 3) : 0;
        for (int holders = mode == MODE_EXCLUSIVE ? 1 : 1 + dice_below(dice, limit ? limit : 3); holders > 0;
             holders--)
            edges[count++] = (struct wait_edge){(uint64_t)dice_below(dice, TASKS), name, false, mode, limit,
                                                .arrival = dice_below(dice, 1000)};
        for (int waiters = dice_below(dice, 3); waiters > 0; waiters--) {
            bool exclusive = !dice_below(dice, 4);
            edges[count++] = (struct wait_edge){(uint64_t)dice_below(dice, TASKS),
                                                name,
                                                true,
                                                exclusive ? MODE_EXCLUSIVE : mode,
                                                exclusive ? 0 : limit,
                                                .arrival = dice_below(dice, 1000)};
        }
    }
    return count;
}

START_TEST(deadlock_is_found_exactly_if_tasks_are_stuck_and_its_breaks_free_them) {
    int found = 0;
    for (uint64_t seed = 0; seed < ROUNDS; seed++) {
        struct dice dice = dice_new(seed, 0);
        struct wait_edge edges[EDGES_MAX];
        bool stuck[TASKS];
        size_t count = graph_invent(&dice, edges);
        uint32_t deadlocks = wait_graph_solve(edges, count);
        bool right = tasks_run(edges, count, stuck, false) == (deadlocks > 0);
        for (size_t i = 0; i < count; i++)
            right = right && (!edges[i].deadlock || stuck[edges[i].task]) && edges[i].deadlock <= deadlocks;
        if (!right || tasks_run(edges, count, stuck, true))
            ck_abort_msg("wrong with the seed %d", (int)seed);
        found += deadlocks > 0;
    }
    ck_assert(found > ROUNDS / 10 && found < ROUNDS * 9 / 10);
}
END_TEST

START_TEST(long_cycle_is_one_deadlock_in_order_with_one_break) {
    const size_t length = 100000;
    struct wait_edge *edges = calloc(2 * length, sizeof *edges);
    const uint64_t spread = UINT64_C(0x9E3779B97F4A7C15);
    for (uint64_t i = 0; i < length; i++) {
        edges[2 * i] = (struct wait_edge){i * spread, i * spread, .arrival = (int64_t)(length - i)};
        edges[2 * i + 1] = (struct wait_edge){i * spread, (i + 1) % length * spread, .waiting = true};
    }
    ck_assert_uint_eq(wait_graph_solve(edges, 2 * length), 1);
    for (size_t i = 0; i < 2 * length; i += 2)
        if (edges[i].to_break != (edges[i].arrival == (int64_t)length) ||
            edges[i + 1].name != edges[(i + 2) % (2 * length)].name)
            ck_abort_msg("wrong at the edge %zu", i);
    free(edges);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("wait_graph");
    TCase *tests = tcase_create("wait_graph");
    tcase_add_test(tests, deadlock_is_found_exactly_if_tasks_are_stuck_and_its_breaks_free_them);
    tcase_add_test(tests, long_cycle_is_one_deadlock_in_order_with_one_break);
    suite_add_tcase(suite, tests);
    return suite;
}
