/* Who holds and wants one name: other hosts' clients as Redis has them, and this host's from the core. */
#ifndef LOCKD_INSPECT_CLIENT_ROW_H
#define LOCKD_INSPECT_CLIENT_ROW_H

#include "daemon/redis/store.h"

enum client_state { CLIENT_HOLDING, CLIENT_KEPT, CLIENT_WAITING };

/* What is unknown is "" or 0. */
struct client_row {
    enum client_state state;
    const char *host;
    struct claim_view claim; /* `waiters` counts those of all hosts */
    uint32_t count;          /* above 1 if it stands for several clients, of which no more is known */
    usec expires;            /* when the place is free if its host does nothing more, or -1 */
};

/* It lives for the call. */
typedef void client_row_visitor(void *context, const struct client_row *client);

/* Start with it zeroed. It may be used for one name after another. */
struct client_rows {
    struct client_row_item *items;
    size_t count, capacity;
};

struct client_rows_request {
    const char *name;
    redisReply *hosts;  /* inspect.lua's list for the name, whose text is overwritten; NULL if unknown */
    bool waiters;       /* visit them too */
    bool only_complete; /* visit nobody if a later look will probably tell more */
};

/* Visits the holders, the kept places and the waiters, each oldest first. False if it has not, because of
 * `only_complete`. */
bool client_rows_visit(struct client_rows *client_rows, struct store *store,
                       const struct client_rows_request *request, client_row_visitor *visit, void *context);
void client_rows_destroy(struct client_rows *client_rows);

/* Visits the holders in one host's description, as of this reading of the bucket's clock. It overwrites the
 * text. */
void description_visit_holders(const char *name, char *description, int64_t clock, client_row_visitor *visit,
                               void *context);

/* One of this host's clients. */
struct client_row client_row_of(const struct keys *keys, const struct claim_view *claim);

#endif
