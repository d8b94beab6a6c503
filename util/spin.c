/* Decides whether to poll for a moment before going to sleep. */
#include "util/spin.h"

#include "util/cpu_limit.h"

enum {
    SKIP_MAX = 1023,
    /* The limits are read only when there is enough work to pay for that, and again since they can be
       changed. */
    FIRST_CHECK = 256,
    CHECK_PERIOD = 1 << 16,
};

bool spin_begin(struct spin *spin) {
    if (++spin->waits % CHECK_PERIOD == FIRST_CHECK)
        spin->allowed = !cpu_is_limited("");
    return spin->allowed && spin->skipped++ >= spin->to_skip;
}

/* It goes on spinning only if well over two spins in three find something. */
void spin_end(struct spin *spin, bool found) {
    spin->skipped = 0;
    spin->to_skip = found ? spin->to_skip / 2 : (4 * spin->to_skip + 3) & SKIP_MAX;
}
