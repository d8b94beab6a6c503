/* Tables of holders and waiters. */
#ifndef LOCKD_REPORT_CLAIMS_H
#define LOCKD_REPORT_CLAIMS_H

#include "client/lockctl/lockctl.h"
#include "client/lockctl/report/table.h"

/* With a line for each holder of many locks. */
struct table claims_of_many(void);
void claims_of_many_add(struct table *table, const struct lockd_row *row);

/* With a line for each holder and waiter of one lock. */
struct table claims_of_one(void);
void claims_of_one_add(struct table *table, const struct lockd_row *row);

#endif
