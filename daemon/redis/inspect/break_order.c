/* Sends an operator's order to a name's holders to stop. */
#include "daemon/redis/inspect/break_order.h"

#include "daemon/redis/inspect/inspect.h"
#include "daemon/redis/script.h"

#include <inttypes.h>

static void on_outcome(void *context, const struct outcome *outcome) {
    struct break_order *order = context;
    bool answered = outcome->reply && outcome->reply->type == REDIS_REPLY_INTEGER;
    order->reached = answered && outcome->reply->integer > 0;
    order->done(order, answered ? NULL : outcome_cause(outcome));
}

void break_order_send(struct store *store, struct break_order *order) {
    const struct keys *keys = store->keys;
    unsigned index = bucket_of_name(order->name, keys->bucket_count);
    char bucket[8], token[24];
    snprintf(bucket, sizeof bucket, "%u", index);
    snprintf(token, sizeof token, "%" PRIu64, order->token);
    inspect_script(store, keys->buckets[index].slot, script_source(SCRIPT_BREAK), 1,
                   (const char *[]){keys->buckets[index].state, bucket, keys->channel_base, order->name,
                                    token, order->now ? "1" : "0", NULL},
                   on_outcome, order);
}
