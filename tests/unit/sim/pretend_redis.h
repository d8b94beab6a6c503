/* Runs lockd's real scripts in a Lua interpreter, against a Redis made of tables on a pretend clock. */
#ifndef LOCKD_TESTS_PRETEND_REDIS_H
#define LOCKD_TESTS_PRETEND_REDIS_H

#include "daemon/redis/upstream.h"

/* Runs one of the `acts` of redis.lua, and returns its number. "reset" must come first. */
int pretend_act(const char *act, uint64_t clock);
/* Runs sync.lua. Free the reply with pretend_reply_free(). */
redisReply *pretend_sync(const struct command *arguments, int key_count, uint64_t clock);
void pretend_reply_free(redisReply *reply);
/* The next "CHANNEL PAYLOAD" that was published, or NULL. The caller frees it. */
char *pretend_next_message(void);

#endif
