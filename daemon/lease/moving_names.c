/* Remembers which names move between hosts. */
#include "daemon/lease/moving_names.h"

#include <sys/param.h>

#define SPAN_MIN (50 * MSEC)
#define SPAN_MAX (3200 * MSEC)

void moving_names_add(struct moving_names *names, uint64_t hash, usec now) {
    struct moving_name *slot = &names->slots[hash % MOVING_NAMES_MAX];
    if (slot->hash != hash >> 32 || now > slot->until + SPAN_MAX / 4)
        *slot = (struct moving_name){.hash = (uint32_t)(hash >> 32), .span = SPAN_MIN};
    else if (now >= slot->until)
        slot->span = (uint32_t)MIN(2 * (usec)slot->span, SPAN_MAX);
    slot->until = now + slot->span;
}

bool moving_names_has(const struct moving_names *names, uint64_t hash, usec now) {
    const struct moving_name *slot = &names->slots[hash % MOVING_NAMES_MAX];
    return slot->hash == hash >> 32 && now < slot->until;
}
