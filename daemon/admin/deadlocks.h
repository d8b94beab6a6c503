/* DEADLOCKS. */
#ifndef LOCKD_ADMIN_DEADLOCKS_H
#define LOCKD_ADMIN_DEADLOCKS_H

#include "daemon/server/query.h"

query_handler deadlocks_start;

#endif
