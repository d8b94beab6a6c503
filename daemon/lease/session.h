/* A host's session with one bucket. All its leases there last as long as it does, so a heartbeat renews them.
 *
 *              in a roll call
 *     JOINING ----------------> RECLAIMING --> REPORTED
 *        |                                      |    |
 *        +--------> UNVOUCHED <-----------------+    | if fresh
 *                       |                            |
 *                       +--------> ADMITTED <--------+
 *
 * From any state it goes back to JOINING: with its leases when Redis may have lost data, which starts a new
 * epoch; and without them when no heartbeat has been answered in time. A clean stop ends in LEFT.
 * Only an ADMITTED session grants locks. docs/design.md explains why that is safe. */
#ifndef LOCKD_LEASE_SESSION_H
#define LOCKD_LEASE_SESSION_H

#include "daemon/lease/batch.h"
#include "daemon/lease/bucket_clock.h"
#include "daemon/lease/timing.h"

enum session_state {
    SESSION_JOINING,    /* Redis has yet to answer it in this epoch */
    SESSION_RECLAIMING, /* in a roll call, it is writing its leases back */
    SESSION_REPORTED,   /* it has done so, and waits for the other hosts */
    SESSION_UNVOUCHED,  /* it waits until an admitted host has it in its copy of the roster */
    SESSION_ADMITTED,
    SESSION_LEFT,
};

/* What `state_dir` keeps of a session. */
struct session_known {
    int64_t epoch, clock; /* the latest that it has seen */
    int64_t token;        /* the latest that it has granted, or the clock if that is higher */
    usec longest;         /* the longest lease of any host; 0 if it has never known the bucket to be in use */
};

/* What the next daemon on this boot needs to continue a session. The fields are as in struct session. */
struct saved_session {
    struct session_known known;
    uint16_t generation;
    int64_t answered, last_batch, roster_version, clock;
    usec clock_at, lease, valid_until, warn_at, fresh_until;
    bool fresh;
};

/* Only session.c changes the fields. */
struct session {
    const struct timing *timing;
    enum session_state state;
    char id[SESSION_LENGTH + 1];
    uint16_t generation; /* the end of `id` */
    usec since;          /* when its present wait, for a roll call or to be vouched for, began to count */

    struct session_known known;
    int64_t answered, hints, returned; /* as in wire_header; `returned` is TOKEN_MAX until the first answer */
    int64_t last_batch, first_batch;   /* an earlier daemon's last, or 0; this daemon's first */
    struct bucket_clock clock;
    char *roster; /* this host's copy, which does not change during a roll call */
    int64_t roster_version;
    union wire_status status; /* from the last answer */
    char *missing;            /* likewise: the hosts for which grants wait */

    usec lease;        /* that Redis is told: a longer former setting, while holders still count on that */
    usec confirmed_at; /* when the last batch that was answered went out */
    usec trusted_at;   /* as in that batch */
    usec round_trip;   /* a moving average */
    usec valid_until, warn_at; /* 0 and NEVER while there is nothing to lose */
    usec fresh_until;          /* it is `fresh` in a new epoch if it learns of that before then */
    usec heartbeat_at;
    usec unanswered_since;    /* when its first batch since the last answer went out, or 0 */
    usec silent_until;        /* it must send nothing before then */
    bool fresh, clock_unsure; /* as in wire_header */
    bool behind_dns;          /* its Redis is reached by a DNS name */
};

/* What an answer, or the passing of time, means for the session's leases. */
enum session_change {
    SESSION_SAME,
    SESSION_WARNED,  /* it is about to end: tell the holders */
    SESSION_EXPIRED, /* it has ended, and all its leases with it */
    SESSION_JOINED,  /* Redis knows none of its leases: write them back */
    SESSION_IGNORED, /* the answer is about an earlier session or server, and means nothing */
};

/* `timing` must outlive it. */
void session_init(struct session *session, const struct timing *timing, const char *member);
void session_destroy(struct session *session);
/* Takes what `state_dir` has, unless a journal has brought something newer. */
void session_restore(struct session *session, struct session_known known);
/* Goes on where an earlier daemon ended, or with the next generation if the session had ended too. */
void session_resume(struct session *session, const struct saved_session *saved);
void session_resume_roster(struct session *session, const char *roster);
/* True if `state_dir` must have `known` before a client hears of another grant. */
bool session_must_save(const struct session *session, const struct session_known *saved, bool granting);
void session_set_behind_dns(struct session *session, bool behind_dns);

/* Fills in the header, but for its bucket and `init`. The batch must have its number and `sent`. */
enum session_change session_send(struct session *session, struct batch *batch, enum session_stage stage,
                                 int64_t wall);
enum session_change session_answered(struct session *session, struct batch *batch, usec now);
/* Warns or ends it, if the time for that has come. */
enum session_change session_on_time(struct session *session, usec now);
/* Ends it now. The next generation starts with nothing. */
enum session_change session_expire(struct session *session);
/* When session_on_time() next has an effect. */
usec session_next_expiry(const struct session *session);
/* Brings the next heartbeat forward. */
void session_heartbeat_by(struct session *session, usec at);
/* True if the hint is the session's next. A gap brings a heartbeat, whose answer has the missing ones. */
bool session_accept(struct session *session, const struct hint *hint, usec now);

bool session_in_grace(const struct session *session);
bool session_in_first_use(const struct session *session);
bool session_can_grant(const struct session *session, usec now);
/* The longest for which a roll call, or the wait to be vouched for, should still pause grants; else 0. */
usec session_pause_left(const struct session *session, usec now);
/* How old this stamp surely is, by this host's monotonic clock. `*covers` becomes the latest stamp that is as
 * old. Redis ends another host's session or TTL only on such a proof. */
usec session_prove(const struct session *session, int64_t stamp, int64_t *covers, usec now);

/* The next fencing token, or 0 if the clock must move on first. */
uint64_t session_next_token(struct session *session, usec now);

#endif
