/* Real Redis servers: $REDIS_SERVER, or redis-server. */
#ifndef LOCKD_TESTS_REDIS_H
#define LOCKD_TESTS_REDIS_H

#include "tests/support/child.h"
#include "tests/support/relay.h"

#include <hiredis/hiredis.h>

struct redis {
    int port;
    const char *url;
    const char *socket;   /* a Unix socket, over which the rig sends its own commands */
    const char *password; /* what the rig logs in with; taken from --requirepass, or set by the test */
    const char *folder;
    struct child *child;                  /* SIGSTOP it to freeze Redis */
    struct relay *relay;                  /* in a relayed topology, what everyone else reaches it through */
    const char *const *argv, *const *env; /* may be changed before redis_boot() */
    struct wall_clock *clock;             /* see redis_clock.h */
};

/* Returns once it answers. Options as on its command line: redis_start("--maxmemory", "2mb"). */
#define redis_start(...) redis_boot(redis_prepare(WORDS(__VA_ARGS__)))
/* Chooses a port and a folder, but starts nothing until redis_boot(). */
struct redis *redis_prepare(const char *const *options);
/* Starts it, first or again, with its last snapshot if there is one. */
struct redis *redis_boot(struct redis *redis);
/* A crash. */
void redis_kill(struct redis *redis);
/* A clean shutdown that saves the data. */
void redis_stop(struct redis *redis);
/* Takes a snapshot. */
void redis_save(struct redis *redis);
/* Both kill it first, if it runs. */
void redis_restart_empty(struct redis *redis);
void redis_restart_from_snapshot(struct redis *redis);

/* Commands take hiredis's format, in which %s is one argument whatever it holds. Replies come as text:
 * "" for nil, "-" and the message for an error or no answer, one line for each element of an array. */
const char *redis_try(struct redis *redis, const char *format, ...);
/* Fails the test on an error. */
const char *redis_do(struct redis *redis, const char *format, ...);
int64_t redis_number(struct redis *redis, const char *format, ...);
/* A field of INFO, or "" if it is absent or Redis does not answer. */
const char *redis_info(struct redis *redis, const char *field);
/* A connection of the caller's own, to be freed with redisFree(); NULL if Redis is down. */
redisContext *redis_connect(struct redis *redis);

#endif
