/* Who holds and wants one name: other hosts' clients as Redis has them, and this host's from the core. */
#ifndef LOCKD_SURVEY_ROSTER_H
#define LOCKD_SURVEY_ROSTER_H

#include "daemon/redis/store.h"

extern const char roster_script[];

enum standing { STANDING_HOLDING, STANDING_KEPT, STANDING_WAITING };

/* What is unknown is "" or 0. */
struct sighting {
    enum standing standing;
    const char *host;
    struct claim_view claim; /* `waiters` counts those of all hosts */
    uint32_t count;          /* above 1 if it stands for several clients, of which no more is known */
    usec expires;            /* when the place is free if its host does nothing more, or -1 */
};

/* It lives for the call. */
typedef void sighting_visitor(void *context, const struct sighting *sighting);

/* Start with it zeroed. It may be used for one name after another. */
struct roster {
    struct roster_item *items;
    size_t count, capacity;
};

struct roster_request {
    const char *name;
    redisReply *hosts; /* roster.lua's list for the name, whose text is overwritten; NULL if unknown */
    bool waiters;      /* visit them too */
    bool patient;      /* visit nobody if a later look will probably tell more */
};

/* Visits the holders, the kept places and the waiters, each oldest first. False if it was too patient. */
bool roster_visit(struct roster *roster, struct store *store, const struct roster_request *request,
                  sighting_visitor *visit, void *context);
void roster_destroy(struct roster *roster);

/* One of this host's clients. */
struct sighting sighting_of(const struct keys *keys, const struct claim_view *claim);

#endif
