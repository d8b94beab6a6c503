/* Turns bytes into replies through hiredis, within bounds that hiredis itself doesn't set. */
#include "daemon/redis/net/decoder.h"

#include "daemon/base/memory.h"

enum {
    REPLY_SIZE_MAX = 32 << 20,
    REPLY_ELEMENTS_MAX = 1 << 20,
    REPLY_DEPTH_MAX = 6,
    SPARE_SIZE_MAX = 1 << 18
};

#if HIREDIS_MAJOR >= 1
typedef size_t element_count;
#else
typedef int element_count;
#endif

struct decoder {
    redisReader *reader;
    redisReplyObjectFunctions functions;
    void *(*array_create)(const redisReadTask *, element_count);
    size_t size, elements; /* of the reply so far */
    const char *excess;
};

/* hiredis allocates for as many elements as a header claims, before any of them has arrived. */
static void *array_create(const redisReadTask *task, element_count count) {
    struct decoder *decoder = task->privdata;
    int depth = 0;
    for (const redisReadTask *outer = task; outer; outer = outer->parent)
        depth++;
    if (depth > REPLY_DEPTH_MAX)
        decoder->excess = "a reply nested too deeply";
    else if ((size_t)count > REPLY_ELEMENTS_MAX - decoder->elements)
        decoder->excess = "a reply with too many elements";
    if (decoder->excess)
        return NULL;
    decoder->elements += (size_t)count;
    return decoder->array_create(task, count);
}

struct decoder *decoder_new(void) {
    struct decoder *decoder = memory_new(sizeof *decoder);
    redisReader *reader = decoder->reader = must(redisReaderCreate());
    decoder->functions = *reader->fn;
    decoder->array_create = reader->fn->createArray;
    decoder->functions.createArray = array_create;
    reader->fn = &decoder->functions;
    reader->privdata = decoder;
    reader->maxbuf = SPARE_SIZE_MAX;
    return decoder;
}

void decoder_free(struct decoder *decoder) {
    redisReaderFree(decoder->reader);
    free(decoder);
}

void decoder_feed(struct decoder *decoder, const char *bytes, size_t size) {
    decoder->size += size;
    redisReaderFeed(decoder->reader, bytes, size); /* a failure stays in the reader, for decoder_next() */
}

redisReply *decoder_next(struct decoder *decoder, const char **error) {
    void *reply = NULL;
    *error = NULL;
    if (redisReaderGetReply(decoder->reader, &reply) != REDIS_OK)
        *error = decoder->excess ? decoder->excess : decoder->reader->errstr;
    else if (reply)
        decoder->size = decoder->elements = 0;
    else if (decoder->size > REPLY_SIZE_MAX)
        *error = "a reply of more than 32 MiB";
    return reply;
}

bool reply_has_error(const redisReply *reply, const char *words) {
    return reply && reply->type == REDIS_REPLY_ERROR && strstr(reply->str, words);
}

const redisReply *reply_element(const redisReply *array, size_t index, int type) {
    if (!array || array->type != REDIS_REPLY_ARRAY || index >= array->elements)
        return NULL;
    return array->element[index]->type == type ? array->element[index] : NULL;
}
