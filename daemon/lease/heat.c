/* Remembers which names move between hosts. */
#include "daemon/lease/heat.h"

#include <sys/param.h>

#define SPAN_MIN (50 * MSEC)
#define SPAN_MAX (3200 * MSEC)

void heat_raise(struct heat *heat, uint64_t hash, usec now) {
    struct heat_slot *slot = &heat->slots[hash % HEAT_SLOTS];
    if (slot->hash != hash >> 32 || now > slot->until + SPAN_MAX / 4)
        *slot = (struct heat_slot){.hash = (uint32_t)(hash >> 32), .span = SPAN_MIN};
    else if (now >= slot->until)
        slot->span = (uint32_t)MIN(2 * (usec)slot->span, SPAN_MAX);
    slot->until = now + slot->span;
}

bool heat_is_high(const struct heat *heat, uint64_t hash, usec now) {
    const struct heat_slot *slot = &heat->slots[hash % HEAT_SLOTS];
    return slot->hash == hash >> 32 && now < slot->until;
}
