/* Keeps a lease that moves to a new primary from being granted again by the old one.
 *
 * Its key runs out on the old primary, which may still answer a host that has not heard of the failover. So
 * a grant counts only within a short span of a majority's word, and a lease goes on at a new primary only if
 * it had more than that span left when that one took over. The watchdog gives up earlier than that anyway. */
#include "daemon/core/model.h"

static usec span(const struct core *core) {
    return MIN(core->config.lease / 6, 2 * SEC);
}

bool failover_is_far(const struct core *core, const struct batch_result *result, usec at) {
    return result->trusted_at >= at - span(core);
}

const char *failover_doubt(const struct core *core, const struct batch_result *result, const struct op *op,
                           usec now) {
    if (op->result.granted && !failover_is_far(core, result, now))
        return UNVOUCHED_MESSAGE;
    if (!result->grace || result->trusted_at == NEVER || !op->hold.count || op->result.fate != HOLD_KEPT)
        return NULL;
    usec taken_over_by = now - MAX((usec)result->clock - (usec)result->marker.epoch, 0);
    return op->lock->valid_until - taken_over_by < span(core)
               ? "Redis may have failed over just before the lease's end, so it cannot be made longer"
               : NULL;
}
