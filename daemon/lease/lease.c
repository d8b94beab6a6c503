/* How each event changes a lease. */
#include "daemon/lease/lease.h"

#include "daemon/lease/lease_rules.h"

#include <assert.h>
#include <sys/param.h>

struct lease lease_new(enum lease_policy policy) {
    return (struct lease){
        .until = NEVER, .describe_at = NEVER, .rival_since = NEVER, .recheck_at = NEVER, .policy = policy};
}

static void mark_stale(struct lease *lease) {
    lease->sync = lease_is_sent(lease) ? SYNC_SENT_STALE : SYNC_STALE;
}

static void clear_hold(struct lease *lease) {
    lease->hold = HOLD_NONE;
    lease->places = 0;
    lease->id = 0;
    lease->until = lease->rival_since = NEVER;
}

static struct lease_outcome lose(struct lease *lease, enum loss reason) {
    clear_hold(lease);
    mark_stale(lease);
    return (struct lease_outcome){.lost = true, .reason = reason};
}

static struct lease_outcome on_time(struct lease *lease, const struct lease_context *context) {
    if (lease->until <= context->now)
        return lose(lease, LOSS_EXPIRED);
    return (struct lease_outcome){.failing = lease_warn_at(lease, context->session) <= context->now};
}

/* Asks for a new TTL unless it suits this hold. A dead host's places should be free when their holders'
 * fixed leases end, and not before. */
static void on_hold_began(struct lease *lease, const struct lease_context *context, usec span) {
    usec ttl = lease_ttl_for(lease, context->session, span);
    usec excess = lease->until == NEVER || !ttl ? 0 : lease->until - context->now - span;
    bool fits = lease->until == NEVER ? !ttl : ttl && excess > TTL_SLACK / 2 && excess < 2 * (ttl - span);
    if (!fits && !(lease->policy == POLICY_REDISSON && !lease->final_ttl && span > ttl / 2))
        mark_stale(lease);
}

static void on_hold_ended(struct lease *lease, const struct lease_context *context, usec linger) {
    lease->linger_until = linger ? context->now + linger : 0;
    if (lease->policy == POLICY_REDISSON)
        lease->local_first_until = 0;
}

static enum description description_for(const struct lease *lease, const struct lease_context *context) {
    usec due = lease_describe_at(lease, context);
    if (due == NEVER)
        return DESCRIBE_NOTHING;
    if (due <= context->now)
        return DESCRIBE_FULLY;
    /* A contended lease is often gone before its description is due, so that goes out early. */
    bool contended = lease->hold == HOLD_STRICT || lease->want != WANT_NONE || lease->rival_since != NEVER;
    return !contended ? DESCRIBE_NOTHING : context->demand.few_clients ? DESCRIBE_FULLY : DESCRIBE_BRIEFLY;
}

static enum op_kind kind_of(const struct op *op) {
    if (!op->want.count)
        return op->hold.count ? OP_UPDATE : OP_DROP;
    return op->hold.lease_id || op->want.next_kind ? OP_SYNC : OP_TAKE;
}

/* Redis may act on the operation at any moment from now on, so what it gives up counts as gone already. */
static void on_send(struct lease *lease, const struct lease_context *context,
                    const struct lease_event *event) {
    assert(!lease_is_sent(lease));
    struct op *op = event->op;
    usec now = context->now;
    /* Between two holders here, Redisson's clients must get their chance. */
    if (lease->policy == POLICY_REDISSON && lease->places)
        op->want.count = 0;
    bool strict = lease_should_be_strict(lease, context);
    /* A place that no waiter here may have goes back, and Redis decides whose turn it is. */
    bool lingers = now < lease_release_at(lease, context) && !context->demand.has_waiters;
    uint32_t places = lingers ? lease->places : context->demand.used;
    usec ttl = lease_ttl_for(lease, context->session, event->span);

    op->redisson = lease->policy == POLICY_REDISSON;
    op->hold = (union wire_hold){{(int64_t)lease->id, lease->mode, lease->limit, places, strict, ttl}};
    op->want.recall_timed_out = lease->recalled_ms * MSEC >= RECALL_TIMEOUT && lease->recheck_at <= now;
    if (lease->overdue)
        op->want.proof_age = session_prove(context->session, lease->overdue, &op->want.proof_stamp, now);
    op->description = description_for(lease, context);
    op->kind = kind_of(op);

    lease->places = places;
    if (!places)
        clear_hold(lease);
    else if (strict)
        lease->hold = HOLD_STRICT;
    if (places && ttl)
        lease->until = MIN(lease->until, now + ttl - ttl_margin(ttl));
    if (op->description == DESCRIBE_FULLY)
        lease->describe_at = NEVER;
    lease->batch = event->batch->header.number;
    lease->sync = SYNC_SENT;
    lease->backing_off = false;
}

static void on_failure(struct lease *lease, const struct op *op) {
    assert(lease_is_sent(lease));
    lease->sync = SYNC_STALE;
    if (op->description == DESCRIBE_FULLY)
        lease->describe_at = 0;
}

/* Turns a reading of the bucket's clock into a time on this host's. */
static usec rival_since(const struct lease_context *context, int64_t rival) {
    int64_t clock = bucket_clock_estimate(&context->session->clock, context->now);
    return rival ? context->now - MAX(clock - rival, 0) : NEVER;
}

/* `terms` has the places that are new. */
static void add_places(struct lease *lease, const struct lease_context *context,
                       const union wire_hold *terms) {
    if (!lease->places) {
        lease->id = (uint64_t)terms->lease_id;
        lease->mode = (enum mode)terms->mode;
        lease->limit = (uint32_t)terms->limit;
        lease->hold = terms->strict ? HOLD_STRICT : HOLD_LAZY;
    }
    lease->places = lease->mode == MODE_SHARED ? 1 : lease->places + (uint32_t)terms->count;
    lease->local_first_until = context->now + LOCAL_FIRST;
    lease->linger_until = 0;
    /* Redis has chosen this host's first waiter, so no rival counts as earlier. */
    if (lease->sync == SYNC_CURRENT && context->demand.wants_since != NEVER)
        lease->rival_since = MAX(lease->rival_since, context->demand.wants_since);
}

/* A TRY elsewhere asks whether the lease is in use. The next operation releases it, or says that it is. */
static void answer_recall(struct lease *lease) {
    if (lease->hold == HOLD_LAZY)
        lease->hold = HOLD_STRICT;
    mark_stale(lease);
}

/* While DNS may still lead other hosts to the replaced server, that one can end the old TTL. So during a roll
 * call, a TTL that ends in that time is not taken to be renewed. */
static bool may_lengthen(const struct lease *lease, const struct session *session) {
    return !session->behind_dns || !session_in_grace(session) ||
           lease->until - session->since > session->timing->stale_dns;
}

static void take_verdict(struct lease *lease, const struct lease_context *context,
                         const struct lease_event *event) {
    static const enum want_state states[] = {
        [VERDICT_NONE] = WANT_UNJUDGED,       [VERDICT_BLOCKED] = WANT_BLOCKED,
        [VERDICT_RECALLING] = WANT_RECALLING, [VERDICT_PAUSED] = WANT_PAUSED,
        [VERDICT_CONFLICT] = WANT_NONE,
    };
    const union wire_result *result = &event->op->result;
    bool was_recalling = lease->want == WANT_RECALLING, was_due = lease->recheck_at <= event->batch->sent;
    lease->want = result->queued || result->verdict == VERDICT_PAUSED ? states[result->verdict] : WANT_NONE;
    lease->overdue = result->overdue;
    usec recheck_at = result->recheck && lease->want ? context->now + result->recheck : NEVER;
    if (lease->want != WANT_RECALLING || !was_recalling)
        lease->recalled_ms = 0;
    else if (was_due)
        lease->recalled_ms = MIN(lease->recalled_ms + result->recheck / MSEC, RECALL_TIMEOUT / MSEC);
    else
        recheck_at = MIN(recheck_at, lease->recheck_at);
    lease->recheck_at = recheck_at;
}

static struct lease_outcome on_result(struct lease *lease, const struct lease_context *context,
                                      const struct lease_event *event) {
    const struct op *op = event->op;
    const union wire_result *result = &op->result;
    assert(lease_is_sent(lease));
    struct lease_outcome outcome = {.write_back_delta = -lease->needs_write_back};
    lease->needs_write_back = false;
    /* An answer that comes after the lease has run out here revives nothing. */
    if (result->verdict == VERDICT_FAILED || (op->hold.count && lease->id != (uint64_t)op->hold.lease_id)) {
        on_failure(lease, op);
        lease->backing_off = result->verdict == VERDICT_FAILED;
        lease->recheck_at = context->now + context->session->timing->retry;
        return outcome;
    }
    lease->sync = lease->sync == SYNC_SENT ? SYNC_CURRENT : SYNC_STALE;
    if (result->taken && lease->places) {
        lose(lease, LOSS_TAKEN);
        outcome.lost = true;
        outcome.reason = LOSS_TAKEN;
    }
    if (lease->places || result->granted) {
        usec ttl = op->hold.ttl, until = ttl ? event->batch->sent + ttl - ttl_margin(ttl) : NEVER;
        if (may_lengthen(lease, context->session)) {
            lease->until = until;
            lease->final_ttl = ttl && ttl < context->session->timing->lease;
        }
        lease->rival_since = rival_since(context, result->rival);
    }
    if (result->granted)
        add_places(lease, context,
                   &(union wire_hold){{result->lease_id, op->want.mode, op->want.limit, result->granted,
                                       op->hold.strict, 0}});
    take_verdict(lease, context, event);
    /* The pause has ended since this answer was made, so nothing else would make the lease ask again. */
    if (lease->want == WANT_PAUSED && session_can_grant(context->session, context->now))
        mark_stale(lease);
    if (result->urgent && lease->places)
        answer_recall(lease);
    outcome.granted = result->granted > 0;
    return outcome;
}

static struct lease_outcome on_grant_hint(struct lease *lease, const struct lease_context *context,
                                          const union wire_hint *hint) {
    bool fits = !lease->places || lease->id == (uint64_t)hint->lease_id;
    if (lease->want == WANT_NONE || lease->policy == POLICY_REDISSON || !fits) {
        mark_stale(lease);
        return (struct lease_outcome){0};
    }
    lease->rival_since = rival_since(context, hint->rival);
    add_places(lease, context,
               &(union wire_hold){{hint->lease_id, hint->mode, hint->limit, hint->count, false, 0}});
    lease->want = hint->queued ? WANT_UNJUDGED : WANT_NONE;
    lease->recheck_at = NEVER;
    if (hint->urgent)
        answer_recall(lease);
    return (struct lease_outcome){.granted = true};
}

static struct lease_outcome on_hint(struct lease *lease, const struct lease_context *context,
                                    const union wire_hint *hint) {
    struct lease_outcome outcome = {.recalled_idle =
                                        hint->kind == HINT_RECALL && context->demand.used < lease->places};
    if (hint->kind == HINT_BREAK)
        return lease->places && lease->id == (uint64_t)hint->lease_id && !hint->count
                   ? lose(lease, LOSS_BROKEN)
                   : outcome;
    /* An operation that Redis ran after the hint brings the same news or later. */
    if (hint->batch < lease->batch)
        return outcome;
    if (lease_is_sent(lease)) {
        mark_stale(lease);
    } else if (hint->kind == HINT_GRANT) {
        return on_grant_hint(lease, context, hint);
    } else if (hint->kind == HINT_WAKE) {
        if (lease->want != WANT_NONE)
            lease->recheck_at = MIN(lease->recheck_at, context->now + hint->recheck);
    } else if (hint->kind == HINT_RECALL && lease->places) {
        lease->rival_since = MIN(lease->rival_since, rival_since(context, hint->rival));
        if (hint->urgent)
            answer_recall(lease);
    }
    return outcome;
}

static void on_restored(struct lease *lease, const struct lease_context *context,
                        const struct lease_event *event) {
    mark_stale(lease);
    if (!event->hold->count)
        return;
    lease->until = lease->places ? MAX(lease->until, event->span) : event->span;
    add_places(lease, context, event->hold);
    lease->hold = HOLD_STRICT;
    lease->local_first_until = 0;
}

static struct lease_outcome on_joined(struct lease *lease) {
    if (lease_is_absent(lease))
        return (struct lease_outcome){0};
    struct lease_outcome outcome = {.write_back_delta = !lease->needs_write_back};
    lease->needs_write_back = true;
    lease->describe_at = 0;
    lease->overdue = 0;
    mark_stale(lease);
    return outcome;
}

/* The next session starts with nothing. An operation that is under way will count as failed. */
static struct lease_outcome on_expired(struct lease *lease) {
    struct lease_outcome outcome = {.lost = lease->places > 0, .write_back_delta = -lease->needs_write_back};
    bool sent = lease_is_sent(lease);
    *lease = lease_new(lease->policy);
    lease->describe_at = 0;
    lease->sync = sent ? SYNC_SENT : SYNC_CURRENT;
    return outcome;
}

static struct lease_outcome dispatch(struct lease *lease, const struct lease_event *event,
                                     const struct lease_context *context) {
    switch (event->kind) {
    case LEASE_TIME:
        return on_time(lease, context);
    case LEASE_WANT_CHANGED:
    case LEASE_WAKE:
        if (lease->want != WANT_NONE || lease_is_sent(lease))
            mark_stale(lease);
        break;
    case LEASE_KEEPS_CHANGED:
        if (lease->places)
            mark_stale(lease);
        break;
    case LEASE_CLIENTS_CHANGED:
        lease->describe_at = MIN(lease->describe_at, context->now + event->span);
        break;
    case LEASE_HOLD_BEGAN:
        on_hold_began(lease, context, event->span);
        break;
    case LEASE_HOLD_ENDED:
        on_hold_ended(lease, context, event->span);
        break;
    case LEASE_DOWNGRADED:
        lease->mode = MODE_SHARED;
        lease->describe_at = 0;
        mark_stale(lease);
        break;
    case LEASE_SEND:
        on_send(lease, context, event);
        break;
    case LEASE_ANSWER:
        return on_result(lease, context, event);
    case LEASE_FAILURE:
        on_failure(lease, event->op);
        break;
    case LEASE_HINT:
        return on_hint(lease, context, event->hint);
    case LEASE_RESTORED:
        on_restored(lease, context, event);
        break;
    case LEASE_SESSION_JOINED:
        return on_joined(lease);
    case LEASE_SESSION_EXPIRED:
        return on_expired(lease);
    }
    return (struct lease_outcome){0};
}

struct lease_outcome lease_step(struct lease *lease, const struct lease_event *event,
                                const struct lease_context *context) {
    struct lease_outcome outcome = dispatch(lease, event, context);
    assert(!lease_fault(lease));
    return outcome;
}
