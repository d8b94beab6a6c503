/* What a client does next: which names it asks for, how, and for how long it holds them. */
#ifndef LOCKD_TORTURE_PLAN_H
#define LOCKD_TORTURE_PLAN_H

#include "tests/torture/world.h"

enum { PLAN_NAMES_MAX = 3 };

struct plan {
    int names[PLAN_NAMES_MAX], name_count; /* lock number 7 is called "n7" */
    enum mode mode;
    int limit;
    usec wait, lease, keep, hold;
    bool downgrades, abandons_wait, closes; /* instead of UNLOCK */
    bool stubborn;                          /* in trouble, holds on up to its deadline */
    int repeats;                            /* further takes at once, which meet a lingering lease */
};

/* Patient clients hold on for longer than a lease, so that faults find holders. */
struct plan plan_draw(struct dice *dice, bool patient);
/* One of the names that patient clients hold. */
int plan_patient_name(struct dice *dice);

#endif
