/* Another application's cache. */
#include "tests/support/filler.h"

bool filler_write(struct filler *filler, int count) {
    static const char value[FILLER_VALUE_MAX];
    for (int i = 0; i < count; i++)
        redisAppendCommand(filler->link, "SET %s%d %b EX %d", filler->prefix, filler->written++, value,
                           filler->value_size, filler->ttl_seconds);
    for (int i = 0; i < count; i++) {
        void *reply;
        if (redisGetReply(filler->link, &reply) != REDIS_OK)
            return false;
        freeReplyObject(reply);
    }
    return true;
}
