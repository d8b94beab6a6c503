/* Reads the records of one name, or of all that have a prefix, a page at a time.
 *
 * Hosts describe their clients a moment after they change, so a listing waits out that moment first: it
 * shows all that happened before it began, and no idle lease. */
#ifndef LOCKD_INSPECT_LISTING_H
#define LOCKD_INSPECT_LISTING_H

#include "daemon/redis/inspect/client_row.h"

struct event_base;
struct listing;

/* They run from the event loop. Only `ended` may free the listing. */
struct listing_hooks {
    void *context;
    client_row_visitor *visit;
    /* A page is done. Call listing_continue() when there is room for the next. */
    void (*paused)(void *context);
    /* `cause` is NULL if all was read. */
    void (*ended)(void *context, const char *cause);
};

/* Holders and kept places. */
struct listing *listing_of_prefix(struct event_base *base, struct store *store, const char *prefix,
                                  const struct listing_hooks *hooks);
/* Waiters too, and a holder that is no lockd. If Redis fails, this host's clients are still visited. */
struct listing *listing_of_name(struct event_base *base, struct store *store, const char *name,
                                const struct listing_hooks *hooks);
void listing_continue(struct listing *listing);
/* How many names it has met, for each of which it keeps some 16 bytes. */
size_t listing_size(const struct listing *listing);
/* At any time. No hook runs afterwards. */
void listing_free(struct listing *listing);

#endif
