/* Questions about a lease: what it allows, and when it needs Redis. Nothing here changes it. */
#include "daemon/lease/lease_rules.h"

#include <sys/param.h>

bool lease_is_sent(const struct lease *lease) {
    return lease->sync == SYNC_SENT || lease->sync == SYNC_SENT_STALE;
}

bool lease_is_absent(const struct lease *lease) {
    return lease->hold == HOLD_NONE && lease->want == WANT_NONE && lease->sync == SYNC_CURRENT;
}

const char *lease_fault(const struct lease *lease) {
    if ((lease->hold == HOLD_NONE) != !lease->places || !lease->places != !lease->id)
        return "a lease has places and an id exactly while it is held";
    if (lease->places > MAX(lease->limit, 1) || (lease->mode == MODE_SEMAPHORE) != (lease->limit > 0))
        return "only a semaphore has a limit, and no more places than that";
    if (!lease->places && (lease->until != NEVER || lease->rival_since != NEVER))
        return "only a lease that is held has a TTL or a rival";
    if (lease->policy == POLICY_REDISSON && lease->places &&
        (lease->hold == HOLD_LAZY || lease->until == NEVER))
        return "a lease on a Redisson name is strict, and has a TTL";
    if ((lease->needs_write_back || lease->backing_off) && lease->sync == SYNC_CURRENT)
        return "a lease that Redis may lack is not current";
    return NULL;
}

usec lease_valid_until(const struct lease *lease, const struct session *session) {
    return MIN(lease->until, session->valid_until);
}

usec lease_ttl_for(const struct lease *lease, const struct session *session, usec span) {
    usec longest = session->timing->lease, ttl = MIN(span, longest) + TTL_SLACK + 2 * session->round_trip;
    ttl += 2 * ttl_margin(ttl);
    if (ttl < longest)
        return ttl - ttl % MSEC;
    /* After the setting was shortened, a renewal must not cut short what holders were promised. */
    return lease->policy == POLICY_REDISSON ? session->lease : 0;
}

static bool is_renewed(const struct lease *lease) {
    return lease->policy == POLICY_REDISSON && lease->places && !lease->final_ttl;
}

usec lease_warn_at(const struct lease *lease, const struct session *session) {
    return is_renewed(lease) ? lease->until - session->timing->notice : NEVER;
}

bool lease_covers(const struct lease *lease, const struct session *session, usec span, usec now) {
    if (lease->policy == POLICY_REDISSON)
        span = MIN(span, session->timing->lease / 2);
    return lease->until == NEVER || lease->until - now >= span;
}

bool lease_can_serve(const struct lease *lease, const struct lease_context *context, enum mode mode,
                     uint32_t limit, usec since, usec span) {
    const struct session *session = context->session;
    usec now = context->now;
    bool has_room = mode == MODE_SHARED ? lease->places > 0 : lease->places > context->demand.used;
    if (!has_room || mode != lease->mode || limit != lease->limit || !session_can_grant(session, now) ||
        !lease_covers(lease, session, span, now))
        return false;
    /* A fresh answer bounds the harm of a hint that is late, such as one about `break --now`. */
    bool local_first = now < lease->local_first_until;
    if (!local_first && (lease->policy == POLICY_REDISSON || now - session->confirmed_at >= ANSWER_AGE_MAX))
        return false;
    return since <= lease->rival_since || (local_first && mode != MODE_SHARED);
}

/* Rounds up to the next TICK. */
static usec on_tick(usec at) {
    return at == NEVER ? NEVER : at - at % TICK + TICK;
}

static usec strict_at(const struct lease *lease, const struct lease_context *context) {
    if (lease->hold == HOLD_STRICT || lease->policy == POLICY_REDISSON || context->demand.stopping ||
        context->session->round_trip > FAR_ROUND_TRIP)
        return 0;
    return context->demand.used_since == NEVER ? NEVER : context->demand.used_since + STRICT_AFTER;
}

bool lease_should_be_strict(const struct lease *lease, const struct lease_context *context) {
    return strict_at(lease, context) <= context->now;
}

usec lease_release_at(const struct lease *lease, const struct lease_context *context) {
    bool at_once = lease->rival_since != NEVER || lease_should_be_strict(lease, context);
    return at_once || !lease->linger_until ? 0 : on_tick(lease->linger_until);
}

usec lease_describe_at(const struct lease *lease, const struct lease_context *context) {
    if (lease->describe_at == NEVER || (!context->demand.used && !context->demand.has_waiters))
        return NEVER;
    return context->demand.stopping ? 0 : lease->describe_at;
}

/* True if `at` has come. If not, `next` is lowered to it. */
static bool due(usec at, usec now, usec *next) {
    if (at <= now)
        return true;
    *next = MIN(*next, at);
    return false;
}

/* Early enough to ride out the same outage as a session. */
static usec renew_at(const struct lease *lease, const struct session *session) {
    return is_renewed(lease) ? on_tick(lease->until - session->timing->lease * 7 / 8) : NEVER;
}

/* True if a client, here or on another host, waits for the next operation. */
static bool is_awaited(const struct lease *lease, const struct lease_context *context, usec *next) {
    const struct demand *demand = &context->demand;
    bool stale = lease->sync == SYNC_STALE, idle = lease->places > demand->used;
    if (demand->awaited)
        return true;
    if (demand->wants_since != NEVER)
        return stale || idle || lease->want == WANT_NONE || lease->want == WANT_UNJUDGED ||
               due(lease->recheck_at, context->now, next);
    if (lease->want != WANT_NONE)
        return true;
    return (idle && !lease_release_at(lease, context)) || (stale && lease->hold != HOLD_LAZY);
}

static bool has_background_work(const struct lease *lease, const struct lease_context *context, usec *next) {
    const struct demand *demand = &context->demand;
    usec now = context->now;
    if (lease->sync == SYNC_STALE)
        return true;
    if (due(on_tick(lease_describe_at(lease, context)), now, next))
        return true;
    if (lease->places > demand->used && due(lease_release_at(lease, context), now, next))
        return true;
    return lease->hold == HOLD_LAZY && due(on_tick(strict_at(lease, context)), now, next);
}

enum urgency lease_urgency(const struct lease *lease, const struct lease_context *context, usec *next) {
    usec now = context->now;
    due(lease->until, now, next);
    due(lease_warn_at(lease, context->session), now, next);
    if (lease_is_sent(lease) || (lease->backing_off && !due(lease->recheck_at, now, next)))
        return URGENCY_NONE;
    if (lease->needs_write_back || due(renew_at(lease, context->session), now, next))
        return URGENCY_RENEW;
    if (is_awaited(lease, context, next))
        return URGENCY_AWAITED;
    return has_background_work(lease, context, next) ? URGENCY_BACKGROUND : URGENCY_NONE;
}
