/* BREAK. */
#ifndef LOCKD_ADMIN_BREAK_H
#define LOCKD_ADMIN_BREAK_H

#include "daemon/server/query.h"

query_handler break_start;

#endif
