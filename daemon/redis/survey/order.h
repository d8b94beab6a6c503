/* Sends an operator's order to a name's holders to stop. */
#ifndef LOCKD_SURVEY_ORDER_H
#define LOCKD_SURVEY_ORDER_H

#include "daemon/redis/store.h"

struct order {
    const char *name;
    uint64_t token; /* 0 for every holder */
    bool now;
    /* Runs once, from the event loop. With a `cause`, the order may or may not have been given. */
    void (*done)(struct order *order, const char *cause);
    bool reached; /* some holder or kept place */
};

/* The order must live until it is done. */
void order_send(struct store *store, struct order *order);

#endif
