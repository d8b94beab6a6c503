/* Keeps the loop awake for a moment while work comes thick and fast. */
#include "daemon/busy_poll.h"

#include "daemon/base/clock.h"

#include <sched.h>

/* In microseconds: work that is less than BRISK apart earns a watch of SPAN. */
enum { BRISK = 150, SPAN = 80 };
/* A yield this long went to another program's time slice: there is no idle core to keep awake. */
enum { CROWDED = 500 };
#define BAR (100 * MSEC)

bool busy_poll_continue(struct busy_poll *busy_poll, uint64_t work, usec now) {
    if (work != busy_poll->work) {
        busy_poll->until =
            now - busy_poll->worked_at < BRISK && now >= busy_poll->barred_until ? now + SPAN : 0;
        busy_poll->work = work;
        busy_poll->worked_at = now;
    }
    if (now >= busy_poll->until)
        return false;
    sched_yield();
    if (clock_now() - now > CROWDED)
        busy_poll->barred_until = now + BAR;
    return true;
}
