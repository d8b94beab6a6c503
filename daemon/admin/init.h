/* INIT. */
#ifndef LOCKD_ADMIN_INIT_H
#define LOCKD_ADMIN_INIT_H

#include "daemon/server/query.h"

query_handler init_start;

#endif
