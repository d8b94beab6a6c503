/* liblockd: distributed locks through this host's lockd daemon.
 *
 * Threads may share a handle, and exclude each other through it. The library starts no thread, prints
 * nothing and raises no signal. All times are in milliseconds. */
#ifndef LOCKD_H
#define LOCKD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#ifdef __cplusplus
extern "C" {
#endif

#define LOCKD_DEFAULT_SOCKET "/run/lockd/lockd.sock"
#define LOCKD_FOREVER (-1)
#define LOCKD_NAMES_MAX 64

/* A session with the daemon. Its locks end with it, but outlast a crash or restart of the daemon. */
struct lockd;

enum lockd_status {
    LOCKD_OK,
    LOCKD_BUSY, /* someone else has the lock */
    /* The daemon's error codes. */
    LOCKD_BAD_REQUEST,
    LOCKD_TOO_LONG,
    LOCKD_NOT_HELD,
    LOCKD_LOST,
    LOCKD_CONFLICT,
    LOCKD_CANCELLED,
    LOCKD_DENIED,
    LOCKD_LIMIT,
    LOCKD_UNAVAILABLE,
    /* The library's own. */
    LOCKD_TIMEOUT,      /* nothing came from the daemon in time */
    LOCKD_DISCONNECTED, /* no connection, for good: close the handle and open another */
    LOCKD_SYSTEM,       /* out of memory or descriptors */
};

/* Zero is each field's default, and NULL stands for all defaults. */
struct lockd_options {
    int64_t lease_ms;        /* a fixed lease; by default the lock lasts until it is released */
    int64_t keep_ms;         /* the name stays taken this long after the grant, even if released */
    bool waive_keep;         /* for an unlock: free the name in spite of keep_ms */
    bool shared;             /* a read lock */
    uint32_t limit;          /* a semaphore with this many places */
    const char *const *also; /* further names, ended by NULL: all or none */
    const char *owner;       /* whose lock it is; by default the calling thread's */
    const char *note;        /* shown to operators */
};

struct lockd_grant {
    uint64_t token;   /* the fencing token */
    int64_t valid_ms; /* how long the lock is certain, counted from the call's return */
    int64_t waited_ms;
    uint32_t count;                   /* 1, plus the re-entries */
    uint64_t tokens[LOCKD_NAMES_MAX]; /* one for each name, in the order asked */
};

/* A word such as "not-held". */
const char *lockd_status_name(enum lockd_status status);
/* A sentence on this thread's latest result other than LOCKD_OK. It is safe to print. */
const char *lockd_error(void);
/* The same for programs: a word on why that result was LOCKD_UNAVAILABLE, such as "redis" or "grace", or why
 * it was LOCKD_LOST, as in an event. "" if there is none. Later daemons may add words. */
const char *lockd_reason(void);

/* $LOCKD_SOCKET, or else the default. */
const char *lockd_socket_path(void);
/* Connects to `path`, or to lockd_socket_path() if that is NULL. On failure *lockd is NULL. */
enum lockd_status lockd_open(const char *path, struct lockd **lockd);
/* Releases all that the handle holds. No other call on it may be in progress. Takes NULL too. */
void lockd_close(struct lockd *lockd);
/* After fork(), the child's copy of a handle is disconnected. This is a fork() that does the opposite for
 * one handle: it goes on in the child. The parent may only close it, and its locks last until both have. */
pid_t lockd_fork(struct lockd *lockd);

/* Blocking calls. `grant` may be NULL, and is written only on LOCKD_OK. */

/* `wait_ms` may be 0, to try once, or LOCKD_FOREVER. Signals do not end the wait. */
enum lockd_status lockd_lock(struct lockd *lockd, const char *name, int64_t wait_ms,
                             const struct lockd_options *options, struct lockd_grant *grant);
/* Undoes one lockd_lock(). A lost lock answers LOCKD_LOST, and is cleared with all its re-entries.
 * It does not wait for a daemon that is away. */
enum lockd_status lockd_unlock(struct lockd *lockd, const char *name, const struct lockd_options *options);
/* Gets a fresh valid_ms. If the daemon hangs, it answers LOCKD_LOST before the old one runs out. */
enum lockd_status lockd_check(struct lockd *lockd, const char *name, const struct lockd_options *options,
                              struct lockd_grant *grant);
/* Makes a fixed lease end no sooner than options->lease_ms from now. */
enum lockd_status lockd_extend(struct lockd *lockd, const char *name, const struct lockd_options *options,
                               struct lockd_grant *grant);
/* Steps down from writer to reader, with no gap. */
enum lockd_status lockd_downgrade(struct lockd *lockd, const char *name, const struct lockd_options *options,
                                  struct lockd_grant *grant);

/* Events: losses, and the answers to submitted requests. */

enum lockd_verb { LOCKD_LOCK, LOCKD_UNLOCK, LOCKD_CHECK, LOCKD_EXTEND, LOCKD_DOWNGRADE };

struct lockd_event {
    uint64_t id;              /* of the request that this answers, or 0 for a loss */
    enum lockd_status status; /* LOCKD_LOST for a loss; lockd_error() has the sentence */
    const char *reason;       /* of a loss: "expired", "unreachable", "taken", "broken" or "shutdown" */
    struct lockd_grant grant; /* for a loss: the token, and in valid_ms the most time left to stop */
    char name[1025], owner[257];
};

/* Starts what the blocking call of that name does, and never blocks. On LOCKD_OK one event with this `id`
 * will follow. Only LOCKD_LOCK reads `wait_ms`; it re-enters a lock only if options->owner is given. */
enum lockd_status lockd_submit(struct lockd *lockd, enum lockd_verb verb, const char *name, int64_t wait_ms,
                               const struct lockd_options *options, uint64_t *id);
/* Ends a submitted wait. Its event says LOCKD_CANCELLED, unless the answer was already on its way. */
enum lockd_status lockd_cancel(struct lockd *lockd, uint64_t id);
/* Takes the next event, waiting up to `timeout_ms` (0, or LOCKD_FOREVER); LOCKD_TIMEOUT if there is none.
 * It also keeps each lock's safe deadline, and reports a loss ahead of it if the daemon hangs. So once
 * you use it, keep calling it: in a thread of its own, or whenever lockd_fd() is readable. */
enum lockd_status lockd_next(struct lockd *lockd, int64_t timeout_ms, struct lockd_event *event);
/* A descriptor that polls readable while lockd_next() has work, or -1 on failure. It stays the same for the
 * handle's life. Don't read or close it. */
int lockd_fd(struct lockd *lockd);

/* Any other request of the protocol, such as LIST or STATUS. */

struct lockd_field {
    const char *key, *value; /* decoded, so a value may hold control characters */
};

struct lockd_row {
    bool last; /* the final OK line, not a ROW */
    size_t field_count;
    const struct lockd_field *fields;
};

/* Runs in the caller's thread; `row` lives until it returns. Return false to hear no more. */
typedef bool lockd_row_handler(void *context, const struct lockd_row *row);

/* Sends `line`, escaped as the protocol asks and with no tag, and gives `handler` (which may be NULL) each
 * ROW and the final OK. An ERR is returned as its status. `timeout_ms` bounds each silence of the daemon. */
enum lockd_status lockd_request(struct lockd *lockd, const char *line, int64_t timeout_ms,
                                lockd_row_handler *handler, void *context);
/* NULL if the row has no such field. */
const char *lockd_row_value(const struct lockd_row *row, const char *key);

#ifdef __cplusplus
}
#endif

#endif
