/* Decides whether to poll for a moment before going to sleep. Waking an idle core can take several times as
 * long as serving a request, above all in a virtual machine.
 *
 * A spin that finds nothing is wasted, so each one makes the next few waits sleep at once. There is no
 * spinning at all on one core, or under a CPU quota. */
#ifndef LOCKD_UTIL_SPIN_H
#define LOCKD_UTIL_SPIN_H

#include <stdbool.h>

/* It starts zeroed. */
struct spin {
    unsigned waits;            /* in all */
    unsigned to_skip, skipped; /* how many waits sleep at once between two that spin */
    bool allowed;
};

/* Call it once for each wait. If it is true, spin, and then call spin_end(). */
bool spin_begin(struct spin *spin);
void spin_end(struct spin *spin, bool found);

#endif
