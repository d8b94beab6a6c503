/* Keeps the loop awake for a moment while work comes thick and fast. */
#include "daemon/vigil.h"

#include "daemon/base/clock.h"

#include <sched.h>

/* In microseconds: work that is less than BRISK apart earns a watch of SPAN. */
enum { BRISK = 150, SPAN = 80 };
/* A yield this long went to another program's time slice: there is no idle core to keep awake. */
enum { CROWDED = 500 };
#define BAR (100 * MSEC)

bool vigil_keep(struct vigil *vigil, uint64_t work, usec now) {
    if (work != vigil->work) {
        vigil->until = now - vigil->worked_at < BRISK && now >= vigil->barred_until ? now + SPAN : 0;
        vigil->work = work;
        vigil->worked_at = now;
    }
    if (now >= vigil->until)
        return false;
    sched_yield();
    if (clock_now() - now > CROWDED)
        vigil->barred_until = now + BAR;
    return true;
}
