/* Remembers, in a fixed amount of memory, which names move between hosts. A recall costs more than
 * lingering saves, so their leases are strict for a time that doubles with each recall. */
#include "daemon/core/model.h"

#define SPAN_MIN (50 * MSEC)
#define SPAN_MAX (3200 * MSEC)

void heat_raise(struct core *core, const struct lock *lock, usec now) {
    struct heat *heat = &core->heat[lock->node.hash % HEAT_SLOTS];
    uint32_t hash = (uint32_t)(lock->node.hash >> 32);
    if (heat->hash != hash || now > heat->until + SPAN_MAX / 4)
        *heat = (struct heat){.hash = hash, .span = SPAN_MIN};
    else if (now >= heat->until)
        heat->span = (uint32_t)MIN(2 * (usec)heat->span, SPAN_MAX);
    heat->until = now + heat->span;
}

bool heat_is_high(const struct core *core, const struct lock *lock, usec now) {
    const struct heat *heat = &core->heat[lock->node.hash % HEAT_SLOTS];
    return heat->hash == lock->node.hash >> 32 && now < heat->until;
}
