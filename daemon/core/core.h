/* The lock table, as its clients see it. It is given requests and the time, and does no I/O.
 *
 * Results leave through a `core_sink`, during the call that caused them or during a later one. batches.h is
 * the side that faces Redis, and saved.h the side that faces the next daemon. state.h maps the inside. */
#ifndef LOCKD_CORE_CORE_H
#define LOCKD_CORE_CORE_H

#include "daemon/lease/timing.h"

#include <stdbool.h>

struct core;
struct client;

/* Who is behind a connection. The uid counts against limits; the rest is for display. */
struct peer {
    int32_t pid;
    uint32_t uid;
    char user[33];
    char command[17];
    char client[CLIENT_SIZE_MAX + 1]; /* as it names itself; the other fields come from the kernel */
};

enum answer_kind {
    ANSWER_GRANT,    /* OK token= count= valid_ms= waited_ms= */
    ANSWER_RELEASED, /* OK count= */
    ANSWER_BUSY,
    ANSWER_ERROR,
};

struct answer {
    enum answer_kind kind;
    enum error_code error;
    enum reason reason; /* of ERROR_UNAVAILABLE */
    const char *message;
    const uint64_t *tokens; /* one for each name, in the order asked */
    size_t token_count;
    uint32_t count;     /* how many UNLOCKs the first name still needs */
    usec valid, waited; /* to be rounded down */
    usec lease;         /* what is left of a fixed lease, or NEVER */
};

/* One client's hold on a name, or its wait for it. */
struct claim_view {
    const char *name, *owner, *note;
    const struct peer *peer;
    enum mode mode;
    uint32_t limit;
    bool waiting;
    bool lost; /* told to stop, and still keeps others out */
    bool kept; /* it has let go, and only keep= keeps the place taken */
    uint64_t token;
    usec age; /* how long it has held, or waited */
    usec keep_left;
    usec stop_left;                   /* if it is lost: until it gives up its place by itself */
    uint32_t holders, keeps, waiters; /* of this name, on this host */
};

enum event_kind { EVENT_WAIT, EVENT_GRANT, EVENT_RELEASE, EVENT_GIVE_UP, EVENT_LOSS, EVENT_KINDS };

/* `claim.age` is the time waited for a grant or give-up, and the time held for a release or loss. */
struct lock_event {
    enum event_kind kind;
    struct claim_view claim;
    enum loss reason;
};

/* The end of a hold that belongs in the history: a loss, a job, or a hold of LONG_HOLD or more. */
struct hold_end {
    enum {
        END_RELEASED,
        END_CLOSED,
        END_LOST,
        END_JOB_EXITED, /* after END_LOST: only `exit` is new */
    } kind;
    struct claim_view claim;
    enum loss reason;
    bool job;
    int exit; /* -1 if unknown */
};
#define LONG_HOLD SEC
typedef void hold_end_handler(void *context, const struct hold_end *end);

enum liveness { LIVENESS_UNKNOWN, LIVENESS_ALIVE, LIVENESS_DEAD };

/* Arguments live for the call only. A sink must not call back into the core. */
struct core_sink {
    void *context;
    /* Once for each request, unless its client disconnects first. */
    void (*answer)(void *conn, const char *tag, const struct answer *answer);
    void (*lost)(void *conn, const struct claim_view *claim, enum loss reason, usec valid);
    void (*event)(void *context, const struct lock_event *event);
    /* Whether a client that is away still runs. `slot` is the byte of a file that it has locked. */
    enum liveness (*probe)(void *context, uint32_t slot);
};

struct core_limits {
    uint32_t locks, user_locks;     /* names held or asked for */
    uint32_t waiters, user_waiters; /* requests not answered yet */
};

struct core_config {
    struct timing timing;
    const char *member; /* this daemon's id in Redis, of MEMBER_LENGTH hex digits */
    bool first_use;     /* a Redis with no trace of lockd is new, so nobody need be waited for */
    struct core_limits limits;
    char *const *redisson_names; /* prefixes, ending in NULL; or NULL */
    const char *key_prefix;      /* starts lockd's own keys, which no Redisson name may touch */
    uint64_t seed;               /* secret, so that nobody can choose names that collide */
};

struct core_counts {
    size_t names, holders, keeps, waiters;
    size_t sessions, away; /* clients with a session; clients of an earlier daemon that have not come back */
    uint64_t local_grants; /* grants that cost no Redis call */
    uint64_t recalls;
    usec oldest_hold, oldest_wait; /* when they began, or NEVER */
};

/* core.c: the core's life, and time */

/* The strings in `config` must outlive the core. */
struct core *core_new(const struct core_config *config, const struct core_sink *sink);
void core_free(struct core *core);
/* Does a bounded share of what is due. */
void core_expire(struct core *core, usec now);
/* When core_expire() has more to do. It may be in the past, or NEVER. */
usec core_next_expiry(const struct core *core);
/* Clients without a session get LOST for their locks, and an error for their present and later waits. Those
 * with one are served until the daemon ends, and by the next daemon from then on. */
void core_shutdown(struct core *core, usec now);
/* True while a holder that core_shutdown() has told to stop still has its place. */
bool core_awaits_holders(const struct core *core);
struct core_counts core_counts(const struct core *core);

/* client.c: clients, and the sessions with which they outlast a restart */

struct client *core_connect(struct core *core, const struct peer *peer, void *conn);
/* For a client that has given its name. The uid must be the same. */
void core_set_peer(struct core *core, struct client *client, const struct peer *peer);
/* JOB. It changes only what is given. */
void core_set_job(struct core *core, struct client *client, const struct job_args *job);
/* Releases and cancels all that the client has. The sink hears no more of its `conn`. */
void core_disconnect(struct core *core, struct client *client, usec now);
/* True if it holds nothing, has lost nothing that it must still unlock, and waits for nothing. */
bool core_client_idle(const struct client *client);

enum session_start { SESSION_NEW, SESSION_RESUMED, SESSION_REFUSED };
/* On SESSION_RESUMED `*client` becomes the one that had this secret and user. `slot` is 0 if it has none. */
enum session_start core_start_session(struct core *core, struct client **client, const char *secret,
                                      uint32_t slot, usec now);
/* RESUMED: releases what it has neither listed nor asked for again. */
void core_end_resume(struct core *core, struct client *client, usec now);

/* commands.c: commands on locks. Read the clock afresh for each: tokens cannot run far ahead of it. */

void core_lock(struct core *core, struct client *client, const struct lock_args *args, usec now);
void core_unlock(struct core *core, struct client *client, const struct lock_args *args, usec now);
void core_check(struct core *core, struct client *client, const struct lock_args *args, usec now);
void core_extend(struct core *core, struct client *client, const struct lock_args *args, usec now);
void core_downgrade(struct core *core, struct client *client, const struct lock_args *args, usec now);
/* HOLD: a client that has come back lists one of its locks. */
void core_confirm(struct core *core, struct client *client, const struct lock_args *args, uint64_t token,
                  uint32_t count, usec now);
/* For how long all that the client holds is certain, apart from fixed leases; 0 if it holds nothing. */
usec core_renew(struct core *core, struct client *client, usec now);
/* Ends the waiting request that has this tag with ERROR_CANCELLED. False if there is none. */
bool core_cancel(struct core *core, struct client *client, const char *tag, usec now);

/* trouble.c: whether locks can be granted */

/* NULL if locks can be granted now, else why not. The text lives until the next call. */
const char *core_trouble(struct core *core, usec now);
/* The same as a code. */
enum reason core_reason(const struct core *core, usec now);
/* The longest for which grants should stay paused by a grace period, or 0. */
usec core_grace_left(const struct core *core, usec now);
/* False until Redis has answered for every bucket. */
bool core_has_joined(const struct core *core);
/* True while some bucket waits because its Redis shows no trace of lockd. */
bool core_in_first_use(const struct core *core);

/* link.c: `lockctl init`, which ends that wait for the buckets that are in it now. */
void core_declare_first_use(struct core *core, usec now);

/* batches.c: true while this client brings work faster than Redis takes it. Leave its further requests
 * unread, and ask again in a later turn of the loop. */
bool core_congested(const struct core *core, const struct client *client);

/* lock.c: true if the name is shared with Redisson. */
bool core_is_redisson(const struct core *core, const char *name);

/* view.c: holders and waiters, for operators */

/* The handler must not call back into the core. */
void core_on_hold_end(struct core *core, hold_end_handler *handler, void *context);
struct line;
/* Adds pid=, user= and command=, and client=, owner= and note= if there are any. */
void claim_write_who(const struct claim_view *claim, struct line *row);

typedef void claim_visitor(void *context, const struct claim_view *claim);
struct visit_limits {
    uint32_t places, waiters;
};
/* Visits a name's holders and kept places on this host, and then its waiters, up to the limits. */
void core_visit(struct core *core, const char *name, struct visit_limits limits, claim_visitor *visit,
                void *context, usec now);
/* Visits the holders and kept places of some hundreds of names. Start at cursor 0, and go on until 0 comes
 * back. A name that is held throughout is visited once. */
uint64_t core_scan(struct core *core, uint64_t cursor, claim_visitor *visit, void *context, usec now);

/* blocked.c: the search for deadlocks */

/* `task` stands for whoever holds, or is held up by the wait. A job has the same number on every host. */
typedef void task_visitor(void *context, uint64_t task, const struct claim_view *claim);
/* Visits the holds and waits that may be part of a deadlock; a wait once for each task that it holds up. */
void core_visit_blocked(struct core *core, task_visitor *visit, void *context, usec now);

#endif
