/* Runs lockd's real scripts in a Lua interpreter, on the pretend Redis of redis.lua. Times are in
 * microseconds. */
#ifndef LOCKD_TESTS_PRETEND_REDIS_H
#define LOCKD_TESTS_PRETEND_REDIS_H

#include "daemon/redis/upstream.h"

/* Runs one of the `acts` of redis.lua. */
int pretend_act(const char *act, int64_t argument, usec clock);
/* `script` is "sync", "order" (break.lua) or "redisson". `arguments->sizes` may be NULL. */
redisReply *pretend_run(const char *script, const struct command *arguments, int key_count, usec clock);
void pretend_reply_free(redisReply *reply);
/* "CHANNEL MESSAGE", to be freed; or NULL. */
char *pretend_next_message(void);
/* Edits the sync script, for the rest of this process. */
void pretend_edit(const char *from, const char *to);

#endif
