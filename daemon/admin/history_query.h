/* HISTORY. */
#ifndef LOCKD_ADMIN_HISTORY_QUERY_H
#define LOCKD_ADMIN_HISTORY_QUERY_H

#include "daemon/server/query.h"

query_handler history_start;

#endif
