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
#include <sys/un.h>

/* How long the daemon may be silent, beyond a request's own wait. */
#define ANSWER_PATIENCE (5 * SEC)
/* The socket's receive time-out: how long a read may block with no poll() before it. */
#define READ_TICK (100 * MSEC)

enum { REASON_SIZE = 32, SECRET_BYTES = 16 };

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
    usec deadline;  /* the safe deadline */
    usec end;       /* of a fixed lease, as far as it is known; else NEVER */
    usec due;       /* when to renew the deadline or, if `renewing`, to give up on that */
    usec notice_at; /* with no answer until then, the program must be told to stop */
    bool renewing;
    bool doubted;    /* the daemon has restarted, and has yet to answer this one's HOLD */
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
    TAILQ_ENTRY(call) order;
    enum verb verb; /* VERBS for lockd_request() */
    enum audience audience;
    bool owed;      /* the daemon has yet to answer, though the call may be done */
    bool once;      /* a LOCK that must not re-enter */
    bool cancelled; /* CANCEL has been sent */
    bool streaming; /* a row has come */
    /* An UNLOCK that the holds already reflect. It has the token of each hold that it ended, else 0. */
    bool applied;
    bool listed; /* such a one has been sent again without its tag, so the answer to RESUMED stands for its
                    own */
    usec started, sent, give_up;
    pthread_cond_t *wake; /* while its thread sleeps */
    TAILQ_ENTRY(call) sleeper;
    STAILQ_HEAD(, row) rows;
    size_t row_count;

    bool done;
    enum lockd_status status;
    char *message;
    char reason[REASON_SIZE];
    uint32_t count;
    usec waited, deadline, lease_end;

    /* What it takes to send it again. */
    enum mode mode;
    uint32_t limit;
    usec wait, lease, keep;
    const char *owner, *text; /* the note, or the line of lockd_request() */
    const char **names;
    size_t name_count;
    uint64_t tokens[];
};

/* What a restarted daemon knows this handle by. */
struct session {
    char secret[2 * SECRET_BYTES + 1]; /* "" until the handle is first used for locks or events */
    uint32_t slot;
    int alive;        /* the file in which the byte at `slot` is locked, or -1 */
    bool withdrawn;   /* that byte has been unlocked */
    bool answered;    /* some daemon has answered SESSION */
    bool unsupported; /* the present one is too old for that, and for RENEW */
};

struct lockd {
    LIST_ENTRY(lockd) link;
    pthread_mutex_t mutex;
    struct sockaddr_un address;
    int socket; /* -1 until a daemon that has gone accepts a new connection */
    bool away;  /* from its going until the answer to SESSION */
    usec retry_at, retry_pause;
    struct session session;
    /* If set, it is shown each new connection before anything is sent there. False refuses it. */
    bool (*on_reconnect)(void *context, const struct lockd *lockd);
    void *reconnect_context;
    struct job_args job; /* `lockctl run` sets the id and the exit status */
    const char *broken;  /* why it is disconnected, or NULL */
    char refusal[256];   /* the daemon's reason, if it turned the connection away */
    bool forked;         /* this copy was disconnected by a fork */

    uint64_t last_id;
    struct entries calls, holds;
    TAILQ_HEAD(, call) order; /* the calls, oldest first */
    usec due;                 /* no call or hold needs attention before this */
    bool renewing;            /* a RENEW is on its way */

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

/* connection.c */
/* Returns `fd`, or a copy in its place if it has the number of a standard stream. */
int descriptor_raise(int fd);
void descriptor_close(int *fd);
/* Makes the first connection. It takes the mutex itself. */
enum lockd_status connection_open(struct lockd *lockd, const char *path);
/* For when the daemon's end has closed, and no thread is reading. */
void connection_drop(struct lockd *lockd, usec now);
/* Connects again and resumes the session, if an attempt is due. Never blocks. */
void connection_retry(struct lockd *lockd, usec now);

/* session.c */
/* Queues SESSION, unless that has been done. */
void session_begin(struct lockd *lockd);
/* Queues JOB, if this process is a job or runs under one. */
void session_tell_job(struct lockd *lockd);
void session_hear(struct lockd *lockd, enum lockd_status status);
/* Ends the calls that will not be sent again, now that the connection is gone. */
void session_suspend(struct lockd *lockd);
/* Takes the lock that shows a restarted daemon that this client lives. */
void session_show_alive(struct lockd *lockd);
/* With no connection and nothing left to resume, lets the daemon free what it still has of the session. */
void session_withdraw_if_idle(struct lockd *lockd);
/* Queues all that a new connection starts with. False if out of memory. */
bool session_resume(struct lockd *lockd, usec now);
void session_hear_resumed(struct lockd *lockd, const struct call *resumed);

/* link.c */
/* Room for one line, to be followed by `output_end += length`. NULL if out of memory. */
char *link_room(struct lockd *lockd);
void link_flush(struct lockd *lockd);
/* When there is next something to do, if nothing comes from the daemon. */
usec link_due(const struct lockd *lockd);
/* Does all that needs no waiting: reads, writes and keeps the deadlines. */
void link_turn(struct lockd *lockd);
/* Returns once the call is done or has rows, with the time then. */
usec link_await(struct lockd *lockd, struct call *call);

/* call.c */
/* Queues the request, or else `line`, with a tag. */
enum lockd_status call_start(struct lockd *lockd, struct request_line *request, const char *line,
                             enum audience audience, usec patience, struct call **started);
/* Gives the daemon this long from now, or NEVER, to say something. */
void call_allow(struct lockd *lockd, struct call *call, usec patience);
/* Queues the call's request again, for a new connection. False if out of memory. */
bool call_resend(struct lockd *lockd, struct call *call, usec now);
/* A request with one name or other subject, which may be "". */
void request_about(struct request_line *request, enum verb verb, const char *subject, const char *owner);
/* Queues a request whose reply is of no interest. False if out of memory. */
bool call_tell(struct lockd *lockd, struct request_line *request);
/* Starts a call of the library's own. NULL if out of memory. */
struct call *call_own(struct lockd *lockd, struct request_line *request);
void call_cancel(struct lockd *lockd, uint64_t id);
/* Takes one line from the daemon, ended by NUL. */
void call_hear(struct lockd *lockd, char *line, size_t length, usec now);
/* Ends a call without the daemon's answer. */
void call_fail(struct lockd *lockd, struct call *call, enum lockd_status status, const char *message);
/* Ends an UNLOCK at once, if its result is known without the daemon. Its request stays queued. */
void call_unlock_early(struct lockd *lockd, struct call *call, usec now);
/* Expects no answer any more. That frees a call with no audience. */
void call_forget(struct lockd *lockd, struct call *call);
/* When call_expire() is due. */
usec call_limit(const struct lockd *lockd, const struct call *call);
void call_expire(struct lockd *lockd, struct call *call);
/* For a call that is done, once its audience has what it needs. */
void call_release(struct lockd *lockd, struct call *call);
void call_free(struct call *call);
/* Gives the result to the program. */
enum lockd_status call_deliver(const struct call *call, struct lockd_grant *grant, usec now);

/* hold.c */
struct hold *hold_find(const struct lockd *lockd, const char *name, const char *owner);
/* Applies a call's outcome to its holds, and returns the status that the program should see. */
enum lockd_status holds_update(struct lockd *lockd, struct call *call, enum lockd_status status);
/* Applies an UNLOCK ahead of its answer. LOCKD_TIMEOUT, with nothing done, if only the daemon can judge it.
 */
enum lockd_status holds_unlock_early(struct lockd *lockd, struct call *call, usec now);
void hold_hear_loss(struct lockd *lockd, const struct reply *notice, usec now);
void hold_lose(struct lockd *lockd, struct hold *hold, enum loss reason);
/* Unlocks once, or a lost hold with all its re-entries, and waits for no reply. */
void hold_give_back(struct lockd *lockd, struct hold *hold, usec keep);
/* How long a CHECK that is sent now may go unanswered. */
usec hold_patience(const struct hold *hold, usec now);
/* Asks for a new deadline or declares the loss, if that is due. */
void hold_tend(struct lockd *lockd, struct hold *hold, usec now);

/* events.c */
/* Makes lockd_fd() readable when there is work. */
void events_signal(struct lockd *lockd);
/* Adds a new socket to what lockd_fd() watches, and takes it out before it is closed. */
bool events_watch_socket(struct lockd *lockd);
void events_ignore_socket(struct lockd *lockd);

#endif
