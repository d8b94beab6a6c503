/* A connection to one server that keeps itself alive: it logs in, pairs replies with commands, notices
 * silence, and dials again. */
#ifndef LOCKD_REDIS_NET_LINK_H
#define LOCKD_REDIS_NET_LINK_H

#include "daemon/redis/net/stream.h"

#include <hiredis/hiredis.h>

struct link;

#define URGENT_FOR (60 * SEC)    /* retries and polls are quick for this much of an outage */
#define POLL_GAP_MIN (20 * MSEC) /* between two rounds of asking who is primary */

struct link_options {
    struct stream_options stream; /* its timeout is also how long a reply may take */
    const char *label;            /* "Redis" or "Sentinel" */
    const char *user, *password;  /* NULL for none */
    const char *password_file;    /* if it can still be read, newer than `password` */
    unsigned db;
    bool single_use;    /* it neither logs its failure nor dials again */
    usec ping_interval; /* no longer than the timeout */
    /* The longest pauses between attempts to connect. Those that get no answer cost the server nothing. */
    usec retry_gap;   /* after no answer */
    usec backoff_max; /* after a refusal, or once an outage has lasted URGENT_FOR */
};

/* Hooks and handlers run from the event loop. They may do anything to the link but free it. */
struct link_hooks {
    /* It is up, and takes commands. */
    void (*opened)(void *context);
    /* It is down, or link_failure() has changed. */
    void (*failed)(void *context);
    /* A published message. Only a subscriber has this hook, and its troubles are not logged. */
    void (*message)(void *context, const char *channel, const char *payload);
};

/* `reply` may be an error; it is NULL if the link went down first. */
typedef void reply_handler(void *context, const redisReply *reply);

struct link *link_new(const struct link_options *options, const struct target *target,
                      const struct link_hooks *hooks, void *context);
/* Runs the handlers of unanswered commands, and no hook. */
void link_free(struct link *link);

bool link_is_up(const struct link *link);
/* Why it last failed; of kind FAILURE_NONE if it never has. */
const struct failure *link_failure(const struct link *link);
/* When it last came up. */
usec link_up_at(const struct link *link);
/* The lookup behind the present connection. */
const struct addresses *link_addresses(const struct link *link);
/* With the IP address filled in, while it is up. */
struct target link_target(const struct link *link);
/* Writes "Redis at ADDRESS: why", or the same for a sentinel. */
void link_explain(const struct link *link, enum failure_kind kind, const char *why, struct failure *failure);

/* Sends one formatted command, on a link that has opened and not yet run its `failed` hook. */
void link_send(struct link *link, const char *bytes, size_t size, reply_handler *handler, void *context);
/* The same for words that end in NULL. */
void link_ask(struct link *link, const char **words, reply_handler *handler, void *context);
/* Gives up this connection, and dials again. */
void link_drop(struct link *link, enum failure_kind kind, const char *why);
/* The same for a link that is up, with one of these addresses as the next to dial. */
void link_move(struct link *link, const struct addresses *addresses, size_t index, const char *why);
/* Drops it if a reply is late at all, for a caller that has other evidence against the connection. */
void link_drop_if_stalled(struct link *link, const char *why);
/* Whether a reply has taken longer than `retry_gap` so far. */
bool link_is_stalled(const struct link *link);
/* True for a reply of this type. Drops the link for any other, saying why. */
bool link_expect(struct link *link, const redisReply *reply, int type);

/* From three quarters of `gap` to all of it, so that daemons which fail together don't retry together. */
usec gap_jitter(usec gap);

#endif
