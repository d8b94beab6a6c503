/* Finds the other daemons by a roll call over pub/sub, which leaves nothing behind in Redis. */
#ifndef LOCKD_SURVEY_FLEET_H
#define LOCKD_SURVEY_FLEET_H

#include "daemon/redis/store.h"
#include "proto/line.h"
#include "proto/reply.h"

struct event_base;
struct fleet;

/* Adds the fields with which this daemon answers a roll call. */
typedef void fleet_describer(void *context, struct line *line);

struct roll {
    char **answers; /* of the other daemons; read them with roll_read() */
    size_t count;
    char trouble[TROUBLE_SIZE]; /* why some may be missing, or "" */
    bool redis_hangs;           /* it has answered neither the call nor anything else meanwhile */
};

struct roll_wait {
    LIST_ENTRY(roll_wait) link;
    bool waiting;
    /* Runs from the event loop, within two seconds whatever Redis does. `roll` lives for the call. */
    void (*done)(struct roll_wait *wait, const struct roll *roll);
};

struct fleet *fleet_new(struct event_base *base, const struct conf *conf, struct store *store,
                        fleet_describer *describe, void *context);
/* After store_free(), and with nobody waiting. */
void fleet_free(struct fleet *fleet);

/* Those who ask at about the same time share one roll call. */
void fleet_call(struct fleet *fleet, struct roll_wait *wait);
/* Harmless if it is not waiting. */
void fleet_cancel(struct roll_wait *wait);

/* core_trouble(), or what the roll call (may be NULL) has found before a time-out told the core. */
const char *roll_grant_trouble(const struct roll *roll, struct core *core);

enum { ROLL_ANSWER_SIZE = 2048 };
/* Parses one daemon's fields, which then point into `text`. */
void roll_read(const struct roll *roll, size_t index, char text[ROLL_ANSWER_SIZE], struct reply *fields);

#endif
