/* Reads a server's reply to INFO. */
#ifndef LOCKD_REDIS_NET_INFO_H
#define LOCKD_REDIS_NET_INFO_H

#include "daemon/redis/net/target.h"

enum { SERVER_ID_SIZE = 41 };

/* Who a server says that it is. */
struct identity {
    char id[SERVER_ID_SIZE]; /* "" if unknown */
    bool replica;
};

/* Its run_id, or failing that its master_replid. False, leaving `id` alone, if this text has neither. */
bool info_identify(const char *info, char id[SERVER_ID_SIZE]);
bool info_is_replica(const char *info);
bool info_is_cluster(const char *info);
bool info_is_loading(const char *info);
/* A replica's primary. The port is 0 if it names none. */
struct target info_primary(const char *info);
/* Why locks cannot be safe on this server, or NULL. Only a `whole` reply is faulted for what it lacks. */
const char *info_objection(const char *info, bool whole);

#endif
