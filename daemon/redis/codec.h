/* Writes a batch as the arguments of sync.lua, and reads the script's reply. It does no I/O. */
#ifndef LOCKD_REDIS_CODEC_H
#define LOCKD_REDIS_CODEC_H

#include "daemon/core/core.h"
#include "daemon/redis/keys.h"
#include "daemon/redis/upstream.h"
#include "util/buffer.h"

/* Zeroed but for the first two fields. Its buffers are used again for each batch. */
struct codec {
    const struct keys *keys;
    struct core *core;

    struct buffer text;
    const char **words;
    size_t *sizes;
    size_t count, word_capacity;
};

void codec_destroy(struct codec *codec);

/* The result lives until the next call. Call it before the core is called again. */
struct command codec_write(struct codec *codec, const struct batch *batch, int *key_count);
/* Fills in the answer, but for `trusted_at`. False if the reply is not the script's. */
bool codec_read(struct batch *batch, const redisReply *reply);
/* A name and then a description, for each hold of a dead host that the script has taken out; or NULL. */
const redisReply *codec_abandoned(const redisReply *reply);

#endif
