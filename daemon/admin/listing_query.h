/* A query that is answered from a listing: a row for each sighting, as fast as its client reads. */
#ifndef LOCKD_ADMIN_LISTING_QUERY_H
#define LOCKD_ADMIN_LISTING_QUERY_H

#include "daemon/admin/admin.h"
#include "daemon/redis/inspect/listing.h"

struct listing_query {
    struct admin *admin;
    struct query *query;
    struct listing *listing;
    size_t names_counted;
    /* Sightings for which it is false are left out. May be NULL. */
    bool (*wanted)(const struct query *query, const struct client_row *found);
    /* Must end the query, or take it over. The inquiry lives for the call. */
    void (*ended)(const struct listing_query *job, const char *cause);

    uint64_t holders, kept, waiters; /* in the rows sent */
    usec longest_expiry;
};

/* Copies `model`, in which `admin`, `query` and the hooks are set. A LIST is of a prefix, all else of a name.
 */
void listing_query_start(const struct listing_query *model);
/* Sends the sighting's row, if it is wanted, and counts it. */
client_row_visitor listing_query_report;

#endif
