/* Writes the rows that operators get. */
#ifndef LOCKD_ADMIN_ROWS_H
#define LOCKD_ADMIN_ROWS_H

#include "daemon/redis/inspect/client_row.h"
#include "daemon/server/query.h"
#include "proto/reply.h"

/* How many clients the rows have stood for. */
struct row_totals {
    uint64_t holders, kept, waiters;
};

void client_row_write(struct line *row, const struct client_row *client);
void client_row_send(struct query *query, const struct client_row *client, struct row_totals *totals);

struct row_field {
    const char *key;    /* NULL ends a list */
    const char *absent; /* its value if it is missing; NULL to leave it out */
};

/* The fields that say what kind of claim it is, and whose. */
/* clang-format off */
#define CLAIM_ROW_FIELDS \
    {"mode", ""}, {"limit", NULL}, {"host", ""}, {"pid", "0"}, {"user", ""}, {"command", ""}, \
    {"client", NULL}, {"owner", ""}, {"note", ""}
/* clang-format on */

/* Passes on what another host has written: only the listed fields, and escaped afresh. */
void row_copy_fields(struct line *row, const struct reply *from, const struct row_field *fields);

#endif
