/* Writes a batch as the arguments of sync.lua, and reads the script's reply and hints. It does no I/O. */
#ifndef LOCKD_REDIS_CODEC_H
#define LOCKD_REDIS_CODEC_H

#include "daemon/redis/keys.h"
#include "daemon/redis/upstream.h"

extern const char sync_script[];

/* Zeroed but for the first four fields. Its buffers are used again for each batch. */
struct codec {
    const struct keys *keys;
    struct core *core;
    usec lease;
    usec first_wait; /* how long a namespace's first use pauses, for daemons that know better to show up */

    char *text;
    size_t length, text_capacity;
    const char **words;
    size_t *sizes;
    size_t count, word_capacity;
};

void codec_destroy(struct codec *codec);

/* Reorders the batch's operations. The result lives until the next call, and its first `batch->count + 1`
 * words are keys. Call it before the core is called again. */
struct command codec_write(struct codec *codec, struct batch *batch);

enum publishing { PUBLISHING_REFUSED = -1, PUBLISHING_UNTRIED, PUBLISHING_ALLOWED };
/* Fills in the results, but for `trusted_at`. False if the reply is not the script's. */
bool codec_read(struct batch *batch, const redisReply *reply, enum publishing *publishing);

/* Passes a message on this host's channel to the core. False if it is no hint. */
bool codec_hint(struct core *core, const char *payload, usec now);

#endif
