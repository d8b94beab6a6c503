/* A request that may be answered later, and its parts. */
#ifndef LOCKD_CORE_REQUEST_H
#define LOCKD_CORE_REQUEST_H

#include "daemon/core/claim.h"

enum request_kind { REQUEST_LOCK, REQUEST_UNLOCK, REQUEST_EXTEND, REQUEST_DOWNGRADE };

/* Whether a request waits for Redis to hear of a change to this name, such as a release or a new keep. */
enum part_state { PART_IDLE, PART_UNSENT, PART_SENT, PART_DONE };

/* One name of a request. */
struct part {
    struct request *request;
    struct claim *claim; /* of a LOCK */
    struct lock *lock;
    LIST_ENTRY(part) link; /* in lock->contention->parts, unless it is PART_IDLE */
    uint8_t position;      /* in the order asked; parts are sorted by name */
    enum part_state state;
};

struct request {
    struct table_node node; /* by client and tag, for a tagged LOCK */
    /* A list of those with the same client and tag. Only its head is in the table, to keep chains short. */
    struct request *previous_same_tag, *next_same_tag;
    struct timer deadline;
    struct client *client;
    LIST_ENTRY(request) link;
    TAILQ_ENTRY(request) woken_link; /* in core->woken while `is_woken` */
    enum request_kind kind;
    bool is_woken;
    bool no_wait; /* it is a TRY, or its deadline has passed */
    bool dormant; /* it only keeps the turn of a client that is away, and is never answered */
    enum error_code error;
    enum reason reason; /* these two go with `error` */
    char *message;
    usec arrival;
    usec lease, keep; /* as asked for, or 0 */
    usec kept_until;  /* the end of `keep` that Redis is being told, or 0 */
    uint32_t count;   /* an UNLOCK's answer */
    const char *tag, *owner;
    size_t part_count;
    struct part parts[];
};

/* Finds or makes the locks too. The request starts out woken. */
struct request *request_new(struct core *core, struct client *client, enum request_kind kind,
                            const struct lock_args *args, usec now);
/* Marks it for core_process_changes(). */
void request_wake(struct core *core, struct request *request);
/* Wakes it, and it will end with this error. Only the first error counts. */
void request_fail(struct core *core, struct request *request, enum error_code error, const char *message);
/* The same for ERROR_UNAVAILABLE. */
void request_refuse(struct core *core, struct request *request, enum reason reason, const char *message);
bool request_awaits_redis(const struct request *request);
/* One of the client's unanswered LOCKs with this tag, or NULL. */
struct request *request_find(const struct core *core, const struct client *client, const char *tag);
/* Only for request_end(), which first lets go of its locks and claims. */
void request_free(struct core *core, struct request *request);

void part_set(struct core *core, struct part *part, enum part_state state);
/* Redis has heard of the change, or with a `failure` may not have. `lost` if the lease was gone there. */
void part_finish(struct core *core, struct part *part, bool lost, const char *failure);

#endif
