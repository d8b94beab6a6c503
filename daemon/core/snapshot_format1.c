/* Reads the parts of an upgrade's state that format 1 had in another form.
 *
 * Format 1 had no sessions: each lease had a key with a TTL. Those keys go on protecting the holders until
 * the new session has written the leases back, so the session starts with the validity that they all have
 * left. */
#include "daemon/core/snapshot_format1.h"

#include "daemon/core/keep.h"
#include "daemon/core/view.h"
#include "daemon/lease/snapshot.h"
#include "proto/duration.h"

static void skip(struct tape *tape, int fields) {
    while (fields--)
        tape_number(tape, 0, UINT64_MAX);
}

void format1_settings_load(struct core *core, struct tape *tape) {
    usec lease = tape_time(tape, 0);
    tape_require(tape, lease >= LEASE_MIN && lease <= DURATION_MAX);
    skip(tape, 2);
    for (size_t i = 0; i < BUCKETS_MAX; i++)
        core->buckets[i].session.lease = lease;
}

void format1_session_load(struct tape *tape, struct session *session) {
    skip(tape, 6);
    uint64_t mark = tape_number(tape, 0, TOKEN_MAX);
    usec longest = tape_time(tape, 0);
    uint64_t token = tape_number(tape, 0, TOKEN_MAX), clock = tape_number(tape, 0, TOKEN_MAX);
    skip(tape, 1);
    tape_require(tape, longest >= 0 && longest <= DURATION_MAX);
    session_recall(
        session, (struct session_memory){.token = (int64_t)MAX(MAX(mark, token), clock), .longest = longest});
}

/* Returns how many of them take a place of their own. */
static uint32_t keeps_load(struct core *core, struct tape *tape, struct lock *lock, struct lease *lease,
                           usec now) {
    uint32_t detached = 0;
    while (tape_more(tape, false)) {
        struct claim_view view = {.owner = "", .note = "", .peer = &(struct peer){0}};
        view.token = tape_number(tape, 0, TOKEN_MAX);
        usec until = tape_time(tape, 0);
        enum mode mode = tape_number(tape, 0, MODE_SEMAPHORE);
        uint32_t limit = (uint32_t)tape_number(tape, 0, PLACES_MAX);
        bool attached = tape_number(tape, 0, 1);
        if (!lease->places && !detached)
            *lease = (struct lease){.id = view.token, .mode = mode, .limit = limit};
        if (until <= now || mode != lease->mode)
            continue;
        const struct claim *holder = TAILQ_FIRST(&lock->holders);
        while (holder && holder->token != view.token)
            holder = TAILQ_NEXT(holder, queue);
        if (holder)
            view = claim_view(holder, now);
        struct keep *keep = keep_new(core, lock, &view, until, now);
        if (!attached || !holder) {
            keep_detach(core, keep, now);
            detached++;
        }
    }
    return detached;
}

void format1_lock_load(struct core *core, struct tape *tape, struct lock *lock, usec now) {
    struct lease old = {.mode = tape_number(tape, 0, MODE_SEMAPHORE)};
    old.limit = (uint32_t)tape_number(tape, 0, PLACES_MAX);
    old.places = (uint32_t)tape_number(tape, 0, PLACES_MAX);
    old.id = tape_number(tape, 0, TOKEN_MAX);
    skip(tape, 3);
    usec valid_until = tape_time(tape, 0);
    skip(tape, 12);
    bool short_ttl = tape_number(tape, 0, 1);
    skip(tape, 2);
    uint32_t kept = keeps_load(core, tape, lock, &old, now);
    old.places = MIN(old.places + kept, MAX(old.limit, 1));
    if (!old.places || !tape_require(tape, old.id && (old.mode == MODE_SEMAPHORE) == (old.limit > 0)))
        return;

    struct session *session = &BUCKET_OF(core, lock)->session;
    bool own_ttl = lock->lease.policy == POLICY_REDISSON || (short_ttl && !lock->contest->keep_ends);
    old.until = own_ttl ? valid_until : NEVER;
    old.final_ttl = short_ttl;
    lease_adopt(&lock->lease, &old);
    session_adopt(session, lock->holder_count && !own_ttl ? valid_until : now + session->timing->validity);
}
