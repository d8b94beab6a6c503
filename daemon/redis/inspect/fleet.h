/* Puts a question to the other daemons over pub/sub, which leaves nothing behind in Redis. */
#ifndef LOCKD_INSPECT_FLEET_H
#define LOCKD_INSPECT_FLEET_H

#include "daemon/redis/store.h"
#include "proto/reply.h"

struct event_base;
struct fleet;

enum topic { TOPIC_STATUS, TOPIC_BLOCKED, TOPICS };

/* Adds this daemon's answer: fields of up to FLEET_ANSWER_SIZE, and then any lines, each after an LF. */
typedef void fleet_describer(void *context, struct buffer *out);
enum { FLEET_ANSWER_SIZE = 2048 };

struct fleet_answers {
    char **texts; /* of the other daemons */
    size_t count, size;
    char trouble[TROUBLE_SIZE]; /* why some may be missing, or "" */
    bool redis_hangs;           /* it has answered neither the call nor anything else meanwhile */
};

struct fleet_wait {
    LIST_ENTRY(fleet_wait) link;
    bool waiting;
    /* Runs from the event loop, within two seconds whatever Redis does. `answers` lives for the call. */
    void (*done)(struct fleet_wait *wait, const struct fleet_answers *answers);
};

/* There is a describer for each topic. */
struct fleet *fleet_new(struct event_base *base, const struct conf *conf, struct store *store,
                        fleet_describer *const *describers, void *context);
/* After store_free(), and with nobody waiting. */
void fleet_free(struct fleet *fleet);

/* Those who ask at about the same time share one call. One who asks from `done` gets a later call. */
void fleet_call(struct fleet *fleet, enum topic topic, struct fleet_wait *wait);
/* Harmless if it is not waiting. */
void fleet_cancel(struct fleet_wait *wait);

/* core_trouble(), or what a call (may be NULL) has found before a time-out told the core. */
const char *fleet_grant_trouble(const struct fleet_answers *answers, struct core *core);
/* Parses one daemon's fields, which then point into `text`. */
void fleet_answer_read(const struct fleet_answers *answers, size_t index, char text[FLEET_ANSWER_SIZE],
                       struct reply *fields);

#endif
