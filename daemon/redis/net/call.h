/* Takes each command to one outcome: waits for a route, follows redirections, and loads scripts. */
#ifndef LOCKD_REDIS_NET_CALL_H
#define LOCKD_REDIS_NET_CALL_H

#include "daemon/redis/net/router.h"

/* What all calls share. */
struct caller {
    struct router *router;
    STAILQ_HEAD(redis_calls, redis_call) parked; /* waiting for a route, or to be sent again */
    SLIST_HEAD(, hashed_script) scripts;
    struct event *timer;
    bool closing;
};

/* Why calls fail once `closing` is set. */
extern const struct failure caller_stopping;

void caller_init(struct caller *caller, struct event_base *base, struct router *router);
/* Fails the parked calls, once `closing` is set and the router has ended the others. */
void caller_finish(struct caller *caller);
/* Sends or fails those parked calls that need wait no longer. */
void caller_resume(struct caller *caller);

/* See upstream_call() and upstream_script(). */
void call_command(struct caller *caller, unsigned slot, const struct command *command,
                  outcome_handler *handler, void *context);
void call_script(struct caller *caller, unsigned slot, const char *source, int key_count,
                 const struct command *arguments, outcome_handler *handler, void *context);

#endif
