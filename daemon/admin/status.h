/* STATUS. */
#ifndef LOCKD_ADMIN_STATUS_H
#define LOCKD_ADMIN_STATUS_H

#include "daemon/redis/inspect/fleet.h"
#include "daemon/server/query.h"

query_handler status_start;
/* This daemon's answer when another asks for the fleet's status. */
fleet_describer status_describe;
/* A short digest of the redisson_names setting, the same for any order. */
uint64_t redisson_names_digest(const struct conf *conf);

#endif
