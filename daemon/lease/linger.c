/* Decides whether idle leases linger. */
#include "daemon/lease/linger.h"

#include "daemon/lease/timing.h"

#include <sys/param.h>

#define PAUSE_MIN (400 * MSEC)
#define PAUSE_MAX (3200 * MSEC)
enum { EXCESS_MAX = 8 };

void linger_note_recalled(struct linger *linger, usec now) {
    if (++linger->excess < EXCESS_MAX)
        return;
    linger->excess = 0;
    if (!linger->pause || now > linger->paused_until + 2 * PAUSE_MIN)
        linger->pause = PAUSE_MIN;
    else if (now >= linger->paused_until)
        linger->pause = MIN(2 * linger->pause, PAUSE_MAX);
    linger->paused_until = now + linger->pause;
}

void linger_note_reused(struct linger *linger) {
    linger->excess -= linger->excess > 0;
}

usec linger_span(const struct linger *linger, bool tight_loop, usec now) {
    return now < linger->paused_until && !tight_loop ? 0 : LINGER;
}
