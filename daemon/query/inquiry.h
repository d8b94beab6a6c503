/* A query that is answered from a listing: a row for each sighting, as fast as its client reads. */
#ifndef LOCKD_QUERY_INQUIRY_H
#define LOCKD_QUERY_INQUIRY_H

#include "daemon/query/desk.h"
#include "daemon/redis/survey/listing.h"

struct inquiry {
    struct desk *desk;
    struct query *query;
    struct listing *listing;
    size_t names_counted;
    /* Sightings for which it is false are left out. May be NULL. */
    bool (*wanted)(const struct query *query, const struct sighting *sighting);
    /* Must end the query, or take it over. The inquiry lives for the call. */
    void (*ended)(const struct inquiry *inquiry, const char *cause);

    uint64_t holders, kept, waiters; /* in the rows sent */
    usec longest_expiry;
};

/* Copies `model`, in which `desk`, `query` and the hooks are set. A LIST is of a prefix, all else of a name.
 */
void inquiry_start(const struct inquiry *model);
/* Sends the sighting's row, if it is wanted, and counts it. */
sighting_visitor inquiry_report;

#endif
