/* The hash table, while it grows and shrinks. */
#include "daemon/base/table.h"
#include "tests/support/dice.h"

#include <check.h>

enum { STEADY = 100, NODES = 20000 };

static struct table_node nodes[NODES];
static int visits[NODES];

static void count_visit(void *context, struct table_node *node) {
    (void)context;
    visits[node - nodes]++;
}

static uint64_t any_hash(struct dice *dice) {
    return (uint64_t)(dice_fraction(dice) * 0x1p48) << 16;
}

START_TEST(scan_visits_each_steady_node_once_through_resizes) {
    struct dice dice = dice_new((uint64_t)_i, 0);
    struct table table;
    table_init(&table);
    int count = 0, target = NODES;
    for (; count < STEADY; count++)
        table_add(&table, &nodes[count], any_hash(&dice));
    uint64_t cursor = 0;
    do {
        cursor = table_scan(&table, cursor, count_visit, NULL);
        if (count == target)
            target = dice_one_in(&dice, 2) ? STEADY : STEADY + dice_below(&dice, NODES - STEADY);
        for (int step = 0; step < 100 && count != target; step++)
            if (count < target)
                table_add(&table, &nodes[count++], any_hash(&dice));
            else
                table_remove(&table, &nodes[--count]);
    } while (cursor);
    ck_assert_uint_eq(table.count, (size_t)count);
    for (int i = 0; i < STEADY; i++) {
        ck_assert_int_eq(visits[i], 1);
        struct table_node *node = table_chain(&table, nodes[i].hash);
        while (node && node != &nodes[i])
            node = node->next;
        ck_assert_ptr_nonnull(node);
    }
    table_destroy(&table);
}
END_TEST

Suite *test_suite(void) {
    Suite *suite = suite_create("table");
    TCase *tests = tcase_create("table");
    tcase_add_loop_test(tests, scan_visits_each_steady_node_once_through_resizes, 0, 8);
    suite_add_tcase(suite, tests);
    return suite;
}
