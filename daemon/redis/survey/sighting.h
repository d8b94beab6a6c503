/* Who holds and wants one name: other hosts' clients as Redis has them, and this host's from the core. */
#ifndef LOCKD_SURVEY_SIGHTING_H
#define LOCKD_SURVEY_SIGHTING_H

#include "daemon/redis/store.h"

enum sighted { SIGHTED_HOLDING, SIGHTED_KEPT, SIGHTED_WAITING };

/* What is unknown is "" or 0. */
struct sighting {
    enum sighted standing;
    const char *host;
    struct claim_view claim; /* `waiters` counts those of all hosts */
    uint32_t count;          /* above 1 if it stands for several clients, of which no more is known */
    usec expires;            /* when the place is free if its host does nothing more, or -1 */
};

/* It lives for the call. */
typedef void sighting_visitor(void *context, const struct sighting *sighting);

/* Start with it zeroed. It may be used for one name after another. */
struct sightings {
    struct sighting_item *items;
    size_t count, capacity;
};

struct sightings_request {
    const char *name;
    redisReply *hosts; /* inspect.lua's list for the name, whose text is overwritten; NULL if unknown */
    bool waiters;      /* visit them too */
    bool patient;      /* visit nobody if a later look will probably tell more */
};

/* Visits the holders, the kept places and the waiters, each oldest first. False if it was too patient. */
bool sightings_visit(struct sightings *sightings, struct store *store,
                     const struct sightings_request *request, sighting_visitor *visit, void *context);
void sightings_destroy(struct sightings *sightings);

/* One of this host's clients. */
struct sighting sighting_of(const struct keys *keys, const struct claim_view *claim);

#endif
