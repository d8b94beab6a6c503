/* Finds the other daemons by a roll call over pub/sub, which leaves nothing behind in Redis. */
#ifndef LOCKD_INSPECT_FLEET_H
#define LOCKD_INSPECT_FLEET_H

#include "daemon/redis/store.h"
#include "proto/line.h"
#include "proto/reply.h"

struct event_base;
struct fleet;

/* Adds the fields with which this daemon answers a roll call. */
typedef void fleet_describer(void *context, struct line *line);

struct fleet_answers {
    char **texts; /* of the other daemons; read them with fleet_answer_read() */
    size_t count;
    char trouble[TROUBLE_SIZE]; /* why some may be missing, or "" */
    bool redis_hangs;           /* it has answered neither the call nor anything else meanwhile */
};

struct fleet_wait {
    LIST_ENTRY(fleet_wait) link;
    bool waiting;
    /* Runs from the event loop, within two seconds whatever Redis does. `answers` lives for the call. */
    void (*done)(struct fleet_wait *wait, const struct fleet_answers *answers);
};

struct fleet *fleet_new(struct event_base *base, const struct conf *conf, struct store *store,
                        fleet_describer *describe, void *context);
/* After store_free(), and with nobody waiting. */
void fleet_free(struct fleet *fleet);

/* Those who ask at about the same time share one roll call. */
void fleet_call(struct fleet *fleet, struct fleet_wait *wait);
/* Harmless if it is not waiting. */
void fleet_cancel(struct fleet_wait *wait);

/* core_trouble(), or what the roll call (may be NULL) has found before a time-out told the core. */
const char *fleet_grant_trouble(const struct fleet_answers *answers, struct core *core);

enum { FLEET_ANSWER_SIZE = 2048 };
/* Parses one daemon's fields, which then point into `text`. */
void fleet_answer_read(const struct fleet_answers *answers, size_t index, char text[FLEET_ANSWER_SIZE],
                       struct reply *fields);

#endif
