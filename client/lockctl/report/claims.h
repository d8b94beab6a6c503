/* Tables of holders and waiters. */
#ifndef LOCKD_REPORT_CLAIMS_H
#define LOCKD_REPORT_CLAIMS_H

#include "client/lockctl/lockctl.h"
#include "client/lockctl/report/table.h"

/* The columns that say who a row's client is, and their cells. */
/* clang-format off */
#define CLIENT_COLUMNS \
    {.title = "HOST"}, {.title = "PID", .right = true}, {.title = "USER"}, {.title = "COMMAND"}, \
    {.title = "CLIENT", .optional = true}
#define CLIENT_CELLS(row) \
    row_text(row, "host"), row_nonzero(row, "pid"), row_text(row, "user"), row_text(row, "command"), \
    row_text(row, "client")
/* clang-format on */

/* With a line for each holder of many locks. */
struct table claims_of_many(void);
void claims_of_many_add(struct table *table, const struct lockd_row *row);

/* With a line for each holder and waiter of one lock. */
struct table claims_of_one(void);
void claims_of_one_add(struct table *table, const struct lockd_row *row);

#endif
