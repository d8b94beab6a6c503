/* Sends an operator's order to a name's holders to stop. */
#ifndef LOCKD_INSPECT_BREAK_ORDER_H
#define LOCKD_INSPECT_BREAK_ORDER_H

#include "daemon/redis/store.h"

struct break_order {
    const char *name;
    uint64_t token; /* 0 for every holder */
    bool now;
    /* Runs once, from the event loop. With a `cause`, the order may or may not have been given. */
    void (*done)(struct break_order *order, const char *cause);
    bool reached; /* some holder or kept place */
};

/* The order must live until it is done. */
void break_order_send(struct store *store, struct break_order *order);

#endif
