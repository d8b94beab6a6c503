/* DOCTOR. */
#ifndef LOCKD_ADMIN_DOCTOR_H
#define LOCKD_ADMIN_DOCTOR_H

#include "daemon/server/query.h"

query_handler doctor_start;

#endif
