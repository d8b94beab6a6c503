/* LIST and SHOW. */
#ifndef LOCKD_ADMIN_LIST_H
#define LOCKD_ADMIN_LIST_H

#include "daemon/server/query.h"

query_handler list_start, show_start;

#endif
