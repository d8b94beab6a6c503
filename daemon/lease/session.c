/* How batches, answers and time change a session. */
#include "daemon/lease/session.h"

#include "daemon/base/memory.h"
#include "proto/duration.h"

#include <assert.h>
#include <sys/param.h>

/* The pause between batches while Redis has more to do, and the least while a check of the server is due. */
#define BUSY_PAUSE (2 * MSEC)
#define VERIFY_WAIT (25 * MSEC)

/* The last generation stands for a daemon of storage format 1; see old_format.lua. */
static void generation_set(struct session *session, unsigned generation) {
    session->generation = (uint16_t)(generation % UINT16_MAX);
    snprintf(session->id + MEMBER_LENGTH, sizeof session->id - MEMBER_LENGTH, "%04x", session->generation);
}

void session_init(struct session *session, const struct timing *timing, const char *member) {
    assert(strlen(member) == MEMBER_LENGTH);
    *session =
        (struct session){.timing = timing, .lease = timing->lease, .warn_at = NEVER, .clock_unsure = true};
    memcpy(session->id, member, MEMBER_LENGTH);
    generation_set(session, 0);
}

void session_destroy(struct session *session) {
    free(session->roster);
    free(session->missing);
}

void session_restore(struct session *session, struct session_known known) {
    if (session->known.epoch)
        return;
    session->known = known;
    session->clock.reading = MAX(known.clock, known.token);
}

void session_resume(struct session *session, const struct saved_session *saved) {
    generation_set(session, saved->generation + !saved->valid_until);
    session->known = saved->known;
    session->last_batch = saved->last_batch;
    session->roster_version = saved->roster_version;
    session->clock.reading = saved->clock;
    session->clock.read_at = saved->clock_at;
    session->clock_unsure = !saved->clock_at || !saved->fresh_until;
    session->fresh_until = saved->fresh_until;
    session->fresh = saved->fresh;
    if (!saved->valid_until)
        return;
    session->answered = saved->answered;
    session->returned = saved->last_batch ? (int64_t)TOKEN_MAX : 0;
    session->lease = saved->lease;
    session->valid_until = saved->valid_until;
    session->warn_at = saved->warn_at;
}

void session_resume_roster(struct session *session, const char *roster) {
    free(session->roster);
    session->roster = must(strdup(roster));
}

/* A roll call that nobody can cut short lasts a lease, in which the clock moves on from the saved reading. So
 * tokens rise across it only if they stay well within a lease of that reading. */
bool session_must_save(const struct session *session, const struct session_known *saved, bool granting) {
    return session->known.epoch != saved->epoch || session->known.longest != saved->longest ||
           (granting && session->known.token - saved->token > session->timing->lease / 2);
}

void session_set_behind_dns(struct session *session, bool behind_dns) {
    session->behind_dns = behind_dns;
}

bool session_in_grace(const struct session *session) {
    return session->state == SESSION_RECLAIMING || session->state == SESSION_REPORTED;
}

bool session_in_first_use(const struct session *session) {
    return session_in_grace(session) && session->status.cause == GRACE_FIRST_USE;
}

bool session_can_grant(const struct session *session, usec now) {
    return session->state == SESSION_ADMITTED && !session->status.full &&
           session->valid_until - now > session->timing->lease / 2;
}

static usec dns_allowance(const struct session *session) {
    return session->behind_dns ? session->timing->stale_dns : 0;
}

static usec pause_ends_at(const struct session *session) {
    return session->since + session->status.longest + dns_allowance(session);
}

usec session_pause_left(const struct session *session, usec now) {
    bool paused = session_in_grace(session) || session->state == SESSION_UNVOUCHED;
    return paused ? MAX(pause_ends_at(session) - now, MSEC) : 0;
}

/* Time counts only while the server is known to be the primary. So nothing ever expires on one that has been
 * deposed, where hosts that have moved on to its successor fall silent. */
static usec trusted_time_since(const struct session *session, usec since, usec now) {
    return MAX(MIN(session->trusted_at, now) - since, 0);
}

usec session_prove(const struct session *session, int64_t stamp, int64_t *covers, usec now) {
    const struct clock_sample *sample = bucket_clock_after(&session->clock, stamp);
    *covers = sample ? sample->reading : stamp;
    return sample ? trusted_time_since(session, sample->seen_at, now) : 0;
}

/* When this host could show that another session is dead, or that a roll call has lasted long enough. */
static usec death_due_at(const struct session *session) {
    const struct clock_sample *sample = bucket_clock_after(&session->clock, session->status.due_stamp);
    return sample && session->status.due_age ? sample->seen_at + session->status.due_age : NEVER;
}

static usec proof_due_at(const struct session *session) {
    return MIN(death_due_at(session), session_in_grace(session) ? pause_ends_at(session) : NEVER);
}

void session_heartbeat_by(struct session *session, usec at) {
    session->heartbeat_at = MIN(session->heartbeat_at, at);
}

/* Forgets the clock's samples too: hosts that seemed silent may have been on another server. */
static void rejoin(struct session *session) {
    session->state = SESSION_JOINING;
    session->answered = session->hints = session->returned = 0;
    session->clock.sample_count = 0;
    session->heartbeat_at = 0;
}

enum session_change session_expire(struct session *session) {
    session->valid_until = session->unanswered_since = 0;
    session->warn_at = NEVER;
    generation_set(session, session->generation + 1U);
    rejoin(session);
    return SESSION_EXPIRED;
}

static void header_fill(const struct session *session, struct batch *batch, enum session_stage stage,
                        int64_t wall) {
    usec now = batch->sent;
    memcpy(batch->session, session->id, sizeof batch->session);
    union wire_header *header = &batch->header;
    *header = (union wire_header){{
        .number = header->number,
        .stage = stage,
        .epoch = session->known.epoch,
        .answered = session->answered,
        .seen = session->known.clock,
        .clock = MAX(bucket_clock_estimate(&session->clock, now), session->known.token),
        .wall = wall,
        .clock_unsure = session->clock_unsure,
        .lease = session->lease,
        .longest = session->known.longest,
        .version = session->roster_version,
        .hints = session->hints,
        .returned = session->returned,
        .fresh = session->fresh,
    }};
    if (death_due_at(session) <= now)
        header->proof_age = session_prove(session, session->status.due_stamp, &header->proof_stamp, now);
    if (session_in_grace(session))
        header->epoch_age = trusted_time_since(session, session->since + dns_allowance(session), now);
    batch->roster_copy = stage >= STAGE_REPORT ? session->roster : NULL;
    batch->verify = proof_due_at(session) <= now && session->trusted_at < proof_due_at(session);
}

enum session_change session_send(struct session *session, struct batch *batch, enum session_stage stage,
                                 int64_t wall) {
    const struct timing *timing = session->timing;
    usec now = batch->sent;
    /* Redis may hear a host that hears nothing. Holding nothing, such a host must not hold up a roll call,
     * nor stay on the roster as one that could admit newcomers. */
    usec unanswered_for =
        !session->valid_until && session->unanswered_since ? now - session->unanswered_since : 0;
    if (unanswered_for > timing->lease)
        session_expire(session);
    if (unanswered_for > timing->lease / 2)
        stage = STAGE_REPORT;
    if (!session->unanswered_since)
        session->unanswered_since = now;
    if (!session->first_batch)
        session->first_batch = batch->header.number;

    if (session->valid_until <= now + timing->validity)
        session->lease = timing->lease;
    session->lease = MAX(session->lease, timing->lease);
    bucket_clock_slew(&session->clock, wall, now);
    session->heartbeat_at = now + timing->idle_heartbeat;
    header_fill(session, batch, stage, wall);
    if (stage < STAGE_LEAVE)
        return SESSION_SAME;
    /* Redis may act on it at any moment from now on, so the session counts as over. */
    session->state = SESSION_LEFT;
    session->valid_until = session->fresh_until = 0;
    return SESSION_EXPIRED;
}

usec session_next_expiry(const struct session *session) {
    return session->valid_until ? MIN(session->warn_at, session->valid_until) : NEVER;
}

enum session_change session_on_time(struct session *session, usec now) {
    if (now < session_next_expiry(session))
        return SESSION_SAME;
    session->warn_at = NEVER;
    return now < session->valid_until ? SESSION_WARNED : session_expire(session);
}

/* Renews the session, from the sending: no other host can have seen this batch's stamp earlier. It counts
 * from `trusted_at` too: the primary may have been replaced since, and its successor waits only one lease. */
static void confirm(struct session *session, const struct batch *batch, usec now) {
    const struct timing *timing = session->timing;
    usec until =
        MIN(batch->sent + timing->validity, MIN(batch->trusted_at, batch->sent) + timing->trusted_validity);
    /* Each change is written to the journal, so the smallest are left out. */
    if (until > session->valid_until + timing->heartbeat / 16) {
        session->valid_until = until;
        if (session->warn_at != NEVER || until - timing->notice > now)
            session->warn_at = until - timing->notice;
    }
    session->trusted_at = batch->trusted_at;
    session->confirmed_at = batch->sent;
    usec round_trip = now - batch->sent;
    session->round_trip = session->round_trip ? (3 * session->round_trip + round_trip) / 4 : round_trip;
}

/* From here on, answers from earlier epochs are ignored. */
static void enter_epoch(struct session *session, int64_t epoch, usec now) {
    session->fresh = now < session->fresh_until;
    session->known.epoch = epoch;
    session->known.clock = session->roster_version = 0;
    rejoin(session);
}

static void replace_text(char **kept, char **given) {
    free(*kept);
    *kept = *given;
    *given = NULL;
}

static void take_status(struct session *session, struct batch *batch, usec now) {
    const union wire_status *status = &batch->status;
    session->status = *status;
    session->answered = batch->header.number;
    session->known.clock = status->clock;
    session->returned = session->state == SESSION_ADMITTED ? 0 : MIN(session->returned, status->clock);
    session->hints = MAX(session->hints, status->acknowledged);
    if (!session_in_first_use(session))
        session->known.longest = status->longest;
    bucket_clock_sample(&session->clock, status->clock, status->longest, now);
    replace_text(&session->missing, &batch->missing);
    if (batch->roster) {
        replace_text(&session->roster, &batch->roster);
        session->roster_version = status->version;
    }
}

static void plan_heartbeat(struct session *session, const struct batch *batch, usec now) {
    if (session->status.busy)
        session_heartbeat_by(session, now + BUSY_PAUSE);
    /* It asks often at first, since most waits are short. */
    if (session->state == SESSION_REPORTED || session->state == SESSION_UNVOUCHED)
        session_heartbeat_by(session, now + MAX(now - session->since, 2 * BUSY_PAUSE));
    usec due = proof_due_at(session);
    if (due > batch->sent)
        session_heartbeat_by(session, due);
    else if (batch->verify)
        session_heartbeat_by(session, session->trusted_at >= due ? now : now + MAX(now - due, VERIFY_WAIT));
}

static void note_clock(struct session *session, int64_t clock, usec now) {
    bucket_clock_raise(&session->clock, clock, now);
    session->known.token = MAX(session->known.token, clock - 1);
}

enum session_change session_answered(struct session *session, struct batch *batch, usec now) {
    static const enum session_state states[] = {
        [STANDING_AWAITED] = SESSION_RECLAIMING,
        [STANDING_REPORTED] = SESSION_REPORTED,
        [STANDING_UNVOUCHED] = SESSION_UNVOUCHED,
        [STANDING_ADMITTED] = SESSION_ADMITTED,
    };
    const union wire_status *status = &batch->status;
    if (session->state == SESSION_LEFT)
        return SESSION_IGNORED;
    session->unanswered_since = 0;
    note_clock(session, status->clock, now);
    if (status->epoch > session->known.epoch)
        enter_epoch(session, status->epoch, now);
    if (status->standing <= STANDING_OUTDATED || status->standing == STANDING_LEFT ||
        batch->header.epoch != session->known.epoch || strcmp(batch->session, session->id) != 0)
        return SESSION_IGNORED;
    if (batch->header.number < session->answered)
        return SESSION_SAME;
    /* Another daemon has used this session since the journal was written, and its holders may still be at
     * work. So the session must be left to run out. */
    if (session->last_batch && status->previous > session->last_batch &&
        status->previous < session->first_batch) {
        session->silent_until = now + MAX(session->timing->lease, status->longest);
        return session_expire(session);
    }

    enum session_state before = session->state;
    session->state = states[status->standing];
    /* After a gap, what it has seen of others' silence no longer counts, as when it joins. */
    bool had_gap = batch->trusted_at - session->trusted_at > session->timing->check_gap;
    if (had_gap)
        session->clock.sample_count = 0;
    if (before == SESSION_JOINING || had_gap ||
        (session->state == SESSION_UNVOUCHED && before != SESSION_UNVOUCHED))
        session->since = now;
    take_status(session, batch, now);
    confirm(session, batch, now);
    if (session->state == SESSION_ADMITTED) {
        session->fresh_until = session->valid_until - session->timing->notice;
        session->clock_unsure = false;
    }
    plan_heartbeat(session, batch, now);
    return before == SESSION_JOINING ? SESSION_JOINED : SESSION_SAME;
}

bool session_accept(struct session *session, const struct hint *hint, usec now) {
    if (strcmp(hint->session, session->id) != 0 || hint->body.epoch < session->known.epoch ||
        session->state == SESSION_JOINING)
        return false;
    if (hint->body.epoch > session->known.epoch || hint->body.serial > session->hints + 1)
        session_heartbeat_by(session, now);
    if (hint->body.epoch > session->known.epoch || hint->body.serial != session->hints + 1)
        return false;
    session->hints++;
    note_clock(session, hint->body.clock, now);
    return true;
}

/* Every batch moves the clock past this host's tokens, so the next host's are higher. If this host dies, the
 * clock passes them before its locks are free. */
uint64_t session_next_token(struct session *session, usec now) {
    int64_t clock = bucket_clock_estimate(&session->clock, now);
    if (session->known.token >= clock + TOKEN_LEAD)
        return 0;
    session->known.token = MAX(session->known.token + 1, clock);
    return (uint64_t)session->known.token;
}
