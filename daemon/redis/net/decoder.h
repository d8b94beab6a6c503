/* Turns bytes into replies through hiredis, within bounds that hiredis itself doesn't set. */
#ifndef LOCKD_REDIS_NET_DECODER_H
#define LOCKD_REDIS_NET_DECODER_H

#include <hiredis/hiredis.h>
#include <stdbool.h>

struct decoder;

struct decoder *decoder_new(void);
void decoder_free(struct decoder *decoder);
void decoder_feed(struct decoder *decoder, const char *bytes, size_t size);
/* The next whole reply, for freeReplyObject(), or NULL. `*error` is set if none can ever come. */
redisReply *decoder_next(struct decoder *decoder, const char **error);

/* Whether it is an error that contains these words. `reply` may be NULL. */
bool reply_has_error(const redisReply *reply, const char *words);
/* Element `index` of an array, if it is there and of this type; else NULL. `array` may be anything. */
const redisReply *reply_element(const redisReply *array, size_t index, int type);

#endif
