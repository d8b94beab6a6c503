/* What the clients of a torture run saw, and the checker that judges it.
 *
 * The checker knows only the promises. All times are on one machine's clock, and each is taken on the side
 * that favours lockd, so that a slow client cannot cause a finding. */
#ifndef LOCKD_TESTS_HISTORY_H
#define LOCKD_TESTS_HISTORY_H

#include "proto/terms.h"

#include <stdbool.h>

/* One grant of one name. A moment that has not come is NEVER. */
struct hold {
    usec asked;      /* before the request was sent */
    usec granted;    /* after the grant was read; 0 if the record was never finished */
    usec deadline;   /* the latest safe deadline that was promised */
    usec released;   /* before UNLOCK was sent, the connection closed, or the client killed */
    usec downgraded; /* before DOWNGRADE was sent */
    usec told;       /* after LOST, or the end of the connection, was read */
    usec kept_until; /* what keep= asked for, or 0; the checker cuts it to what was promised */
    usec silence;    /* the longest that the client went without hearing from its daemon */
    int64_t token;
    int32_t name;
    uint8_t client, host;
    uint8_t mode, limit;
    bool fixed; /* it has a fixed lease */
};

/* A time without faults, in which every host must grant a lock. */
struct calm {
    usec from, to;
};

/* A time in which Redis may have lost data, up to when every host granted again. */
struct data_loss {
    usec from, to;
};

/* A time in which a daemon could not be relied on to write back the keeps that it had granted. */
struct absence {
    enum absence_kind {
        ABSENCE_NONE,
        ABSENCE_RESTART, /* killed, and started again with its state_dir */
        ABSENCE_SILENCE, /* stopped, frozen or cut off */
        ABSENCE_AMNESIA, /* started again without its state_dir, so that its earlier keeps have no daemon */
    } kind;
    int host;
    usec from, to;
};

struct history {
    struct hold *holds;
    size_t hold_count;
    const struct calm *calms;
    size_t calm_count;
    int hosts;
    usec lease;
    const struct data_loss *losses;
    size_t loss_count;
    const struct absence *absences;
    size_t absence_count;
};

enum violation {
    VIOLATION_OVERLAP,
    VIOLATION_LIMIT,
    VIOLATION_KEEP,
    VIOLATION_TOKEN,
    VIOLATION_NOTICE,
    VIOLATION_PROGRESS,
    VIOLATIONS
};

/* The first violation of its kind that was found. */
struct finding {
    size_t count;
    usec at;
    const struct hold *hold, *other; /* either may be NULL */
    int host;
};

struct verdict {
    struct finding findings[VIOLATIONS];
    size_t grants, violations;
    size_t timely_notices; /* losses that were told ahead of their deadline */
    size_t tested_keeps;   /* keeps that had to outlast a loss of data */
};

extern const char *const violation_names[VIOLATIONS];

/* Sorts the holds. The calms and the losses must be in order. */
struct verdict history_check(struct history *history);

#endif
