/* Draws a client's next step. */
#include "tests/torture/plan.h"

/* Each group of names has its exclusive locks, then one or two read-write locks, then one semaphore. */
struct group {
    int first, exclusive, read_write, places;
};

static const struct group quick_names = {0, 6, 2, 3}, patient_names = {20, 2, 1, 2};
/* Names that are always taken with a long keep. The last is a semaphore. */
enum { KEPT_FIRST = 40, KEPT_NAMES = 6, KEPT_PLACES = 3 };
enum { FRESH_FIRST = 100, FRESH_NAMES = 1 << 30 };

int plan_patient_name(struct dice *dice) {
    return patient_names.first + dice_below(dice, patient_names.exclusive + patient_names.read_write + 1);
}

static void choose_lock(struct plan *plan, struct dice *dice, const struct group *group) {
    int choice = dice_below(dice, group->exclusive + group->read_write + 1);
    plan->names[plan->name_count++] = group->first + choice;
    if (choice == group->exclusive + group->read_write) {
        plan->mode = MODE_SEMAPHORE;
        plan->limit = group->places;
    } else if (choice >= group->exclusive) {
        plan->mode = dice_one_in(dice, 3) ? MODE_EXCLUSIVE : MODE_SHARED;
        plan->downgrades = plan->mode == MODE_EXCLUSIVE && dice_one_in(dice, 2);
    } else if (dice_one_in(dice, 6)) {
        int step = dice_one_in(dice, 2) ? 1 : group->exclusive - 1;
        for (int i = 1; i < PLAN_NAMES_MAX && i < group->exclusive; i++)
            plan->names[plan->name_count++] = group->first + (choice + i * step) % group->exclusive;
    } else if (dice_one_in(dice, 40)) {
        plan->keep = (5 + dice_below(dice, 30)) * MSEC;
    }
}

/* The keep outlasts a roll call, and others keep trying the name, so one that is dropped shows at once. */
static struct plan draw_long_keep(struct dice *dice) {
    int choice = dice_below(dice, KEPT_NAMES);
    struct plan plan = {.names = {KEPT_FIRST + choice}, .name_count = 1};
    if (choice == KEPT_NAMES - 1) {
        plan.mode = MODE_SEMAPHORE;
        plan.limit = KEPT_PLACES;
    }
    plan.keep = LEASE / 2 + dice_below(dice, 5 * LEASE / MSEC) * MSEC;
    plan.hold = dice_below(dice, 10 * MSEC);
    plan.closes = dice_one_in(dice, 8);
    return plan;
}

struct plan plan_draw(struct dice *dice, bool patient) {
    if (!patient && dice_one_in(dice, 10))
        return draw_long_keep(dice);
    struct plan plan = {0};
    if (!patient && dice_one_in(dice, 5))
        plan.names[plan.name_count++] = FRESH_FIRST + dice_below(dice, FRESH_NAMES);
    else
        choose_lock(&plan, dice, patient ? &patient_names : &quick_names);
    plan.wait = dice_one_in(dice, 4) ? 0 : (1 + dice_below(dice, patient ? 1500 : 150)) * MSEC;
    plan.abandons_wait = dice_one_in(dice, 100);
    plan.closes = dice_one_in(dice, patient ? 8 : 100);
    plan.stubborn = !dice_one_in(dice, 4);
    if (dice_one_in(dice, 10))
        plan.lease = (20 + dice_below(dice, 1500)) * MSEC;
    if (patient)
        plan.hold = dice_below(dice, dice_one_in(dice, 2) ? LEASE / 5 : 2 * LEASE);
    else if (dice_one_in(dice, 3))
        plan.hold = dice_below(dice, dice_one_in(dice, 50) ? 30 * MSEC : MSEC);
    else
        plan.repeats = dice_below(dice, 8);
    return plan;
}
