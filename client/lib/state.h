/* The state of a handle, which the library's modules share. docs/library.md lists them in layers.
 *
 * One mutex guards it all, and is never held while blocking. An internal function that takes a handle needs
 * that mutex held, unless its header says otherwise. */
#ifndef LOCKD_CLIENT_STATE_H
#define LOCKD_CLIENT_STATE_H

#include "client/lib/clock.h"
#include "client/lib/lockd.h"
#include "client/lib/table.h"
#include "proto/reply.h"
#include "proto/request.h"
#include "util/buffer.h"
#include "util/spin.h"

#include <pthread.h>
#include <sys/queue.h>
#include <sys/un.h>

/* How long the daemon may be silent, beyond a request's own wait. */
#define REPLY_TIMEOUT (5 * SEC)
/* The verb of a line from lockd_request(), which the library does not parse. */
#define VERB_RAW VERBS

enum { REASON_SIZE = 32, SECRET_BYTES = 16 };

/* An entry in the queue of lockd_next(): either a call that is done, or a hold that is lost. */
struct queued_event {
    TAILQ_ENTRY(queued_event) link;
    struct call *call;
    struct hold *hold;
};

/* A name that one owner holds, or has lost and not yet unlocked. */
struct hold {
    struct entry entry;
    struct queued_event event; /* queued if event.hold is set */
    uint64_t token;
    uint64_t granted_by; /* a call's id; replies to earlier calls are about an earlier hold */
    uint32_t count;      /* 1, plus the re-entries */
    usec deadline;       /* the lock is certain until then */
    usec lease_end;      /* of a fixed lease, as far as it is known; else NEVER */
    usec report_loss_at; /* unless renewed by then, so that the program has time to stop */
    usec due;            /* when to renew the deadline, or to declare the loss */
    bool lose_when_due;  /* a renewal has been asked for, or none could help */
    bool resuming;       /* the daemon has restarted, and has yet to answer this one's HOLD */
    bool lost;
    bool lost_at_daemon; /* the present daemon has sent LOST, so one UNLOCK clears all re-entries */
    enum loss reason;
    const char *owner;
    char name[];
};

/* How a call's result reaches the program. */
enum delivery {
    DELIVERY_RETURN, /* a thread blocks for it */
    DELIVERY_EVENT,  /* through lockd_next() */
    DELIVERY_NONE,   /* the program has stopped waiting, or the call is the library's own */
};

/* A line of the reply to lockd_request(), until the handler gets it. */
struct row {
    STAILQ_ENTRY(row) link;
    struct lockd_row row;
    struct lockd_field fields[];
};

/* A request, until both its result has been delivered and no reply to it matters any more. */
struct call {
    struct entry entry; /* the hash is its id, which is also its tag */
    struct queued_event event;
    TAILQ_ENTRY(call) by_age;
    enum verb verb;
    enum delivery delivery;
    bool reply_pending; /* can outlast `done`, as after a time-out */
    bool no_reentry;    /* a LOCK that fails if its owner already holds the name */
    bool cancelled;     /* CANCEL has been sent */
    bool streaming;     /* a row has come */
    /* An UNLOCK that the holds already reflect. `tokens` has that of each hold that it ended, else 0. */
    bool applied;
    /* An applied UNLOCK that was sent again under other tags, so the reply to RESUMED stands for its own. */
    bool ends_with_resumed;
    usec started, sent; /* the first and the latest sending */
    usec timeout_at;
    pthread_cond_t *wake; /* while its thread sleeps */
    TAILQ_ENTRY(call) sleeper;
    STAILQ_HEAD(, row) rows;
    size_t row_count;

    /* The result. */
    bool done;
    enum lockd_status status;
    char *message;
    char reason[REASON_SIZE];
    uint32_t count;
    usec waited, deadline, lease_end;

    /* The request, kept for sending it again. */
    enum mode mode;
    uint32_t limit;
    usec wait, lease, keep;
    const char *owner;
    const char *text; /* the note, or the line of lockd_request() */
    const char **names;
    size_t name_count;
    uint64_t tokens[]; /* of the result: one for each name */
};

/* What a restarted daemon knows this handle by. */
struct session {
    char secret[2 * SECRET_BYTES + 1]; /* "" until the handle is first used for locks or events */
    uint32_t slot;
    int alive_fd;        /* the file in which the byte at `slot` is locked, or -1 */
    bool alive_unlocked; /* that byte has been unlocked */
    bool answered;       /* some daemon has answered SESSION */
    bool unsupported;    /* the present one is too old for SESSION and RENEW */
};

struct lockd {
    LIST_ENTRY(lockd) link;
    pthread_mutex_t mutex;

    /* The connection. */
    struct sockaddr_un address;
    int socket;        /* -1 until a daemon that has gone accepts a new connection */
    bool reconnecting; /* from the daemon's going until the reply to SESSION */
    usec retry_at, retry_pause;
    const char *broken; /* why the handle is disconnected for good, or NULL */
    char refusal[256];  /* the daemon's reason, if it turned the connection away */
    bool forked;        /* this copy was disconnected by a fork */
    struct session session;

    /* Set through private.h. */
    struct job_args job;
    bool (*on_reconnect)(void *context, const struct lockd *lockd);
    void *reconnect_context;

    /* Requests and locks. */
    uint64_t last_id;
    struct entries calls, holds;
    TAILQ_HEAD(, call) calls_by_age; /* oldest first */
    usec due;                        /* no call times out, and no hold is due, before this */
    bool renew_pending;              /* a RENEW has yet to be answered */

    /* Events. */
    TAILQ_HEAD(, queued_event) events;
    int epoll, timer; /* -1 until the program asks for events */
    usec timer_at;
    bool polls_output;

    /* Input and output. */
    bool reading;                /* a thread is blocked on the socket, and owns `spin` and `input` */
    TAILQ_HEAD(, call) sleepers; /* the calls of the other threads that wait */
    struct spin spin;
    struct buffer output;
    size_t input_length;
    char input[4 * LINE_BUFFER_SIZE];
};

#endif
