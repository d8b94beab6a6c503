/* A hold that has ended, in the words that history.lua takes. */
#ifndef LOCKD_HISTORY_PAST_HOLD_H
#define LOCKD_HISTORY_PAST_HOLD_H

#include "daemon/redis/inspect/client_row.h"

enum { PAST_HOLD_WORDS = 7 };

struct past_hold {
    TAILQ_ENTRY(past_hold) link;
    unsigned bucket; /* out of BUCKETS_MAX */
    bool job;
    const char *name, *text, *more; /* among the words; the name is escaped */
    char words[];                   /* one after the other, each ended by NUL */
};
TAILQ_HEAD(past_holds, past_hold);

/* Up to three daemons may report one hold: its own, one that breaks it, and one that finds its host dead. */
struct hold_ending {
    const char *outcome; /* NULL if the hold has been reported, and only `more` is new */
    bool first_hand;     /* it replaces what others have reported */
    bool job;
    const char *more; /* further fields, or "" */
};

/* The hold ends now. Free the result. */
struct past_hold *past_hold_new(const struct client_row *holder, const struct hold_ending *ending);
void past_holds_free(struct past_holds *holds);

#endif
