/* Decides whether an idle lease lingers. */
#include "daemon/lease/linger.h"

#include "daemon/lease/timing.h"

#include <sys/param.h>

#define NAME_SPAN_MIN (50 * MSEC)
#define ALL_SPAN_MIN (400 * MSEC)
#define SPAN_MAX (3200 * MSEC)
enum { EXCESS_MAX = 8 };

static void pause_renew(struct linger_pause *pause, uint32_t hash, usec span_min, usec now) {
    if (pause->hash != hash || now > pause->until + SPAN_MAX / 4)
        *pause = (struct linger_pause){.hash = hash, .span = (uint32_t)span_min};
    else if (now >= pause->until)
        pause->span = (uint32_t)MIN(2 * (usec)pause->span, SPAN_MAX);
    pause->until = now + pause->span;
}

void linger_note_moved(struct linger *linger, uint64_t hash, bool recalled, usec now) {
    pause_renew(&linger->names[hash % LINGER_NAMES_MAX], (uint32_t)(hash >> 32), NAME_SPAN_MIN, now);
    if (recalled && ++linger->excess == EXCESS_MAX) {
        linger->excess = 0;
        pause_renew(&linger->all, 1, ALL_SPAN_MIN, now);
    }
}

void linger_note_reused(struct linger *linger) {
    linger->excess -= linger->excess > 0;
}

usec linger_span(const struct linger *linger, uint64_t hash, bool tight_loop, usec now) {
    const struct linger_pause *name = &linger->names[hash % LINGER_NAMES_MAX];
    bool paused = (name->hash == hash >> 32 && now < name->until) || (now < linger->all.until && !tight_loop);
    return paused ? 0 : LINGER;
}
