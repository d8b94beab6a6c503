/* Sends an operator's order to a name's holders to stop. */
#include "daemon/redis/survey/order.h"

#include "daemon/base/memory.h"
#include "daemon/redis/net/decoder.h"
#include "daemon/redis/survey/survey.h"

#include <inttypes.h>

static const char break_script[] = {
#include "lua/base.inc"
/**/
#include "lua/record.inc"
/**/
#include "lua/marker.inc"
/**/
#include "lua/queue.inc"
/**/
#include "lua/break.inc"
    0};

static void on_outcome(void *context, const struct outcome *outcome) {
    struct order *order = context;
    const redisReply *told = reply_element(outcome->reply, 0, REDIS_REPLY_INTEGER);
    const redisReply *freed = told ? reply_element(outcome->reply, 1, REDIS_REPLY_INTEGER) : NULL;
    if (freed) {
        order->hosts_told = (uint64_t)told->integer;
        order->keeps_freed = (uint64_t)freed->integer;
    }
    order->done(order, freed ? NULL : outcome_cause(outcome));
}

void order_send(struct store *store, struct order *order) {
    const struct keys *keys = store->keys;
    const struct bucket_keys *bucket = &keys->buckets[core_bucket_of(order->name, keys->bucket_count)];
    char *key = memory_format("%s%s", bucket->lock_prefix, order->name), token[24];
    snprintf(token, sizeof token, "%" PRIu64, order->token);
    survey_script(store, bucket->slot, break_script, 2,
                  (const char *[]){bucket->marker, key, keys->channel_prefix, order->name, token,
                                   order->now ? "1" : "0", NULL},
                  on_outcome, order);
    free(key);
}
