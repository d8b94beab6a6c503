/* Saves and loads sessions, leases and the ledger. A change to what is on the tape needs a new STATE_FORMAT.
 */
#include "daemon/lease/snapshot.h"

#include "daemon/base/memory.h"
#include "proto/duration.h"

#include <sys/param.h>

enum { ROSTER_SIZE_MAX = 1 << 24 };

static void text_field(struct tape *tape, char **text) {
    const char *saved = tape_text(tape, *text ? *text : "", ROSTER_SIZE_MAX);
    if (tape->source && *saved)
        *text = must(strdup(saved));
}

static void clock_fields(struct tape *tape, struct bucket_clock *clock) {
    TAPE_NUMBER(tape, clock->reading, TOKEN_MAX);
    TAPE_TIME(tape, clock->read_at);
    TAPE_NUMBER(tape, clock->sample_count, UINT32_MAX);
    for (size_t i = 0; i < MIN(clock->sample_count, CLOCK_SAMPLES); i++) {
        TAPE_NUMBER(tape, clock->samples[i].reading, TOKEN_MAX);
        TAPE_TIME(tape, clock->samples[i].seen_at);
    }
}

void session_fields(struct tape *tape, struct session *session) {
    TAPE_NUMBER(tape, session->state, SESSION_LEFT);
    TAPE_NUMBER(tape, session->generation, UINT8_MAX);
    tape_chars(tape, session->id + MEMBER_LENGTH, sizeof session->id - MEMBER_LENGTH);
    tape_require(tape, strspn(session->id, "0123456789abcdef") == SESSION_LENGTH);
    TAPE_TIME(tape, session->since);
    TAPE_NUMBER(tape, session->known.epoch, TOKEN_MAX);
    TAPE_NUMBER(tape, session->known.clock, TOKEN_MAX);
    TAPE_NUMBER(tape, session->known.token, TOKEN_MAX);
    TAPE_NUMBER(tape, session->known.longest, DURATION_MAX);
    TAPE_NUMBER(tape, session->answered, TOKEN_MAX);
    TAPE_NUMBER(tape, session->mail, TOKEN_MAX);
    clock_fields(tape, &session->clock);
    text_field(tape, &session->roster);
    TAPE_NUMBER(tape, session->roster_version, TOKEN_MAX);
    TAPE_NUMBER(tape, session->status.cause, GRACE_CAUSE_COUNT - 1);
    TAPE_NUMBER(tape, session->status.longest, DURATION_MAX);
    TAPE_FLAG(tape, session->status.full);
    TAPE_NUMBER(tape, session->lease, DURATION_MAX);
    TAPE_TIME(tape, session->confirmed_at);
    TAPE_TIME(tape, session->round_trip);
    TAPE_TIME(tape, session->valid_until);
    TAPE_DEADLINE(tape, session->warn_at);
    TAPE_TIME(tape, session->fresh_until);
    TAPE_FLAG(tape, session->fresh);
}

void lease_fields(struct tape *tape, struct lease *lease) {
    struct lease saved = *lease;
    if (lease_is_sent(&saved)) {
        saved.sync = SYNC_STALE;
        saved.describe_at = 0;
    }
    TAPE_NUMBER(tape, saved.id, TOKEN_MAX);
    TAPE_NUMBER(tape, saved.batch, TOKEN_MAX);
    TAPE_DEADLINE(tape, saved.until);
    TAPE_TIME(tape, saved.linger_until);
    TAPE_DEADLINE(tape, saved.describe_at);
    TAPE_DEADLINE(tape, saved.rival_since);
    TAPE_TIME(tape, saved.turn_until);
    TAPE_DEADLINE(tape, saved.recheck_at);
    TAPE_NUMBER(tape, saved.places, PLACES_MAX);
    TAPE_NUMBER(tape, saved.limit, PLACES_MAX);
    TAPE_NUMBER(tape, saved.mode, MODE_SEMAPHORE);
    TAPE_NUMBER(tape, saved.hold, HOLD_STRICT);
    TAPE_NUMBER(tape, saved.want, WANT_PAUSED);
    TAPE_NUMBER(tape, saved.sync, SYNC_STALE);
    TAPE_FLAG(tape, saved.unrecorded);
    TAPE_FLAG(tape, saved.final_ttl);
    /* Its name may have become Redisson's, or ceased to be, only in a state that will be refused for that. */
    TAPE_NUMBER(tape, saved.policy, POLICY_REDISSON);
    if (tape->source && tape_require(tape, !lease_fault(&saved)))
        *lease = saved;
}

static void record_fields(struct tape *tape, struct ledger_record *record) {
    record->session = tape_text(tape, record->session, SESSION_LENGTH);
    record->name = tape_text(tape, record->name, NAME_SIZE_MAX);
    TAPE_NUMBER(tape, record->epoch, TOKEN_MAX);
    TAPE_NUMBER(tape, record->token, TOKEN_MAX);
    TAPE_NUMBER(tape, record->mode, MODE_SEMAPHORE);
    TAPE_NUMBER(tape, record->limit, PLACES_MAX);
    TAPE_NUMBER(tape, record->keeps.count, KEEP_ENDS_MAX);
    for (size_t i = 0; i < record->keeps.count; i++) {
        TAPE_TIME(tape, record->keeps.ends[i].at);
        TAPE_NUMBER(tape, record->keeps.ends[i].places, UINT32_MAX);
    }
}

static void record_save(void *tape, const struct ledger_record *record) {
    struct ledger_record copy = *record;
    tape_more(tape, true);
    record_fields(tape, &copy);
}

void ledger_fields(struct tape *tape, struct ledger *ledger) {
    if (!tape->source)
        ledger_each(ledger, record_save, tape);
    while (tape_more(tape, false)) {
        struct ledger_record record = {0};
        record_fields(tape, &record);
        if (tape_require(tape, strlen(record.session) == SESSION_LENGTH))
            ledger_put(ledger, &record);
    }
}

void lease_adopt(struct lease *lease, const struct lease *old) {
    *lease = lease_new(lease->policy);
    lease->id = old->id;
    lease->mode = old->mode;
    lease->limit = old->limit;
    lease->places = old->places;
    lease->until = old->until;
    lease->final_ttl = old->final_ttl;
    lease->hold = HOLD_STRICT;
}

void session_adopt(struct session *session, usec valid_until) {
    session->valid_until = MAX(MIN(session->valid_until ? session->valid_until : NEVER, valid_until), 1);
    session->warn_at = session->valid_until - timing_for(MIN(session->lease, session->timing->lease)).notice;
}
