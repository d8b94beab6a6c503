/* The inside of a handle, shared by the library's files.
 *
 * One mutex guards it all, and is never held while blocking. Of the threads that await replies, one reads
 * the socket for all, so a lone caller makes one write and one read and wakes nobody. Except for
 * handle_enter() and status_*(), the functions here need the mutex held. */
#ifndef LOCKD_CLIENT_HANDLE_H
#define LOCKD_CLIENT_HANDLE_H

#include "client/lib/clock.h"
#include "client/lib/lockd.h"
#include "client/lib/table.h"
#include "proto/reply.h"
#include "proto/request.h"

#include <pthread.h>
#include <sys/queue.h>

/* How long the daemon may be silent, beyond a request's own wait. */
#define ANSWER_PATIENCE (5 * SEC)
/* The socket's receive time-out: how long a read may block with no poll() before it. */
#define READ_TICK (100 * MSEC)

/* A place in the queue of events: an answered call, or a lost hold. */
struct notice {
    TAILQ_ENTRY(notice) link;
    struct call *call;
    struct hold *hold;
};

/* A name that one owner holds, or has lost and not yet unlocked. */
struct hold {
    struct entry entry;
    struct notice notice; /* queued if notice.hold is set */
    uint64_t token;
    uint64_t granted_by; /* a call's id; replies to earlier calls are about an earlier hold */
    uint32_t count;
    usec deadline; /* the safe deadline */
    usec due;      /* when to send CHECK or, if `checking`, to give up on its reply */
    bool checking, fixed;
    bool lost, told; /* `told`: the daemon counts it lost too */
    enum loss reason;
    const char *owner;
    char name[];
};

enum audience {
    AUDIENCE_THREAD, /* blocks until the answer */
    AUDIENCE_EVENTS, /* hears of it from lockd_next() */
    AUDIENCE_NONE,   /* has given up, or is the library itself */
};

struct row {
    STAILQ_ENTRY(row) link;
    struct lockd_row row;
    struct lockd_field fields[];
};

/* A request on its way. */
struct call {
    struct entry entry; /* the hash is its id, which is also its tag */
    struct notice notice;
    enum verb verb; /* VERBS for lockd_request() */
    enum audience audience;
    bool fixed, once; /* a LOCK with a fixed lease; one that must not re-enter */
    usec sent, give_up;
    pthread_cond_t *wake; /* while its thread sleeps */
    TAILQ_ENTRY(call) sleeper;
    STAILQ_HEAD(, row) rows;
    size_t row_count;

    bool done;
    enum lockd_status status;
    char *message;
    uint32_t count;
    usec waited, deadline;

    const char *owner;
    const char **names;
    size_t name_count;
    uint64_t tokens[];
};

struct lockd {
    LIST_ENTRY(lockd) link;
    pthread_mutex_t mutex;
    int socket;
    const char *broken; /* why it is disconnected, or NULL */
    char refusal[256];  /* the daemon's reason, if it turned the connection away */
    bool forked;        /* this copy was disconnected by a fork */

    uint64_t last_id;
    struct entries calls, holds;
    usec due; /* no call or hold needs attention before this */

    bool reading;                         /* a thread is blocked on the socket, and owns `input` */
    unsigned glances_skipped, glance_gap; /* the reader's alone */
    TAILQ_HEAD(, call) sleepers;

    TAILQ_HEAD(, notice) notices;
    int epoll, timer; /* -1 until the program asks for events */
    usec timer_set;
    bool polls_output;

    char *output;
    size_t output_start, output_end, output_size;
    size_t input_length;
    char input[4 * LINE_BUFFER_SIZE];
};

/* Rounded down, and 0 if the moment has passed. */
static inline int64_t ms_until(usec moment, usec now) {
    return moment > now ? (moment - now) / MSEC : 0;
}

static inline usec timeout_from_ms(int64_t ms) {
    return ms < 0 || ms > DURATION_MAX / MSEC ? NEVER : ms * MSEC;
}

/* status.c. Those that return a status have set lockd_error(). */
enum lockd_status status_fail(enum lockd_status status, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
enum lockd_status status_of_call(const struct call *call);
enum lockd_status status_of_loss(const struct hold *hold);
enum lockd_status status_from_error(enum error_code error);

/* handle.c. Entering takes the mutex and defers thread cancellation; it returns what leaving needs. */
int handle_enter(struct lockd *lockd);
void handle_leave(struct lockd *lockd, int entered);
/* LOCKD_OK, or LOCKD_DISCONNECTED with the reason. */
enum lockd_status handle_status(const struct lockd *lockd);

/* link.c */
/* Room for one line, to be followed by `output_end += length`. NULL if out of memory. */
char *link_room(struct lockd *lockd);
void link_flush(struct lockd *lockd);
/* Does all that needs no waiting: reads, writes and keeps the deadlines. */
void link_turn(struct lockd *lockd);
/* Returns once the call is done or has rows, with the time then. */
usec link_await(struct lockd *lockd, struct call *call);

/* call.c */
/* Queues the request, or else `line`, with a tag. */
enum lockd_status call_start(struct lockd *lockd, struct request *request, const char *line,
                             enum audience audience, usec patience, struct call **started);
/* Gives the daemon this long from now, or NEVER, to say something. */
void call_allow(struct lockd *lockd, struct call *call, usec patience);
/* Queues a request whose reply is of no interest. */
void call_tell(struct lockd *lockd, enum verb verb, const char *subject, const char *owner, usec keep);
void call_cancel(struct lockd *lockd, uint64_t id);
/* Takes one line from the daemon, ended by NUL. */
void call_hear(struct lockd *lockd, char *line, size_t length, usec now);
/* Ends a call without the daemon's answer. */
void call_fail(struct lockd *lockd, struct call *call, enum lockd_status status, const char *message);
void call_expire(struct lockd *lockd, struct call *call);
/* For a call that is done, once its audience has what it needs. */
void call_release(struct lockd *lockd, struct call *call);
void call_free(struct call *call);
/* Gives the result to the program. */
enum lockd_status call_deliver(const struct call *call, struct lockd_grant *grant, usec now);

/* hold.c */
struct hold *hold_find(const struct lockd *lockd, const char *name, const char *owner);
/* Applies a call's outcome to its holds, and returns the status that the program should see. */
enum lockd_status holds_update(struct lockd *lockd, const struct call *call, enum lockd_status status);
void hold_hear_loss(struct lockd *lockd, const struct reply *notice, usec now);
void hold_lose(struct lockd *lockd, struct hold *hold, enum loss reason);
/* Unlocks once, or a lost hold with all its re-entries, and waits for no reply. */
void hold_give_back(struct lockd *lockd, struct hold *hold, usec keep);
/* How long a CHECK that is sent now may go unanswered. */
usec hold_patience(const struct hold *hold, usec now);
/* Sends CHECK or declares the loss, if that is due. */
void hold_tend(struct lockd *lockd, struct hold *hold, usec now);

/* events.c */
/* Makes lockd_fd() readable when there is work. */
void events_signal(struct lockd *lockd);

#endif
